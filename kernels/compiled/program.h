#ifndef GPUGATE_KERNELS_COMPILED_PROGRAM_H_
#define GPUGATE_KERNELS_COMPILED_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/driver_api.h"

namespace gpugate {

// A file of this folder, or what the build made of one, such as "gemm.ptx". Empty if there is none.
std::string_view EmbeddedFile(std::string_view name);

// One of this folder's kernels, loaded on the current GPU.
class Program {
 public:
  enum class Compiler { kBuild, kDriver, kNvrtc };

  // Of fp16 numbers, row by row. Hopper's kernels take it as a TensorMap.
  struct BoxedMatrix {
    void* data = nullptr;
    size_t rows = 0;
    size_t columns = 0;
    unsigned rows_in_box = 0;
  };

  struct Launch {
    dim3 blocks;
    unsigned threads = 0;
    int shared_bytes = 0;
    std::vector<std::variant<void*, BoxedMatrix>> arguments;  // In device memory.
  };

  // What would be loaded for the kernel `name`. No cache has seen one with this `nonce`.
  static absl::StatusOr<std::string> Image(const std::string& name, Compiler compiler,
                                           int architecture, uint64_t nonce);

  static absl::StatusOr<Program> Load(const std::string& image);

  absl::Status Enqueue(const Launch& launch, cudaStream_t stream) const;

 private:
  absl::Status Encode(const BoxedMatrix& matrix, CUtensorMap& map) const;

  const ContextApi* api_ = nullptr;
  std::shared_ptr<CUmod_st> module_;
  CUfunction function_ = nullptr;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COMPILED_PROGRAM_H_
