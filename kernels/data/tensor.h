#ifndef GPUGATE_KERNELS_DATA_TENSOR_H_
#define GPUGATE_KERNELS_DATA_TENSOR_H_

#include <library_types.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
#include "kernels/data/element.h"
#include "kernels/data/random.h"

namespace gpugate {

// An array in device memory whose type is chosen at run time.
class Tensor {
 public:
  static absl::StatusOr<Tensor> Allocate(ElementType type, size_t count);
  static absl::StatusOr<Tensor> Random(ElementType type, size_t count, RandomArray values,
                                       cudaStream_t stream);

  std::byte* data() const { return buffer_.data(); }
  std::span<std::byte> bytes() const { return buffer_.bytes(); }
  ElementType type() const { return type_; }
  TensorView view() const {
    return {.data = data(), .count = buffer_.size() / SizeOf(type_), .type = type_};
  }

 private:
  DeviceBuffer<std::byte> buffer_;
  ElementType type_ = ElementType::kFp32;
};

// Random values with as many bits as `type` holds exactly.
RandomArray ValuesFor(ElementType type, uint64_t seed);

cudaDataType_t CudaTypeOf(ElementType type);

// Reads one element that is in host memory, of a type that benchmarks write.
double Decode(const std::byte* element, ElementType type);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_TENSOR_H_
