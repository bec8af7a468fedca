#include "kernels/libraries/cutensor.h"

#include <cutensor.h>

#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct CutensorApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cutensorGetVersion);
  GPUGATE_IMPORT(cutensorGetErrorString);
  GPUGATE_IMPORT(cutensorCreate);
  GPUGATE_IMPORT(cutensorDestroy);
  GPUGATE_IMPORT(cutensorCreateTensorDescriptor);
  GPUGATE_IMPORT(cutensorDestroyTensorDescriptor);
  GPUGATE_IMPORT(cutensorCreateContraction);
  GPUGATE_IMPORT(cutensorDestroyOperationDescriptor);
  GPUGATE_IMPORT(cutensorCreatePlanPreference);
  GPUGATE_IMPORT(cutensorDestroyPlanPreference);
  GPUGATE_IMPORT(cutensorEstimateWorkspaceSize);
  GPUGATE_IMPORT(cutensorCreatePlan);
  GPUGATE_IMPORT(cutensorDestroyPlan);
  GPUGATE_IMPORT(cutensorContract);
  const cutensorComputeDescriptor_t* fp32 =
      library.Find<cutensorComputeDescriptor_t>("CUTENSOR_COMPUTE_DESC_32F");

  absl::Status Check(cutensorStatus_t status, std::string_view doing) const {
    if (status == CUTENSOR_STATUS_SUCCESS) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("cuTENSOR failed with ", cutensorGetErrorString(status), " while ", doing));
  }
};

absl::StatusOr<const CutensorApi*> LoadCutensor() {
  return LoadOnce<CutensorApi>({"libcutensor.so.2"});
}

}  // namespace

struct Contraction::State {
  explicit State(const CutensorApi& library) : api(library) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (plan != nullptr) api.cutensorDestroyPlan(plan);
    if (preference != nullptr) api.cutensorDestroyPlanPreference(preference);
    if (operation != nullptr) api.cutensorDestroyOperationDescriptor(operation);
    if (tensor != nullptr) api.cutensorDestroyTensorDescriptor(tensor);
    if (handle != nullptr) api.cutensorDestroy(handle);
  }

  const CutensorApi& api;
  cutensorHandle_t handle = nullptr;
  cutensorTensorDescriptor_t tensor = nullptr;
  cutensorOperationDescriptor_t operation = nullptr;
  cutensorPlanPreference_t preference = nullptr;
  cutensorPlan_t plan = nullptr;
  DeviceBuffer<std::byte> workspace;
};

absl::StatusOr<size_t> CutensorVersion() {
  ASSIGN_OR_RETURN(const CutensorApi* api, LoadCutensor());
  return api->cutensorGetVersion();
}

absl::StatusOr<Contraction> Contraction::Plan(const Options& options) {
  constexpr uint32_t kAlignment = 128;
  constexpr std::array<int32_t, 4> kA = {'e', 'f', 'a', 'b'};
  constexpr std::array<int32_t, 4> kB = {'f', 'e', 'c', 'd'};
  constexpr std::array<int32_t, 4> kC = {'a', 'b', 'c', 'd'};
  std::array<int64_t, 4> extents = {};
  extents.fill(options.extent);

  ASSIGN_OR_RETURN(const CutensorApi* api, LoadCutensor());
  Contraction contraction;
  contraction.state_ = std::make_shared<State>(*api);
  State& state = *contraction.state_;
  RETURN_IF_ERROR(api->Check(api->cutensorCreate(&state.handle), "starting"));
  RETURN_IF_ERROR(api->Check(
      api->cutensorCreateTensorDescriptor(state.handle, &state.tensor, extents.size(),
                                          extents.data(), nullptr, CUDA_R_32F, kAlignment),
      "describing the tensors"));
  RETURN_IF_ERROR(api->Check(
      api->cutensorCreateContraction(state.handle, &state.operation, state.tensor, kA.data(),
                                     CUTENSOR_OP_IDENTITY, state.tensor, kB.data(),
                                     CUTENSOR_OP_IDENTITY, state.tensor, kC.data(),
                                     CUTENSOR_OP_IDENTITY, state.tensor, kC.data(), *api->fp32),
      "describing the contraction"));
  RETURN_IF_ERROR(
      api->Check(api->cutensorCreatePlanPreference(state.handle, &state.preference,
                                                   CUTENSOR_ALGO_DEFAULT, CUTENSOR_JIT_MODE_NONE),
                 "planning"));
  uint64_t bytes = 0;
  RETURN_IF_ERROR(
      api->Check(api->cutensorEstimateWorkspaceSize(state.handle, state.operation, state.preference,
                                                    CUTENSOR_WORKSPACE_DEFAULT, &bytes),
                 "sizing the workspace"));
  RETURN_IF_ERROR(api->Check(
      api->cutensorCreatePlan(state.handle, &state.plan, state.operation, state.preference, bytes),
      "planning"));
  ASSIGN_OR_RETURN(state.workspace, DeviceBuffer<std::byte>::Allocate(bytes));
  return contraction;
}

absl::Status Contraction::Enqueue(const void* a, const void* b, void* c,
                                  cudaStream_t stream) const {
  const State& state = *state_;
  const float one = 1;
  const float zero = 0;
  return state.api.Check(
      state.api.cutensorContract(state.handle, state.plan, &one, a, b, &zero, c, c,
                                 state.workspace.data(), state.workspace.size(), stream),
      "contracting");
}

}  // namespace gpugate
