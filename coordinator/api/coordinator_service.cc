#include <atomic>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/steady_time.h"
#include "coordinator/api/services.h"
#include "coordinator/metrics/exporter.h"
#include "coordinator/rollouts/rollout_manager.h"
#include "gpugate/v1/coordinator_service.grpc.pb.h"
#include "gpugate/v1/rollout_service.grpc.pb.h"

// An RPC is its service's `Target`'s method of the same name, for callers that have the role. One
// that is not listed with a role is refused as unimplemented. A viewer's is offered over HTTP too.
#define GPUGATE_FORWARD(Rpc, role)                                                            \
  grpc::ServerUnaryReactor* Rpc(grpc::CallbackServerContext* context,                         \
                                const v1::Rpc##Request* request, v1::Rpc##Response* response) \
      override {                                                                              \
    return Forward<Role::role>(#Rpc, &Target::Rpc, *context, *request, *response);            \
  }                                                                                           \
  const bool is_offered_##Rpc = OfferToViewers<Role::role>(#Rpc, &Target::Rpc);

namespace gpugate {
namespace {

constexpr int kMostWaitingCalls = 256;

// Admits the calls of one service, and passes each to its target on the work queue.
template <typename Handlers>
class Forwarder {
 public:
  using Target = Handlers;

  Forwarder(Target& target, Coordinator& coordinator, Access& access, WorkQueue& queue,
            ViewerRpcs& viewer_rpcs)
      : target_(target),
        coordinator_(coordinator),
        access_(access),
        queue_(queue),
        viewer_rpcs_(viewer_rpcs) {}

  template <Role kRole, typename Request, typename Response, typename... Who>
  bool OfferToViewers([[maybe_unused]] const char* name,
                      [[maybe_unused]] absl::StatusOr<Response> (Target::*method)(const Request&,
                                                                                  Who...)) {
    if constexpr (kRole == Role::kViewer)
      viewer_rpcs_.Add<Request, Response>(name, std::bind_front(method, &target_));
    return kRole == Role::kViewer;
  }

  template <Role kRole, typename Request, typename Response, typename... Who>
  grpc::ServerUnaryReactor* Forward(
      const char* name, absl::StatusOr<Response> (Target::*method)(const Request&, Who...),
      grpc::CallbackServerContext& context, const Request& request, Response& response) {
    static_assert(sizeof...(Who) == 0 || kRole != Role::kViewer,
                  "a method that takes `who` changes something");
    return Serve(name, kRole, context,
                 [&, method]([[maybe_unused]] const std::string& who) -> absl::Status {
                   ASSIGN_OR_RETURN(response, (target_.*method)(request, static_cast<Who>(who)...));
                   return absl::OkStatus();
                 });
  }

 private:
  using Handler = std::function<absl::Status(const std::string& who)>;

  grpc::ServerUnaryReactor* Serve(const char* name, Role role, grpc::CallbackServerContext& context,
                                  Handler handler) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    const auto finish = [this, name, reactor, start = SteadyNow()](const absl::Status& status) {
      coordinator_.exporter()->CountRpc(name, status.code(), SteadyNow() - start);
      reactor->Finish(ToGrpc(status));
    };
    const absl::StatusOr<Caller> caller = Admit(context, role);
    if (!caller.ok()) {
      finish(caller.status());
      return reactor;
    }
    ++waiting_;
    queue_.Post([this, finish, handler = std::move(handler), who = caller->name] {
      --waiting_;
      finish(handler(who));
    });
    return reactor;
  }

  absl::StatusOr<Caller> Admit(const grpc::CallbackServerContext& context, Role role) {
    ASSIGN_OR_RETURN(Caller caller, access_.Authorise(TokenOf(context), role));
    RETURN_IF_ERROR(access_.Admit(caller, SteadyNow()));
    if (waiting_ < kMostWaitingCalls) return caller;
    return absl::ResourceExhaustedError(absl::StrCat(
        "the coordinator has its limit of ", kMostWaitingCalls, " calls waiting; try again"));
  }

  Target& target_;
  Coordinator& coordinator_;
  Access& access_;
  WorkQueue& queue_;
  ViewerRpcs& viewer_rpcs_;
  std::atomic<int> waiting_ = 0;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): gRPC's base has only methods to override.
class CoordinatorService final : public v1::CoordinatorService::CallbackService,
                                 private Forwarder<Coordinator> {
 public:
  using Forwarder::Forwarder;

  GPUGATE_FORWARD(ListNodes, kViewer)
  GPUGATE_FORWARD(ListStackHistory, kViewer)
  GPUGATE_FORWARD(CreateRun, kOperator)
  GPUGATE_FORWARD(GetRun, kViewer)
  GPUGATE_FORWARD(ListRuns, kViewer)
  GPUGATE_FORWARD(CancelRun, kOperator)
  GPUGATE_FORWARD(ListTrials, kViewer)
  GPUGATE_FORWARD(AcceptBaseline, kOperator)
  GPUGATE_FORWARD(ListBaselines, kViewer)
  GPUGATE_FORWARD(PinBaseline, kOperator)
  GPUGATE_FORWARD(ListHistory, kViewer)
  GPUGATE_FORWARD(FindOutliers, kViewer)
  GPUGATE_FORWARD(FindChanges, kViewer)
  GPUGATE_FORWARD(Qualify, kOperator)
  GPUGATE_FORWARD(ImportRuns, kOperator)
  GPUGATE_FORWARD(GetVerdict, kViewer)
  GPUGATE_FORWARD(ListVerdictParts, kViewer)
  GPUGATE_FORWARD(ListVerdicts, kViewer)
  GPUGATE_FORWARD(DismissFaults, kOperator)
  GPUGATE_FORWARD(Gate, kOperator)
  GPUGATE_FORWARD(StartGate, kOperator)
  GPUGATE_FORWARD(GetLiveGate, kViewer)
  GPUGATE_FORWARD(RemoveNode, kOperator)
  GPUGATE_FORWARD(AddSchedule, kOperator)
  GPUGATE_FORWARD(ListSchedules, kViewer)
  GPUGATE_FORWARD(PauseSchedule, kOperator)
  GPUGATE_FORWARD(RemoveSchedule, kOperator)
  GPUGATE_FORWARD(SaveRollout, kOperator)
  GPUGATE_FORWARD(ListRollouts, kViewer)
  GPUGATE_FORWARD(ListAudit, kViewer)
  GPUGATE_FORWARD(Backup, kOperator)
};

// NOLINTNEXTLINE(misc-multiple-inheritance): gRPC's base has only methods to override.
class RolloutService final : public v1::RolloutService::CallbackService,
                             private Forwarder<RolloutManager> {
 public:
  using Forwarder::Forwarder;

  GPUGATE_FORWARD(GetRolloutSetup, kViewer)
  GPUGATE_FORWARD(GetRollout, kViewer)
  GPUGATE_FORWARD(StartRollout, kOperator)
  GPUGATE_FORWARD(ChangeRollout, kOperator)
  GPUGATE_FORWARD(ActOnRollout, kOperator)
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCoordinatorService(Coordinator& coordinator, Access& access,
                                                      WorkQueue& queue, ViewerRpcs& viewer_rpcs) {
  return std::make_unique<CoordinatorService>(coordinator, coordinator, access, queue, viewer_rpcs);
}

std::unique_ptr<grpc::Service> MakeRolloutService(Coordinator& coordinator, Access& access,
                                                  WorkQueue& queue, ViewerRpcs& viewer_rpcs) {
  return std::make_unique<RolloutService>(coordinator.rollouts(), coordinator, access, queue,
                                          viewer_rpcs);
}

}  // namespace gpugate
