#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "absl/status/status_macros.h"
#include "agent/workloads/supervisor.h"
#include "common/base/flags.h"
#include "common/base/message_socket.h"
#include "common/base/program.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate-workload";

absl::Status AnswerOnce(int socket) {
  runner::v1::Request request;
  RETURN_IF_ERROR(ReceiveMessage(socket, absl::InfiniteFuture(), request))
      << "an agent starts this program itself, unless it has --listen";
  return SendMessage(socket, Supervise(request.run_workload(), socket));
}

// Each connection gets a process of its own, whose descendants are then only its workload's.
absl::Status Listen(const std::string& path) {
  ASSIGN_OR_RETURN(const UniqueFd listener, ListenOn(path));
  std::signal(SIGCHLD, SIG_IGN);
  while (!StopRequested()) {
    if (pollfd waiting = {.fd = listener.get(), .events = POLLIN};
        poll(&waiting, 1, /*timeout=*/200) <= 0)
      continue;
    const UniqueFd connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection.valid() || fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return AnswerOnce(connection.get());
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  std::string path;
  const auto declare = [&](Flags& flags) {
    flags.Add("--listen", path, "The Unix socket on which to take an agent's workloads");
  };
  if (const auto exit = ParseFlags(
          kProgram, "Runs a workload for gpugate's agent, and measures it.", argc, argv, declare))
    return *exit;
  CatchStopSignals();
  const absl::Status status = path.empty() ? AnswerOnce(kRunnerSocket) : Listen(path);
  return status.ok() ? kExitPass : ReportError(kProgram, status);
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
