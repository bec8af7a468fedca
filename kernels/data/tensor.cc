#include "kernels/data/tensor.h"

#include <array>
#include <bit>
#include <cstring>

#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

template <typename T>
T Unaligned(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

struct TypeFacts {
  cudaDataType_t cuda;
  unsigned exact_bits;
};

// In the order of ElementType.
constexpr std::array<TypeFacts, 7> kTypes = {{{CUDA_R_64F, 24},
                                              {CUDA_R_32F, 24},
                                              {CUDA_R_16F, 12},
                                              {CUDA_R_16BF, 9},
                                              {CUDA_R_8F_E4M3, 5},
                                              {CUDA_R_8I, 8},
                                              {CUDA_R_32I, 8}}};

}  // namespace

absl::StatusOr<Tensor> Tensor::Allocate(ElementType type, size_t count) {
  Tensor tensor;
  tensor.type_ = type;
  ASSIGN_OR_RETURN(tensor.buffer_, DeviceBuffer<std::byte>::Allocate(count * SizeOf(type)));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Random(ElementType type, size_t count, RandomArray values,
                                      cudaStream_t stream) {
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(type, count));
  RETURN_IF_CUDA_ERROR(LaunchFill(tensor.view(), values, stream));
  return tensor;
}

RandomArray ValuesFor(ElementType type, uint64_t seed) {
  return {.seed = seed,
          .bits = kTypes[static_cast<size_t>(type)].exact_bits,
          .scale = type >= ElementType::kInt8 ? 128.0F : 1.0F};
}

cudaDataType_t CudaTypeOf(ElementType type) { return kTypes[static_cast<size_t>(type)].cuda; }

double Decode(const std::byte* element, ElementType type) {
  switch (type) {
    case ElementType::kFp64:
      return Unaligned<double>(element);
    case ElementType::kFp16:
      return static_cast<double>(Unaligned<_Float16>(element));
    case ElementType::kBf16:  // The upper half of a float.
      return std::bit_cast<float>(uint32_t{Unaligned<uint16_t>(element)} << 16U);
    case ElementType::kInt32:
      return Unaligned<int32_t>(element);
    default:
      return Unaligned<float>(element);
  }
}

}  // namespace gpugate
