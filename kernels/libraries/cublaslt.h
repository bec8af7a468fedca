#ifndef GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_
#define GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>

#include <cublasLt.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
#include "kernels/data/element.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {

struct CublasLtApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cublasLtGetVersion);
  GPUGATE_IMPORT(cublasLtGetCudartVersion);
  GPUGATE_IMPORT(cublasLtCreate);
  GPUGATE_IMPORT(cublasLtDestroy);
  GPUGATE_IMPORT(cublasLtMatmulDescCreate);
  GPUGATE_IMPORT(cublasLtMatmulDescDestroy);
  GPUGATE_IMPORT(cublasLtMatmulDescSetAttribute);
  GPUGATE_IMPORT(cublasLtMatrixLayoutCreate);
  GPUGATE_IMPORT(cublasLtMatrixLayoutDestroy);
  GPUGATE_IMPORT(cublasLtMatrixLayoutSetAttribute);
  GPUGATE_IMPORT(cublasLtMatmulPreferenceCreate);
  GPUGATE_IMPORT(cublasLtMatmulPreferenceDestroy);
  GPUGATE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  GPUGATE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  GPUGATE_IMPORT(cublasLtMatmul);
};

absl::StatusOr<const CublasLtApi*> LoadCublasLt();

// C = AᵀB for column-major matrices, by the heuristic's first choice, as applications do.
class Matmul {
 public:
  struct Options {
    unsigned m = 0;
    unsigned n = 0;
    unsigned k = 0;
    ElementType input = ElementType::kFp32;
    ElementType output = ElementType::kFp32;
    bool tf32 = false;
    // So many products at once. Their matrices A lie side by side, as the heads of attention do.
    int batch = 1;
    // From each column of A, and of B, to the next. Zero means k.
    unsigned a_stride = 0;
    unsigned b_stride = 0;
    float scale = 1;  // In fp8 it is applied to each factor, as quantised models do.
    Epilogue epilogue = Epilogue::kNone;
    const void* bias = nullptr;
  };

  static absl::StatusOr<Matmul> Plan(const Options& options);

  absl::Status Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) const;

 private:
  template <typename Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

  explicit Matmul(const CublasLtApi& api);

  absl::Status DescribeMatrices(const Options& options);
  absl::Status DescribeOperation(const Options& options);

  const CublasLtApi* api_;
  Owned<cublasLtHandle_t> handle_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> c_;
  std::variant<float, double, int32_t> alpha_;
  DeviceBuffer<float> scales_;
  cublasLtMatmulAlgo_t algorithm_ = {};
  DeviceBuffer<std::byte> workspace_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_
