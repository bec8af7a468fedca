// The gRPC edge: each handler passes its request to the Coordinator on a work queue, and converts
// the status. Both arguments must outlive the service.

#ifndef GPUGATE_COORDINATOR_RPC_SERVICES_H_
#define GPUGATE_COORDINATOR_RPC_SERVICES_H_

#include <memory>

#include "coordinator/coordinator.h"
#include "coordinator/rpc/work_queue.h"
#include "grpcpp/impl/service_type.h"

namespace gpugate {

std::unique_ptr<grpc::Service> MakeAgentService(Coordinator& coordinator, WorkQueue& queue);
std::unique_ptr<grpc::Service> MakeCoordinatorService(Coordinator& coordinator, WorkQueue& queue);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RPC_SERVICES_H_
