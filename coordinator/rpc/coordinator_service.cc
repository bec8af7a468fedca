#include <utility>

#include "common/channel.h"
#include "coordinator/rpc/services.h"
#include "gpugate/v1/coordinator_service.grpc.pb.h"

// Every RPC is the Coordinator's method of the same name.
#define GPUGATE_FORWARD(Rpc)                                                                  \
  grpc::ServerUnaryReactor* Rpc(grpc::CallbackServerContext* context,                         \
                                const v1::Rpc##Request* request, v1::Rpc##Response* response) \
      override {                                                                              \
    return Forward(&Coordinator::Rpc, *context, *request, *response);                         \
  }

namespace gpugate {
namespace {

class CoordinatorService final : public v1::CoordinatorService::CallbackService {
 public:
  CoordinatorService(Coordinator& coordinator, WorkQueue& queue)
      : coordinator_(coordinator), queue_(queue) {}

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

 private:
  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* Forward(absl::StatusOr<Response> (Coordinator::*method)(const Request&),
                                    grpc::CallbackServerContext& context, const Request& request,
                                    Response& response) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    queue_.Post([this, method, reactor, &request, &response] {
      absl::StatusOr<Response> result = (coordinator_.*method)(request);
      const grpc::Status status = ToGrpc(result.status());
      if (result.ok()) response = *std::move(result);
      reactor->Finish(status);
    });
    return reactor;
  }

  Coordinator& coordinator_;
  WorkQueue& queue_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCoordinatorService(Coordinator& coordinator, WorkQueue& queue) {
  return std::make_unique<CoordinatorService>(coordinator, queue);
}

}  // namespace gpugate
