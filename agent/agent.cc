#include "agent/agent.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "agent/worker.h"
#include "common/channel.h"
#include "common/liveness.h"
#include "gpugate/v1/agent_service.grpc.pb.h"

namespace gpugate {
namespace {

// Not the wall clock, which is often stepped just after a reboot.
using Steady = std::chrono::steady_clock;

constexpr absl::Duration kFirstRetry = absl::Milliseconds(100);
constexpr absl::Duration kSlowestRetry = absl::Seconds(10);
constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

absl::Duration Since(Steady::time_point time) { return absl::FromChrono(Steady::now() - time); }

}  // namespace

absl::StatusOr<std::unique_ptr<Agent>> Agent::Start(const AgentOptions& options) {
  RETURN_IF_ERROR(LoadSecrets(options.coordinator).status());
  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, Worker::Start(options));
  return absl::WrapUnique(new Agent(options.coordinator, std::move(worker)));
}

Agent::Agent(Endpoint coordinator, std::unique_ptr<Worker> worker)
    : coordinator_(std::move(coordinator)),
      worker_(std::move(worker)),
      thread_(&Agent::StayConnected, this) {}

Agent::~Agent() {
  stopping_.Notify();
  thread_.join();
}

void Agent::StayConnected() {
  absl::BitGen random;
  absl::Duration retry = kFirstRetry;
  absl::Status previous;
  do {
    const Steady::time_point start = Steady::now();
    const absl::Status ended = Converse();
    const bool lasted = Since(start) > kSlowestRetry;
    LOG_IF(WARNING, !stopping_.HasBeenNotified() && (lasted || ended != previous))
        << "not connected to " << coordinator_.address
        << ", and will keep trying: " << ended.message();
    previous = ended;
    retry = lasted ? kFirstRetry : std::min(2 * retry, kSlowestRetry);
    // The jitter keeps a fleet from returning to a restarted coordinator all at once.
  } while (!stopping_.WaitForNotificationWithTimeout(retry * absl::Uniform(random, 0.5, 1.0)));
}

absl::Status Agent::Converse() {
  // Read anew each time, so that they can be replaced without a restart.
  ASSIGN_OR_RETURN(const Secrets secrets, LoadSecrets(coordinator_));
  const auto stub = v1::AgentService::NewStub(OpenChannel(coordinator_, secrets));
  grpc::ClientContext context;
  PresentToken(secrets, context);
  std::atomic<Steady::time_point> last_heard = Steady::now();
  absl::Notification ended;
  // Reads and writes can both block for ever on a peer that has frozen.
  std::thread watchdog([&] {
    while (!ended.WaitForNotificationWithTimeout(kPollInterval)) {
      if (stopping_.HasBeenNotified() || Since(last_heard) > kLongestSilence) context.TryCancel();
    }
  });

  const auto stream = stub->Attach(&context);
  worker_->OnConnected();
  std::thread writer([&] {
    Steady::time_point last_beat = Steady::now();
    while (!ended.HasBeenNotified()) {
      std::optional<v1::AttachRequest> message = worker_->NextMessage(kPollInterval);
      if (!message && Since(last_beat) > kHeartbeatInterval) {
        message.emplace().mutable_heartbeat();
        last_beat = Steady::now();
      }
      if (message && !stream->Write(*message)) return;
    }
  });

  bool greeted = false;
  for (v1::AttachResponse message; stream->Read(&message); greeted = true) {
    LOG_IF(INFO, !greeted) << "registered with " << coordinator_.address;
    last_heard = Steady::now();
    worker_->Handle(message);
  }
  ended.Notify();
  writer.join();
  watchdog.join();
  return FromGrpc(stream->Finish());
}

}  // namespace gpugate
