#include "kernels/libraries/cudnn.h"

#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {

struct CudnnApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cudnnGetVersion);
  GPUGATE_IMPORT(cudnnGetErrorString);
  GPUGATE_IMPORT(cudnnCreate);
  GPUGATE_IMPORT(cudnnDestroy);
  GPUGATE_IMPORT(cudnnSetStream);
  GPUGATE_IMPORT(cudnnBackendCreateDescriptor);
  GPUGATE_IMPORT(cudnnBackendDestroyDescriptor);
  GPUGATE_IMPORT(cudnnBackendSetAttribute);
  GPUGATE_IMPORT(cudnnBackendGetAttribute);
  GPUGATE_IMPORT(cudnnBackendFinalize);
  GPUGATE_IMPORT(cudnnBackendExecute);
};

namespace {

absl::StatusOr<const CudnnApi*> LoadCudnn() {
  return LoadOnce<CudnnApi>({"libcudnn.so.9", "libcudnn.so.8"});
}

}  // namespace

absl::StatusOr<size_t> CudnnVersion() {
  ASSIGN_OR_RETURN(const CudnnApi* api, LoadCudnn());
  return api->cudnnGetVersion();
}

absl::StatusOr<std::unique_ptr<CudnnGraph>> CudnnGraph::Create() {
  ASSIGN_OR_RETURN(const CudnnApi* api, LoadCudnn());
  auto graph = std::make_unique<CudnnGraph>(*api);
  RETURN_IF_ERROR(graph->Check(api->cudnnCreate(&graph->handle_), "starting"));
  return graph;
}

CudnnGraph::~CudnnGraph() {
  for (Descriptor descriptor : descriptors_) api_.cudnnBackendDestroyDescriptor(descriptor);
  if (handle_ != nullptr) api_.cudnnDestroy(handle_);
}

absl::Status CudnnGraph::Check(cudnnStatus_t status, std::string_view doing) const {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("cuDNN failed with ", api_.cudnnGetErrorString(status), " while ", doing));
}

absl::StatusOr<CudnnGraph::Descriptor> CudnnGraph::CreateDescriptor(
    cudnnBackendDescriptorType_t type) {
  Descriptor descriptor = nullptr;
  RETURN_IF_ERROR(Check(api_.cudnnBackendCreateDescriptor(type, &descriptor), "planning"));
  return descriptors_.emplace_back(descriptor);
}

absl::StatusOr<CudnnGraph::Descriptor> CudnnGraph::TryToMake(
    cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes) {
  ASSIGN_OR_RETURN(Descriptor descriptor, CreateDescriptor(type));
  for (const auto& [name, of, count, values] : attributes) {
    if (count == 0) continue;
    RETURN_IF_ERROR(Check(api_.cudnnBackendSetAttribute(descriptor, name, of, count, values),
                          absl::StrCat("setting attribute ", static_cast<int>(name))));
  }
  RETURN_IF_ERROR(Check(api_.cudnnBackendFinalize(descriptor),
                        absl::StrCat("finishing descriptor ", static_cast<int>(type))));
  return descriptor;
}

CudnnGraph::Descriptor CudnnGraph::Make(cudnnBackendDescriptorType_t type,
                                        std::initializer_list<Attribute> attributes) {
  const absl::StatusOr<Descriptor> made = status_.ok() ? TryToMake(type, attributes) : status_;
  status_ = made.status();
  return made.value_or(nullptr);
}

void CudnnGraph::AddOperation(cudnnBackendDescriptorType_t type,
                              std::initializer_list<Attribute> attributes) {
  operations_.push_back(Make(type, attributes));
}

CudnnGraph::Node CudnnGraph::Describe(Layout layout, Place place, void* address) {
  if (layout.strides.empty()) {
    layout.strides.resize(layout.extents.size());
    std::exclusive_scan(layout.extents.rbegin(), layout.extents.rend(), layout.strides.rbegin(),
                        int64_t{1}, std::multiplies());
  }
  ++last_id_;
  if (place != Place::kNowhere) addresses_[last_id_] = address;
  return {Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
               {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, layout.type},
                {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, layout.extents},
                {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, layout.strides},
                {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, last_id_},
                {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{32}},
                {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, place == Place::kNowhere},
                {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, place == Place::kByValue},
                {CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, layout.offsets}}),
          layout};
}

CudnnGraph::Node CudnnGraph::Argument(size_t position, const Layout& layout) {
  positions_[last_id_ + 1] = position;
  return Describe(layout, Place::kMemory);
}

CudnnGraph::Node CudnnGraph::Intermediate(const Layout& layout) {
  return Describe(layout, Place::kNowhere);
}

CudnnGraph::Node CudnnGraph::Scratch(const Layout& layout) {
  scratch_bytes_[last_id_ + 1] =
      std::reduce(layout.extents.begin(), layout.extents.end(), sizeof(float), std::multiplies());
  return Describe(layout, Place::kMemory);
}

CudnnGraph::Node CudnnGraph::Constants(const std::vector<int32_t>& values) {
  absl::StatusOr<DeviceBuffer<int32_t>> copy = Upload(values);
  status_.Update(copy.status());
  return Describe({.extents = {std::ssize(values), 1, 1, 1}, .type = CUDNN_DATA_INT32},
                  Place::kMemory,
                  copy.ok() ? constants_.emplace_back(*std::move(copy)).data() : nullptr);
}

CudnnGraph::Node CudnnGraph::Scalar(float value) {
  return Describe({.extents = {1, 1, 1, 1}}, Place::kByValue, &scalars_.emplace_back(value));
}

absl::Status CudnnGraph::Plan(cudnnBackendHeurMode_t heuristic) {
  Descriptor graph =
      Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
           {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_},
            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_}});
  RETURN_IF_ERROR(status_);
  if (!Choose(graph, heuristic).ok()) Choose(graph, CUDNN_HEUR_MODE_FALLBACK).IgnoreError();
  return plan_ != nullptr ? absl::OkStatus() : Skipped("cuDNN has no engine for it on this GPU");
}

// Takes the first of the heuristic's engines that accepts the graph.
absl::Status CudnnGraph::Choose(Descriptor graph, cudnnBackendHeurMode_t heuristic) {
  ASSIGN_OR_RETURN(Descriptor ranking,
                   TryToMake(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                             {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                              {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, heuristic}}));
  int64_t count = 0;
  const auto ask = [&](std::span<Descriptor> into) {
    return Check(api_.cudnnBackendGetAttribute(ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                               CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(into),
                                               &count, static_cast<void*>(into.data())),
                 "choosing an engine");
  };
  RETURN_IF_ERROR(ask({}));
  std::vector<Descriptor> engines(count);
  for (Descriptor& engine : engines) {
    ASSIGN_OR_RETURN(engine, CreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
  }
  RETURN_IF_ERROR(ask(engines));
  for (Descriptor engine : std::span(engines).first(count)) {
    plan_ = TryToMake(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                      {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_},
                       {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine}})
                .value_or(nullptr);
    if (plan_ != nullptr) return absl::OkStatus();
  }
  return absl::NotFoundError("no engine");
}

absl::Status CudnnGraph::Bind(const std::vector<void*>& arguments, cudaStream_t stream) {
  ReleaseWorkspace();
  const auto allocate = [this](size_t bytes) -> absl::StatusOr<void*> {
    ASSIGN_OR_RETURN(workspace_.emplace_back(), DeviceBuffer<std::byte>::Allocate(bytes + 1));
    return workspace_.back().data();
  };
  for (const auto& [id, position] : positions_) addresses_[id] = arguments[position];
  for (const auto& [id, bytes] : scratch_bytes_) {
    ASSIGN_OR_RETURN(addresses_[id], allocate(bytes));
  }
  int64_t bytes = 0;
  int64_t count = 0;
  RETURN_IF_ERROR(
      Check(api_.cudnnBackendGetAttribute(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                          CUDNN_TYPE_INT64, 1, &count, &bytes),
            "sizing the workspace"));
  ASSIGN_OR_RETURN(void* const workspace, allocate(bytes));
  std::vector<int64_t> ids;
  std::vector<void*> addresses;
  for (const auto& [id, address] : addresses_) {
    ids.push_back(id);
    addresses.push_back(address);
  }
  ASSIGN_OR_RETURN(
      pack_, TryToMake(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                       {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses},
                        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids},
                        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace}}));
  bound_ = arguments;
  return Check(api_.cudnnSetStream(handle_, stream), "starting");
}

absl::Status CudnnGraph::Execute(const std::vector<void*>& arguments, cudaStream_t stream) {
  if (arguments != bound_) {
    RETURN_IF_ERROR(Bind(arguments, stream));
  }
  return Check(api_.cudnnBackendExecute(handle_, plan_, pack_), "running");
}

void CudnnGraph::ReleaseWorkspace() {
  // cuDNN uses the old stream when it is given a new one, so it must not keep one that may be gone.
  api_.cudnnSetStream(handle_, nullptr);
  bound_.clear();
  workspace_.clear();
}

}  // namespace gpugate
