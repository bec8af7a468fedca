#include "kernels/libraries/cublaslt.h"

#include <cstdint>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gpugate {
namespace {

// What NVIDIA recommends from Hopper on; less rules out the fastest kernels.
constexpr uint64_t kWorkspaceBytes = 32U << 20U;

absl::Status Check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("cuBLASLt failed with status ", static_cast<int>(status), " while ", doing));
}

// Calls one of cuBLASLt's Create functions, and hands the result to `owner`.
template <typename Owner, typename Create, typename... Arguments>
absl::Status CreateInto(Owner& owner, Create create, Arguments... arguments) {
  typename Owner::pointer created = nullptr;
  const cublasStatus_t status = create(&created, arguments...);
  owner.reset(created);
  return Check(status, "starting");
}

}  // namespace

absl::StatusOr<const CublasLtApi*> LoadCublasLt() {
  return LoadOnce<CublasLtApi>({"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11"});
}

Matmul::Matmul(const CublasLtApi& api)
    : api_(&api),
      handle_(nullptr, api.cublasLtDestroy),
      operation_(nullptr, api.cublasLtMatmulDescDestroy),
      layout_(nullptr, api.cublasLtMatrixLayoutDestroy) {}

absl::StatusOr<Matmul> Matmul::Plan(const Options& options) {
  ASSIGN_OR_RETURN(const CublasLtApi* api, LoadCublasLt());
  Matmul matmul(*api);
  Owned<cublasLtMatmulPreference_t> preference(nullptr, api->cublasLtMatmulPreferenceDestroy);
  RETURN_IF_ERROR(CreateInto(matmul.handle_, api->cublasLtCreate));
  RETURN_IF_ERROR(
      CreateInto(matmul.operation_, api->cublasLtMatmulDescCreate, options.compute, CUDA_R_32F));
  RETURN_IF_ERROR(CreateInto(matmul.layout_, api->cublasLtMatrixLayoutCreate, options.element,
                             options.size, options.size, options.size));
  RETURN_IF_ERROR(CreateInto(preference, api->cublasLtMatmulPreferenceCreate));
  ASSIGN_OR_RETURN(matmul.workspace_, DeviceBuffer<std::byte>::Allocate(kWorkspaceBytes));

  const cublasOperation_t transpose = CUBLAS_OP_T;
  RETURN_IF_ERROR(Check(
      api->cublasLtMatmulDescSetAttribute(matmul.operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA,
                                          &transpose, sizeof(transpose)),
      "describing the product"));
  RETURN_IF_ERROR(Check(api->cublasLtMatmulPreferenceSetAttribute(
                            preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                            &kWorkspaceBytes, sizeof(kWorkspaceBytes)),
                        "sizing the workspace"));

  cublasLtMatmulHeuristicResult_t choice = {};
  int found = 0;
  cublasLtMatrixLayout_t layout = matmul.layout_.get();
  RETURN_IF_ERROR(Check(api->cublasLtMatmulAlgoGetHeuristic(
                            matmul.handle_.get(), matmul.operation_.get(), layout, layout, layout,
                            layout, preference.get(), 1, &choice, &found),
                        "choosing an algorithm"));
  if (found == 0) return absl::InternalError("cuBLASLt has no algorithm for this GPU");
  matmul.algorithm_ = choice.algo;
  return matmul;
}

absl::Status Matmul::Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) const {
  const float one = 1;
  const float zero = 0;
  cublasLtMatrixLayout_t layout = layout_.get();
  return Check(api_->cublasLtMatmul(handle_.get(), operation_.get(), &one, a, layout, b, layout,
                                    &zero, c, layout, c, layout, &algorithm_, workspace_.data(),
                                    workspace_.size(), stream),
               "multiplying");
}

}  // namespace gpugate
