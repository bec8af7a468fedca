#include <deque>
#include <optional>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "common/channel.h"
#include "common/text.h"
#include "coordinator/rpc/services.h"
#include "gpugate/v1/agent_service.grpc.pb.h"

namespace gpugate {
namespace {

// One agent's stream. The next read starts only when the last message has been handled, which
// keeps them in order and holds back an agent that sends faster than the disk takes it.
class AgentStream final : public grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>,
                          public AgentLink {
 public:
  static AgentStream* Start(grpc::CallbackServerContext& context, Coordinator& coordinator,
                            WorkQueue& queue) {
    auto stream = std::make_shared<AgentStream>(context, coordinator, queue);
    stream->self_ = stream;
    stream->StartRead(&stream->incoming_);
    return stream.get();
  }

  AgentStream(grpc::CallbackServerContext& context, Coordinator& coordinator, WorkQueue& queue)
      : context_(context), coordinator_(coordinator), queue_(queue) {}

  void Send(v1::AttachResponse message) override {
    const absl::MutexLock lock(mutex_);
    if (closing_) return;
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) StartWrite(&outgoing_.front());
  }

  // Breaks the pending read, which then ends the stream.
  void Close(const absl::Status& reason) override {
    const absl::MutexLock lock(mutex_);
    if (closing_) return;
    LOG(WARNING) << "dropping " << context_.peer() << ": " << reason.message();
    context_.TryCancel();
  }

  void OnReadDone(bool ok) override {
    queue_.Post([self = self_, ok] { self->AfterRead(ok); });
  }

  void OnWriteDone(bool ok) override {
    const absl::MutexLock lock(mutex_);
    outgoing_.pop_front();
    if (!ok) outgoing_.clear();
    if (!outgoing_.empty()) {
      StartWrite(&outgoing_.front());
    } else if (closing_) {
      Finish(*closing_);
    }
  }

  void OnDone() override { const std::shared_ptr<AgentStream> last_use = std::move(self_); }

 private:
  void AfterRead(bool ok) {
    const absl::Status status = ok ? Handle() : absl::OkStatus();
    if (ok && status.ok()) {
      StartRead(&incoming_);
      return;
    }
    LOG_IF(WARNING, !status.ok()) << context_.peer() << ": " << Printable(status.message());
    coordinator_.OnClosed(node_, *this);
    const absl::MutexLock lock(mutex_);
    closing_ = ToGrpc(status);
    if (outgoing_.empty()) Finish(*closing_);
  }

  absl::Status Handle() {
    if (!node_.empty()) return coordinator_.OnMessage(node_, *this, incoming_);
    if (!incoming_.has_hello()) return absl::InvalidArgumentError("a stream starts with a Hello");
    RETURN_IF_ERROR(coordinator_.OnHello(incoming_.hello(), self_));
    node_ = incoming_.hello().node();
    return absl::OkStatus();
  }

  grpc::CallbackServerContext& context_;  // Valid until Finish.
  Coordinator& coordinator_;
  WorkQueue& queue_;
  std::shared_ptr<AgentStream> self_;  // Until gRPC is done with the stream.
  v1::AttachRequest incoming_;
  std::string node_;

  absl::Mutex mutex_;
  std::deque<v1::AttachResponse> outgoing_ ABSL_GUARDED_BY(mutex_);  // The first is being written.
  std::optional<grpc::Status> closing_ ABSL_GUARDED_BY(mutex_);
};

class AgentService final : public v1::AgentService::CallbackService {
 public:
  AgentService(Coordinator& coordinator, WorkQueue& queue)
      : coordinator_(coordinator), queue_(queue) {}

  grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>* Attach(
      grpc::CallbackServerContext* context) override {
    return AgentStream::Start(*context, coordinator_, queue_);
  }

 private:
  Coordinator& coordinator_;
  WorkQueue& queue_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAgentService(Coordinator& coordinator, WorkQueue& queue) {
  return std::make_unique<AgentService>(coordinator, queue);
}

}  // namespace gpugate
