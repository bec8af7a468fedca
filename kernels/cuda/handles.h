// Move-only owners of CUDA resources.

#ifndef GPUGATE_KERNELS_CUDA_HANDLES_H_
#define GPUGATE_KERNELS_CUDA_HANDLES_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <cuda_runtime_api.h>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

#define RETURN_IF_CUDA_ERROR(call) RETURN_IF_ERROR(::gpugate::CudaStatus((call), #call))

namespace gpugate {

// Names the function in `call`, without its arguments.
absl::Status CudaStatus(cudaError_t error, std::string_view call);

template <auto kDestroy>
struct CudaDeleter {
  // Nothing can be done about a failure here, and the next call reports a broken context.
  void operator()(auto* resource) const { kDestroy(resource); }
};

using Stream = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;
using Graph = std::unique_ptr<CUgraphExec_st, CudaDeleter<cudaGraphExecDestroy>>;

// Of what `enqueue` puts on `stream`, none of which runs meanwhile.
absl::StatusOr<Graph> CaptureGraph(cudaStream_t stream, absl::FunctionRef<absl::Status()> enqueue);

// Never waits for the default stream.
absl::StatusOr<Stream> CreateStream();
absl::StatusOr<Event> CreateEvent(unsigned flags = cudaEventDefault);

// An uninitialised array.
template <typename T, cudaError_t (*kAllocate)(void**, size_t), cudaError_t (*kFree)(void*)>
class Buffer {
 public:
  static absl::StatusOr<Buffer> Allocate(size_t count) {
    void* memory = nullptr;
    RETURN_IF_ERROR(CudaStatus(kAllocate(&memory, count * sizeof(T)), "allocating memory"));
    Buffer buffer;
    buffer.data_.reset(static_cast<T*>(memory));
    buffer.size_ = count;
    return buffer;
  }

  static absl::StatusOr<Buffer> Zeros(size_t count, cudaStream_t stream) {
    ASSIGN_OR_RETURN(Buffer buffer, Allocate(count));
    RETURN_IF_CUDA_ERROR(cudaMemsetAsync(buffer.data(), 0, count * sizeof(T), stream));
    return buffer;
  }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::span<T> span() const { return {data(), size_}; }
  std::span<std::byte> bytes() const { return std::as_writable_bytes(span()); }

 private:
  std::unique_ptr<T, CudaDeleter<kFree>> data_;
  size_t size_ = 0;
};

template <typename T>
using DeviceBuffer = Buffer<T, cudaMalloc, cudaFree>;
template <typename T>
using PinnedBuffer = Buffer<T, cudaMallocHost, cudaFreeHost>;

// Between any two kinds of memory.
inline absl::Status EnqueueCopy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  return CudaStatus(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "the transfer");
}

template <typename T>
absl::StatusOr<DeviceBuffer<T>> Upload(const std::vector<T>& source) {
  ASSIGN_OR_RETURN(auto copy, DeviceBuffer<T>::Allocate(source.size()));
  RETURN_IF_CUDA_ERROR(
      cudaMemcpy(copy.data(), source.data(), copy.bytes().size(), cudaMemcpyHostToDevice));
  // A copy from pageable memory may return before it has landed.
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(nullptr));
  return copy;
}

// Waits for `stream`, and returns a copy of device memory.
template <typename T>
absl::StatusOr<std::vector<T>> Download(std::span<T> source, cudaStream_t stream) {
  std::vector<T> copy(source.size());
  RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(copy.data(), source.data(), source.size_bytes(),
                                       cudaMemcpyDeviceToHost, stream));
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));
  return copy;
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_HANDLES_H_
