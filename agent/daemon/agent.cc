#include "agent/daemon/agent.h"

#include <atomic>
#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "agent/daemon/backoff.h"
#include "agent/daemon/worker.h"
#include "common/base/steady_time.h"
#include "common/rpc/channel.h"
#include "common/rpc/liveness.h"
#include "gpugate/v1/agent_service.grpc.pb.h"

namespace gpugate {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

absl::Duration Since(absl::Time time) { return SteadyNow() - time; }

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

absl::Status Agent::last_failure() const {
  const absl::MutexLock lock(mutex_);
  return last_failure_;
}

void Agent::StayConnected() {
  Backoff backoff;
  absl::Duration lasted;
  do {
    const absl::Time start = SteadyNow();
    const absl::Status ended = RunSession();
    lasted = Since(start);
    LOG_IF(WARNING,
           !stopping_.HasBeenNotified() && (lasted > Backoff::kSlowest || ended != last_failure()))
        << "not connected to " << coordinator_.address
        << ", and will keep trying: " << ended.message();
    const absl::MutexLock lock(mutex_);
    last_failure_ = ended;
  } while (!stopping_.WaitForNotificationWithTimeout(backoff.After(lasted)));
}

absl::Status Agent::RunSession() {
  // Read anew each time, so that they can be replaced without a restart.
  ASSIGN_OR_RETURN(const Secrets secrets, LoadSecrets(coordinator_));
  const auto stub = v1::AgentService::NewStub(OpenChannel(coordinator_, secrets));
  grpc::ClientContext context;
  PresentToken(secrets, context);
  std::atomic<int> messages_heard = 0;
  absl::Notification ended;
  // Reads and writes can both block for ever on a peer that has frozen.
  std::thread watchdog([&] {
    absl::Time last_heard = SteadyNow();
    while (!stopping_.WaitForNotificationWithTimeout(kPollInterval)) {
      if (ended.HasBeenNotified()) return;
      if (messages_heard.exchange(0) > 0) last_heard = SteadyNow();
      if (Since(last_heard) > kLongestSilence) break;
    }
    context.TryCancel();
  });

  const auto stream = stub->Attach(&context);
  worker_->OnConnected();
  std::thread writer([&] {
    absl::Time last_beat = SteadyNow();
    while (!ended.HasBeenNotified()) {
      std::optional<v1::AttachRequest> message = worker_->NextMessage(kPollInterval);
      if (!message && Since(last_beat) > kHeartbeatInterval) {
        message.emplace().mutable_heartbeat();
        last_beat = SteadyNow();
      }
      if (message && !stream->Write(*message)) return;
    }
  });

  for (v1::AttachResponse message; stream->Read(&message); ++messages_heard) {
    LOG_IF(INFO, !registered_.exchange(true)) << "registered with " << coordinator_.address;
    if (message.has_dismissal()) dismissed_ = true;
    worker_->Handle(message);
  }
  registered_ = false;
  ended.Notify();
  worker_->OnDisconnected();
  writer.join();
  const absl::Status status = FromGrpc(stream->Finish());
  watchdog.join();
  return status;
}

}  // namespace gpugate
