#include "kernels/libraries/cublaslt.h"

#include <cstdint>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/tensor.h"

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

// The type in which it adds up, and that of its scale factors.
std::pair<cublasComputeType_t, cudaDataType_t> ArithmeticOf(const Matmul::Options& options) {
  if (options.input == ElementType::kFp64) return {CUBLAS_COMPUTE_64F, CUDA_R_64F};
  if (options.input == ElementType::kInt8) return {CUBLAS_COMPUTE_32I, CUDA_R_32I};
  return {options.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F};
}

const void* OneFor(ElementType input) {
  static constexpr double kDouble = 1;
  static constexpr int32_t kInteger = 1;
  static constexpr float kFloat = 1;
  if (input == ElementType::kFp64) return &kDouble;
  if (input == ElementType::kInt8) return &kInteger;
  return &kFloat;
}

}  // namespace

absl::StatusOr<const CublasLtApi*> LoadCublasLt() {
  return LoadOnce<CublasLtApi>({"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11"});
}

Matmul::Matmul(const CublasLtApi& api)
    : api_(&api),
      handle_(nullptr, api.cublasLtDestroy),
      operation_(nullptr, api.cublasLtMatmulDescDestroy),
      a_(nullptr, api.cublasLtMatrixLayoutDestroy),
      b_(nullptr, api.cublasLtMatrixLayoutDestroy),
      c_(nullptr, api.cublasLtMatrixLayoutDestroy) {}

absl::StatusOr<Matmul> Matmul::Plan(const Options& options) {
  ASSIGN_OR_RETURN(const CublasLtApi* api, LoadCublasLt());
  Matmul matmul(*api);
  matmul.one_ = OneFor(options.input);
  Owned<cublasLtMatmulPreference_t> preference(nullptr, api->cublasLtMatmulPreferenceDestroy);
  const auto [compute, scale] = ArithmeticOf(options);
  const auto layout = [&](auto& owner, ElementType type, unsigned rows, unsigned columns) {
    return CreateInto(owner, api->cublasLtMatrixLayoutCreate, CudaTypeOf(type), rows, columns,
                      rows);
  };
  RETURN_IF_ERROR(CreateInto(matmul.handle_, api->cublasLtCreate));
  RETURN_IF_ERROR(CreateInto(matmul.operation_, api->cublasLtMatmulDescCreate, compute, scale));
  RETURN_IF_ERROR(layout(matmul.a_, options.input, options.k, options.m));
  RETURN_IF_ERROR(layout(matmul.b_, options.input, options.k, options.n));
  RETURN_IF_ERROR(layout(matmul.c_, options.output, options.m, options.n));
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
  const cublasStatus_t chosen = api->cublasLtMatmulAlgoGetHeuristic(
      matmul.handle_.get(), matmul.operation_.get(), matmul.a_.get(), matmul.b_.get(),
      matmul.c_.get(), matmul.c_.get(), preference.get(), 1, &choice, &found);
  if (chosen != CUBLAS_STATUS_NOT_SUPPORTED) {
    RETURN_IF_ERROR(Check(chosen, "choosing an algorithm"));
  }
  if (found == 0) {
    // Every cuBLASLt supports fp32. If it finds no fp32 algorithm, it does not support this GPU.
    return options.input == ElementType::kFp32
               ? absl::InternalError("cuBLASLt has no algorithm for this GPU")
               : Skipped("cuBLASLt has no algorithm for this type on this GPU");
  }
  matmul.algorithm_ = choice.algo;
  return matmul;
}

absl::Status Matmul::Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) const {
  constexpr uint64_t kZeroInAnyType = 0;
  return Check(api_->cublasLtMatmul(handle_.get(), operation_.get(), one_, a, a_.get(), b, b_.get(),
                                    &kZeroInAnyType, c, c_.get(), c, c_.get(), &algorithm_,
                                    workspace_.data(), workspace_.size(), stream),
               "multiplying");
}

}  // namespace gpugate
