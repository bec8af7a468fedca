// The gRPC edge: each handler checks the caller, passes its request to the Coordinator on a work
// queue, and converts the status. The arguments must outlive the service.

#ifndef GPUGATE_COORDINATOR_API_SERVICES_H_
#define GPUGATE_COORDINATOR_API_SERVICES_H_

#include <memory>
#include <string>

#include "absl/strings/strip.h"
#include "common/rpc/channel.h"
#include "coordinator/access/access.h"
#include "coordinator/api/coordinator.h"
#include "coordinator/api/work_queue.h"
#include "coordinator/web/viewer_rpcs.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"

namespace gpugate {

std::unique_ptr<grpc::Service> MakeAgentService(Coordinator& coordinator, Access& access,
                                                WorkQueue& queue);
// These two add the RPCs that a viewer may call to `viewer_rpcs`.
std::unique_ptr<grpc::Service> MakeCoordinatorService(Coordinator& coordinator, Access& access,
                                                      WorkQueue& queue, ViewerRpcs& viewer_rpcs);
std::unique_ptr<grpc::Service> MakeRolloutService(Coordinator& coordinator, Access& access,
                                                  WorkQueue& queue, ViewerRpcs& viewer_rpcs);

// Empty if the call has none.
inline std::string TokenOf(const grpc::CallbackServerContext& context) {
  const auto header = context.client_metadata().find(kTokenHeader);
  if (header == context.client_metadata().end()) return "";
  return std::string(
      absl::StripPrefix({header->second.data(), header->second.size()}, kTokenPrefix));
}

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_API_SERVICES_H_
