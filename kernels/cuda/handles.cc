#include "kernels/cuda/handles.h"

#include "absl/strings/str_format.h"
#include "kernels/cuda/outcomes.h"

namespace gpugate {

absl::Status CudaStatus(cudaError_t error, std::string_view call) {
  if (error == cudaSuccess) return absl::OkStatus();
  // Otherwise the next launch would report this error as its own.
  cudaGetLastError();
  const std::string message =
      absl::StrFormat("%s failed with CUDA error %d: %s", call.substr(0, call.find('(')), error,
                      cudaGetErrorString(error));
  const bool is_crowded =
      error == cudaErrorMemoryAllocation || error == cudaErrorDevicesUnavailable;
  return is_crowded ? Crowded(message) : absl::InternalError(message);
}

absl::StatusOr<Graph> CaptureGraph(cudaStream_t stream, absl::FunctionRef<absl::Status()> enqueue) {
  RETURN_IF_CUDA_ERROR(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  absl::Status status = enqueue();
  cudaGraph_t captured = nullptr;
  status.Update(CudaStatus(cudaStreamEndCapture(stream, &captured), "capturing the graph"));
  const std::unique_ptr<CUgraph_st, CudaDeleter<cudaGraphDestroy>> graph(captured);
  RETURN_IF_ERROR(status);
  cudaGraphExec_t ready = nullptr;
  RETURN_IF_CUDA_ERROR(cudaGraphInstantiate(&ready, graph.get()));
  return Graph(ready);
}

absl::StatusOr<Stream> CreateStream() {
  cudaStream_t stream = nullptr;
  RETURN_IF_CUDA_ERROR(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

absl::StatusOr<Event> CreateEvent(unsigned flags) {
  cudaEvent_t event = nullptr;
  RETURN_IF_CUDA_ERROR(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

}  // namespace gpugate
