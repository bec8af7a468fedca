#ifndef GPUGATE_KERNELS_DATA_ELEMENT_H_
#define GPUGATE_KERNELS_DATA_ELEMENT_H_

#include <cstddef>

namespace gpugate {

enum class ElementType { kFp64, kFp32, kFp16, kBf16, kFp8, kInt8, kInt32 };

constexpr size_t SizeOf(ElementType type) {
  if (type == ElementType::kFp64) return 8;
  if (type == ElementType::kFp32 || type == ElementType::kInt32) return 4;
  return type == ElementType::kFp16 || type == ElementType::kBf16 ? 2 : 1;
}

// What is done to each element of a product, once it has been scaled.
enum class Epilogue { kNone, kBias, kBiasAndGelu };

// An array in device memory that somebody else owns.
struct TensorView {
  std::byte* data = nullptr;
  size_t count = 0;
  ElementType type = ElementType::kFp32;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_ELEMENT_H_
