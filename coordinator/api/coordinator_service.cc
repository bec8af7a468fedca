#include <atomic>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/steady_time.h"
#include "coordinator/api/services.h"
#include "coordinator/metrics/exporter.h"
#include "gpugate/v1/coordinator_service.grpc.pb.h"

// Every RPC is the Coordinator's method of the same name.
#define GPUGATE_FORWARD(Rpc)                                                                  \
  grpc::ServerUnaryReactor* Rpc(grpc::CallbackServerContext* context,                         \
                                const v1::Rpc##Request* request, v1::Rpc##Response* response) \
      override {                                                                              \
    return Forward(#Rpc, &Coordinator::Rpc, *context, *request, *response);                   \
  }

namespace gpugate {
namespace {

constexpr int kMostWaitingCalls = 256;

class CoordinatorService final : public v1::CoordinatorService::CallbackService {
 public:
  CoordinatorService(Coordinator& coordinator, Access& access, WorkQueue& queue)
      : coordinator_(coordinator), access_(access), queue_(queue) {}

  GPUGATE_FORWARD(ListNodes)
  GPUGATE_FORWARD(ListStackHistory)
  GPUGATE_FORWARD(CreateRun)
  GPUGATE_FORWARD(GetRun)
  GPUGATE_FORWARD(ListRuns)
  GPUGATE_FORWARD(CancelRun)
  GPUGATE_FORWARD(ListTrials)
  GPUGATE_FORWARD(AcceptBaseline)
  GPUGATE_FORWARD(ListBaselines)
  GPUGATE_FORWARD(PinBaseline)
  GPUGATE_FORWARD(ListHistory)
  GPUGATE_FORWARD(ImportRuns)
  GPUGATE_FORWARD(GetVerdict)
  GPUGATE_FORWARD(Gate)
  GPUGATE_FORWARD(RemoveNode)
  GPUGATE_FORWARD(AddSchedule)
  GPUGATE_FORWARD(ListSchedules)
  GPUGATE_FORWARD(PauseSchedule)
  GPUGATE_FORWARD(RemoveSchedule)
  GPUGATE_FORWARD(SaveRollout)
  GPUGATE_FORWARD(ListRollouts)
  GPUGATE_FORWARD(ListAudit)
  GPUGATE_FORWARD(Backup)

 private:
  using Handler = std::function<absl::Status(const std::string& who)>;

  // A method that wants to know who is calling changes something, and so takes an operator.
  template <typename Request, typename Response, typename... Who>
  grpc::ServerUnaryReactor* Forward(
      const char* name, absl::StatusOr<Response> (Coordinator::*method)(const Request&, Who...),
      grpc::CallbackServerContext& context, const Request& request, Response& response) {
    constexpr Role kRole = sizeof...(Who) == 0 ? Role::kViewer : Role::kOperator;
    return Serve(
        name, kRole, context, [&, method]([[maybe_unused]] const std::string& who) -> absl::Status {
          ASSIGN_OR_RETURN(response, (coordinator_.*method)(request, static_cast<Who>(who)...));
          return absl::OkStatus();
        });
  }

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

  Coordinator& coordinator_;
  Access& access_;
  WorkQueue& queue_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCoordinatorService(Coordinator& coordinator, Access& access,
                                                      WorkQueue& queue) {
  return std::make_unique<CoordinatorService>(coordinator, access, queue);
}

}  // namespace gpugate
