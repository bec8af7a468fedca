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

absl::Status Matmul::DescribeMatrices(const Options& options) {
  const auto describe = [&](auto& owner, ElementType type, unsigned rows, unsigned columns,
                            unsigned stride, int64_t to_next) -> absl::Status {
    RETURN_IF_ERROR(CreateInto(owner, api_->cublasLtMatrixLayoutCreate, CudaTypeOf(type), rows,
                               columns, stride > 0 ? stride : rows));
    if (options.batch == 1) return absl::OkStatus();
    const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      return Check(api_->cublasLtMatrixLayoutSetAttribute(owner.get(), name, &value, sizeof(value)),
                   "describing the batch");
    };
    RETURN_IF_ERROR(set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, options.batch));
    return set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, to_next);
  };
  const int64_t n = options.n;
  RETURN_IF_ERROR(describe(a_, options.input, options.k, options.m, options.a_stride, options.k));
  RETURN_IF_ERROR(
      describe(b_, options.input, options.k, options.n, options.b_stride, n * options.k));
  return describe(c_, options.output, options.m, options.n, 0, n * options.m);
}

absl::Status Matmul::DescribeOperation(const Options& options) {
  const auto [compute, scale_type] = ArithmeticOf(options);
  RETURN_IF_ERROR(CreateInto(operation_, api_->cublasLtMatmulDescCreate, compute, scale_type));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are pointers.
    return Check(api_->cublasLtMatmulDescSetAttribute(
                     operation_.get(), name, static_cast<const void*>(&value), sizeof(value)),
                 "describing the product");
  };
  RETURN_IF_ERROR(set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T));
  alpha_ = options.scale;
  if (scale_type == CUDA_R_64F) alpha_ = double{options.scale};
  if (scale_type == CUDA_R_32I) alpha_ = 1;
  if (options.input == ElementType::kFp8 && options.scale != 1) {
    // Each scale is aligned to 16 bytes.
    ASSIGN_OR_RETURN(scales_, Upload<float>({options.scale / 2, 0, 0, 0, 2}));
    alpha_ = 1.0F;
    RETURN_IF_ERROR(set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales_.data()));
    RETURN_IF_ERROR(set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales_.data() + 4));
  }
  if (options.epilogue == Epilogue::kNone) return absl::OkStatus();
  RETURN_IF_ERROR(set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, options.bias));
  return set(CUBLASLT_MATMUL_DESC_EPILOGUE, options.epilogue == Epilogue::kBias
                                                ? CUBLASLT_EPILOGUE_BIAS
                                                : CUBLASLT_EPILOGUE_GELU_BIAS);
}

absl::StatusOr<Matmul> Matmul::Plan(const Options& options) {
  ASSIGN_OR_RETURN(const CublasLtApi* api, LoadCublasLt());
  Matmul matmul(*api);
  Owned<cublasLtMatmulPreference_t> preference(nullptr, api->cublasLtMatmulPreferenceDestroy);
  RETURN_IF_ERROR(CreateInto(matmul.handle_, api->cublasLtCreate));
  RETURN_IF_ERROR(matmul.DescribeOperation(options));
  RETURN_IF_ERROR(matmul.DescribeMatrices(options));
  RETURN_IF_ERROR(CreateInto(preference, api->cublasLtMatmulPreferenceCreate));
  ASSIGN_OR_RETURN(matmul.workspace_, DeviceBuffer<std::byte>::Allocate(kWorkspaceBytes));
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
  const void* alpha = std::visit([](const auto& value) -> const void* { return &value; }, alpha_);
  return Check(api_->cublasLtMatmul(handle_.get(), operation_.get(), alpha, a, a_.get(), b,
                                    b_.get(), &kZeroInAnyType, c, c_.get(), c, c_.get(),
                                    &algorithm_, workspace_.data(), workspace_.size(), stream),
               "multiplying");
}

}  // namespace gpugate
