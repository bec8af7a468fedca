#include "kernels/libraries/cusparselt.h"

#include <library_types.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

// Larger than the library's opaque structs have been in any release.
struct alignas(16) OpaqueStruct {
  std::array<std::byte, 16384> bytes = {};
};

// The interface since 0.6. It is declared here because conda-forge's package has no header.
struct CusparseLtApi {
  static constexpr int kNotSupported = 10;
  static constexpr int kArchitectureMismatch = 4;
  static constexpr int kRowMajor = 2;
  static constexpr int kAsItIs = 0;
  static constexpr int kTransposed = 1;
  static constexpr int kHalfSparse = 0;
  static constexpr int kSumInFp32 = 2;
  static constexpr int kDefaultAlgorithm = 0;

  using In = const OpaqueStruct*;
  using GetProperty = int(libraryPropertyType, int*);
  using Init = int(OpaqueStruct*);
  using Destroy = int(In);
  using DenseInit = int(In, OpaqueStruct*, int64_t rows, int64_t columns, int64_t stride,
                        uint32_t alignment, cudaDataType_t, int order);
  using SparseInit = int(In, OpaqueStruct*, int64_t rows, int64_t columns, int64_t stride,
                         uint32_t alignment, cudaDataType_t, int order, int sparsity);
  using MatmulInit = int(In, OpaqueStruct*, int of_a, int of_b, In a, In b, In c, In d,
                         int compute);
  using AlgorithmInit = int(In, OpaqueStruct*, In matmul, int algorithm);
  using PlanInit = int(In, OpaqueStruct*, In matmul, In algorithm);
  using GetWorkspace = int(In, In plan, size_t*);
  using CompressedSize = int(In, In plan, size_t* compressed, size_t* scratch);
  using Compress = int(In, In plan, const void* dense, void* compressed, void* scratch,
                       cudaStream_t);
  using Matmul = int(In, In plan, const void* alpha, const void* a, const void* b, const void* beta,
                     const void* c, void* d, void* workspace, cudaStream_t*, int32_t streams);

  SharedLibrary library;
  GetProperty* get_property = library.Find<GetProperty>("cusparseLtGetProperty");
  Init* init = library.Find<Init>("cusparseLtInit");
  Destroy* destroy = library.Find<Destroy>("cusparseLtDestroy");
  Destroy* destroy_matrix = library.Find<Destroy>("cusparseLtMatDescriptorDestroy");
  Destroy* destroy_plan = library.Find<Destroy>("cusparseLtMatmulPlanDestroy");
  DenseInit* dense_init = library.Find<DenseInit>("cusparseLtDenseDescriptorInit");
  SparseInit* sparse_init = library.Find<SparseInit>("cusparseLtStructuredDescriptorInit");
  MatmulInit* matmul_init = library.Find<MatmulInit>("cusparseLtMatmulDescriptorInit");
  AlgorithmInit* algorithm_init = library.Find<AlgorithmInit>("cusparseLtMatmulAlgSelectionInit");
  PlanInit* plan_init = library.Find<PlanInit>("cusparseLtMatmulPlanInit");
  GetWorkspace* get_workspace = library.Find<GetWorkspace>("cusparseLtMatmulGetWorkspace");
  CompressedSize* compressed_size = library.Find<CompressedSize>("cusparseLtSpMMACompressedSize");
  Compress* compress = library.Find<Compress>("cusparseLtSpMMACompress");
  Matmul* matmul = library.Find<Matmul>("cusparseLtMatmul");
};

absl::StatusOr<const CusparseLtApi*> LoadCusparseLt() {
  return LoadOnce<CusparseLtApi>({"libcusparseLt.so.0"});
}

absl::Status CheckSparse(int status, std::string_view doing) {
  if (status == 0) return absl::OkStatus();
  if (status == CusparseLtApi::kNotSupported || status == CusparseLtApi::kArchitectureMismatch) {
    return Skipped(absl::StrCat("cuSPARSELt turned this GPU down while ", doing));
  }
  return absl::InternalError(
      absl::StrCat("cuSPARSELt failed with status ", status, " while ", doing));
}

std::array<int, 3> VersionOf(const CusparseLtApi& api) {
  std::array<int, 3> version = {};
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    api.get_property(part, &version[part]);
  }
  return version;
}

}  // namespace

struct SparseMatmul::State {
  using Owned = std::unique_ptr<const OpaqueStruct, CusparseLtApi::Destroy*>;

  const CusparseLtApi* api = nullptr;
  OpaqueStruct handle, sparse, dense, matmul, algorithm, plan;
  // Each is set once its part has been made.
  Owned owned_handle{nullptr, nullptr}, owned_sparse{nullptr, nullptr};
  Owned owned_dense{nullptr, nullptr}, owned_plan{nullptr, nullptr};
  DeviceBuffer<std::byte> workspace, compressed, scratch;
  bool is_compressed = false;
};

absl::StatusOr<std::string> CusparseLtVersion() {
  ASSIGN_OR_RETURN(const CusparseLtApi* api, LoadCusparseLt());
  const auto [major, minor, patch] = VersionOf(*api);
  return absl::StrCat(major, ".", minor, ".", patch);
}

absl::StatusOr<SparseMatmul> SparseMatmul::Plan(const Options& options) {
  using Api = CusparseLtApi;
  constexpr uint32_t kAlignment = 16;
  ASSIGN_OR_RETURN(const Api* api, LoadCusparseLt());
  if (VersionOf(*api) < std::array{0, 6, 0}) return Skipped("this needs cuSPARSELt 0.6");
  SparseMatmul result;
  result.state_ = std::make_shared<State>();
  State& state = *result.state_;
  state.api = api;
  const OpaqueStruct* handle = &state.handle;
  const int size = options.size;

  RETURN_IF_ERROR(CheckSparse(api->init(&state.handle), "starting"));
  state.owned_handle = {handle, api->destroy};
  RETURN_IF_ERROR(CheckSparse(api->sparse_init(handle, &state.sparse, size, size, size, kAlignment,
                                               CUDA_R_16F, Api::kRowMajor, Api::kHalfSparse),
                              "describing the sparse matrix"));
  state.owned_sparse = {&state.sparse, api->destroy_matrix};
  RETURN_IF_ERROR(CheckSparse(api->dense_init(handle, &state.dense, size, size, size, kAlignment,
                                              CUDA_R_16F, Api::kRowMajor),
                              "describing the dense matrices"));
  state.owned_dense = {&state.dense, api->destroy_matrix};
  RETURN_IF_ERROR(CheckSparse(
      api->matmul_init(handle, &state.matmul, Api::kAsItIs, Api::kTransposed, &state.sparse,
                       &state.dense, &state.dense, &state.dense, Api::kSumInFp32),
      "describing the product"));
  RETURN_IF_ERROR(CheckSparse(
      api->algorithm_init(handle, &state.algorithm, &state.matmul, Api::kDefaultAlgorithm),
      "choosing an algorithm"));
  RETURN_IF_ERROR(CheckSparse(api->plan_init(handle, &state.plan, &state.matmul, &state.algorithm),
                              "planning"));
  state.owned_plan = {&state.plan, api->destroy_plan};

  size_t workspace = 0;
  size_t compressed = 0;
  size_t scratch = 0;
  RETURN_IF_ERROR(CheckSparse(api->get_workspace(handle, &state.plan, &workspace), "planning"));
  RETURN_IF_ERROR(
      CheckSparse(api->compressed_size(handle, &state.plan, &compressed, &scratch), "planning"));
  ASSIGN_OR_RETURN(state.workspace, DeviceBuffer<std::byte>::Allocate(workspace + 1));
  ASSIGN_OR_RETURN(state.compressed, DeviceBuffer<std::byte>::Allocate(compressed));
  ASSIGN_OR_RETURN(state.scratch, DeviceBuffer<std::byte>::Allocate(scratch + 1));
  return result;
}

void SparseMatmul::ForgetInputs() { state_->is_compressed = false; }

absl::Status SparseMatmul::Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) {
  State& state = *state_;
  if (!std::exchange(state.is_compressed, true)) {
    RETURN_IF_ERROR(
        CheckSparse(state.api->compress(&state.handle, &state.plan, a, state.compressed.data(),
                                        state.scratch.data(), stream),
                    "compressing"));
  }
  const float one = 1;
  const float zero = 0;
  return CheckSparse(state.api->matmul(&state.handle, &state.plan, &one, state.compressed.data(), b,
                                       &zero, c, c, state.workspace.data(), &stream, 1),
                     "multiplying");
}

}  // namespace gpugate
