#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/patterns.h"
#include "common/rpc/channel.h"
#include "coordinator/api/services.h"
#include "gpugate/v1/agent_service.grpc.pb.h"

namespace gpugate {
namespace {

// Of bytes: a whole fleet's trials can be waiting at once, and parsed they are five times the size.
using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

constexpr size_t kMostUnsent = 4096;

// One agent's stream. The next read starts only when the last message has been handled, which
// keeps them in order and holds back an agent that sends faster than the disk takes it.
class AgentStream final : public Reactor, public AgentLink {
 public:
  static AgentStream* Start(grpc::CallbackServerContext& context, Coordinator& coordinator,
                            Access& access, WorkQueue& queue) {
    auto stream = std::make_shared<AgentStream>(context, coordinator, access, queue);
    stream->self_ = stream;
    // Nothing is read from a stranger.
    if (const absl::Status allowed = stream->Authorise().status(); allowed.ok()) {
      stream->StartRead(&stream->incoming_);
    } else {
      stream->End(allowed);
    }
    return stream.get();
  }

  AgentStream(grpc::CallbackServerContext& context, Coordinator& coordinator, Access& access,
              WorkQueue& queue)
      : context_(context),
        coordinator_(coordinator),
        access_(access),
        queue_(queue),
        token_(TokenOf(context)) {}

  void Send(v1::AttachResponse message) override {
    const grpc::Slice bytes(message.SerializeAsString());
    const absl::MutexLock lock(mutex_);
    if (closing_) return;
    // An agent that writes and never reads.
    if (outgoing_.size() >= kMostUnsent) {
      context_.TryCancel();
      return;
    }
    outgoing_.emplace_back(&bytes, 1);
    if (outgoing_.size() == 1) StartWrite(&outgoing_.front());
  }

  // Breaks the pending read, which then ends the stream.
  void Close(const absl::Status& reason) override {
    const absl::MutexLock lock(mutex_);
    if (closing_) return;
    LOG(WARNING) << "dropping " << context_.peer() << ": " << reason.message();
    context_.TryCancel();
  }

  bool IsKeptWaiting() const override { return queued_; }

  void OnReadDone(bool ok) override {
    // Most messages are heartbeats. They need no disk, and cost less than a change of thread.
    if (ok && !node_.empty() && IsHeartbeat()) {
      AfterRead(ok);
      return;
    }
    queued_ = true;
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
  bool IsHeartbeat() const {
    grpc::Slice bytes;
    v1::AttachRequest message;
    return incoming_.Length() <= 2 && incoming_.DumpToSingleSlice(&bytes).ok() &&
           message.ParseFromArray(bytes.begin(), static_cast<int>(bytes.size())) &&
           message.has_heartbeat();
  }

  void AfterRead(bool ok) {
    const absl::Status status = ok ? Handle() : absl::OkStatus();
    queued_ = false;
    if (ok && status.ok()) {
      StartRead(&incoming_);
      return;
    }
    coordinator_.OnClosed(node_, *this);
    End(status);
  }

  absl::StatusOr<Caller> Authorise() const { return access_.Authorise(token_, Role::kAgent); }

  void End(const absl::Status& status) {
    LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 0.1)
        << context_.peer() << ": " << Printable(status.message());
    const absl::MutexLock lock(mutex_);
    closing_ = ToGrpc(status);
    if (outgoing_.empty()) Finish(*closing_);
  }

  absl::Status Handle() {
    // Each time, so that taking a token away ends the streams that it opened.
    ASSIGN_OR_RETURN(const Caller caller, Authorise());
    google::protobuf::Arena arena;  // A trial has thousands of small parts.
    auto& message = *google::protobuf::Arena::Create<v1::AttachRequest>(&arena);
    RETURN_IF_ERROR(
        FromGrpc(grpc::SerializationTraits<v1::AttachRequest>::Deserialize(&incoming_, &message)));
    if (!node_.empty()) return coordinator_.OnMessage(node_, *this, message);
    if (!message.has_hello()) return absl::InvalidArgumentError("a stream starts with a Hello");
    if (!MatchesGlob(caller.nodes, message.hello().node())) {
      return absl::PermissionDeniedError(
          absl::StrCat("the token \"", caller.name, "\" is only for the nodes ", caller.nodes));
    }
    RETURN_IF_ERROR(coordinator_.OnHello(message.hello(), self_));
    node_ = message.hello().node();
    return absl::OkStatus();
  }

  grpc::CallbackServerContext& context_;  // Valid until Finish.
  Coordinator& coordinator_;
  Access& access_;
  WorkQueue& queue_;
  const std::string token_;
  std::shared_ptr<AgentStream> self_;  // Until gRPC is done with the stream.
  grpc::ByteBuffer incoming_;
  std::atomic<bool> queued_ = false;
  std::string node_;

  absl::Mutex mutex_;
  std::deque<grpc::ByteBuffer> outgoing_ ABSL_GUARDED_BY(mutex_);  // The first is being written.
  std::optional<grpc::Status> closing_ ABSL_GUARDED_BY(mutex_);
};

class AgentService final
    : public v1::AgentService::WithRawCallbackMethod_Attach<v1::AgentService::Service> {
 public:
  AgentService(Coordinator& coordinator, Access& access, WorkQueue& queue)
      : coordinator_(coordinator), access_(access), queue_(queue) {}

  Reactor* Attach(grpc::CallbackServerContext* context) override {
    return AgentStream::Start(*context, coordinator_, access_, queue_);
  }

 private:
  Coordinator& coordinator_;
  Access& access_;
  WorkQueue& queue_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAgentService(Coordinator& coordinator, Access& access,
                                                WorkQueue& queue) {
  return std::make_unique<AgentService>(coordinator, access, queue);
}

}  // namespace gpugate
