#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "common/base/message_socket.h"
#include "gpugate/runner/v1/runner.pb.h"
#include "kernels/runner/session.h"

namespace {

uint32_t AwaitTurn(bool to_time) {
  gpugate::runner::v1::Response waiting;
  waiting.mutable_waiting()->set_to_time(to_time);
  gpugate::runner::v1::Request request;
  if (!gpugate::SendMessage(gpugate::kRunnerSocket, waiting).ok() ||
      !gpugate::ReceiveMessage(gpugate::kRunnerSocket, absl::InfiniteFuture(), request).ok()) {
    std::_Exit(0);
  }
  return request.turn().core();
}

}  // namespace

int main() {
  struct stat socket = {};
  if (fstat(gpugate::kRunnerSocket, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
    std::cerr << "gpugate-runner: gpugate starts this program itself; try \"gpugate bench\"\n";
    return 2;
  }
  // A runner that is stuck in the driver would never notice its socket closing.
  prctl(PR_SET_PDEATHSIG, SIGKILL);

  gpugate::Session session;
  gpugate::runner::v1::Request request;
  while (gpugate::ReceiveMessage(gpugate::kRunnerSocket, absl::InfiniteFuture(), request).ok()) {
    const gpugate::runner::v1::Response response = session.Answer(request, AwaitTurn);
    if (request.has_preload_for_host()) continue;
    if (!gpugate::SendMessage(gpugate::kRunnerSocket, response).ok()) break;
  }
  // The driver frees everything. The libraries' own clean-up is slow, and NCCL's can hang.
  std::_Exit(0);
}
