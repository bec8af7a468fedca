#ifndef GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_
#define GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_

#include <cstddef>
#include <memory>

#include <cublasLt.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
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
  GPUGATE_IMPORT(cublasLtMatmulPreferenceCreate);
  GPUGATE_IMPORT(cublasLtMatmulPreferenceDestroy);
  GPUGATE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  GPUGATE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  GPUGATE_IMPORT(cublasLtMatmul);
};

absl::StatusOr<const CublasLtApi*> LoadCublasLt();

// C = AᵀB for square, column-major matrices, by the heuristic's first choice, as applications do.
class Matmul {
 public:
  struct Options {
    int size = 0;
    cudaDataType_t element = CUDA_R_32F;
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  };

  static absl::StatusOr<Matmul> Plan(const Options& options);

  absl::Status Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) const;

 private:
  template <typename Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

  explicit Matmul(const CublasLtApi& api);

  const CublasLtApi* api_;
  Owned<cublasLtHandle_t> handle_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> layout_;
  cublasLtMatmulAlgo_t algorithm_ = {};
  DeviceBuffer<std::byte> workspace_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUBLASLT_H_
