#include "kernels/libraries/cudnn.h"

#include <cudnn.h>

#include <array>
#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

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

// What each pass calls its parts.
struct CudnnVocabulary {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t input, filter, output, convolution, alpha, beta;
  std::array<int64_t, 3> ids;  // Of a, b and c.
};

absl::StatusOr<const CudnnApi*> LoadCudnn() {
  return LoadOnce<CudnnApi>({"libcudnn.so.9", "libcudnn.so.8"});
}

using Descriptor = cudnnBackendDescriptor_t;

// Points at its values, so it must not outlive the expression that makes it.
struct Attribute {
  template <typename T>
  Attribute(cudnnBackendAttributeName_t which, cudnnBackendAttributeType_t of, const T& value)
      : name(which), type(of), values(static_cast<const void*>(&value)) {}
  template <typename T>
  Attribute(cudnnBackendAttributeName_t which, cudnnBackendAttributeType_t of,
            const std::vector<T>& list)
      : name(which),
        type(of),
        count(std::ssize(list)),
        values(static_cast<const void*>(list.data())) {}

  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  int64_t count = 1;
  const void* values;
};

constexpr int64_t kInput = 'x';
constexpr int64_t kFilter = 'w';
constexpr int64_t kOutput = 'y';

// In the order of Convolution::Pass.
constexpr std::array<CudnnVocabulary, 3> kVocabularies = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     {kFilter, kInput, kOutput}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     {kFilter, kOutput, kInput}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     {kInput, kOutput, kFilter}},
}};

std::vector<int64_t> StridesOf(const std::vector<int64_t>& extents, bool channels_last) {
  std::vector<int64_t> strides(extents.size(), 1);
  int64_t stride = channels_last ? extents[1] : 1;
  for (size_t axis = extents.size() - 1; axis > 0; --axis) {
    if (axis == 1 && channels_last) continue;
    strides[axis] = stride;
    stride *= extents[axis];
  }
  strides[0] = stride;
  return strides;
}

std::vector<int64_t> OutputExtents(const Convolution::Options& options) {
  std::vector<int64_t> output = options.input;
  output[1] = options.filter[0];
  for (size_t axis = 2; axis < output.size(); ++axis) {
    output[axis] += (2 * options.padding) - options.filter[axis] + 1;
  }
  return output;
}

}  // namespace

// Owns the handle and every descriptor.
class Convolution::Graph {
 public:
  Graph(const CudnnApi& api, Pass pass)
      : api_(api), vocabulary_(kVocabularies[static_cast<size_t>(pass)]) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() {
    for (Descriptor descriptor : descriptors_) api_.cudnnBackendDestroyDescriptor(descriptor);
    if (handle_ != nullptr) api_.cudnnDestroy(handle_);
  }

  absl::Status Build(const Options& options) {
    RETURN_IF_ERROR(Check(api_.cudnnCreate(&handle_), "starting"));
    ASSIGN_OR_RETURN(Descriptor operation, DescribeOperation(options));
    ASSIGN_OR_RETURN(
        Descriptor graph,
        Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
             {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operation},
              {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_}}));
    if (!Choose(graph, CUDNN_HEUR_MODE_INSTANT).ok()) {
      RETURN_IF_ERROR(Choose(graph, CUDNN_HEUR_MODE_FALLBACK));
    }
    int64_t bytes = 0;
    int64_t count = 0;
    RETURN_IF_ERROR(
        Check(api_.cudnnBackendGetAttribute(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                            CUDNN_TYPE_INT64, 1, &count, &bytes),
              "sizing the workspace"));
    ASSIGN_OR_RETURN(workspace_, DeviceBuffer<std::byte>::Allocate(bytes + 1));
    return absl::OkStatus();
  }

  absl::Status Execute(const std::vector<void*>& tensors, cudaStream_t stream) {
    if (tensors != bound_) {
      const std::vector ids(vocabulary_.ids.begin(), vocabulary_.ids.end());
      ASSIGN_OR_RETURN(
          pack_,
          Make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
               {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, tensors},
                {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids},
                {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace_.data()}}));
      RETURN_IF_ERROR(Check(api_.cudnnSetStream(handle_, stream), "starting"));
      bound_ = tensors;
    }
    return Check(api_.cudnnBackendExecute(handle_, plan_, pack_), "convolving");
  }

 private:
  absl::Status Check(cudnnStatus_t status, std::string_view doing) const {
    if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("cuDNN failed with ", api_.cudnnGetErrorString(status), " while ", doing));
  }

  absl::StatusOr<Descriptor> Create(cudnnBackendDescriptorType_t type) {
    Descriptor descriptor = nullptr;
    RETURN_IF_ERROR(Check(api_.cudnnBackendCreateDescriptor(type, &descriptor), "planning"));
    return descriptors_.emplace_back(descriptor);
  }

  absl::StatusOr<Descriptor> Make(cudnnBackendDescriptorType_t type,
                                  std::initializer_list<Attribute> attributes) {
    ASSIGN_OR_RETURN(Descriptor descriptor, Create(type));
    for (const auto& [name, of, count, values] : attributes) {
      RETURN_IF_ERROR(Check(api_.cudnnBackendSetAttribute(descriptor, name, of, count, values),
                            absl::StrCat("setting attribute ", static_cast<int>(name))));
    }
    RETURN_IF_ERROR(Check(api_.cudnnBackendFinalize(descriptor),
                          absl::StrCat("finishing descriptor ", static_cast<int>(type))));
    return descriptor;
  }

  absl::StatusOr<Descriptor> DescribeTensor(int64_t id, const std::vector<int64_t>& extents,
                                            bool channels_last) {
    return Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_BFLOAT16},
                 {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, extents},
                 {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, StridesOf(extents, channels_last)},
                 {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id},
                 {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{32}}});
  }

  absl::StatusOr<Descriptor> DescribeOperation(const Options& options) {
    const bool last = options.channels_last;
    ASSIGN_OR_RETURN(Descriptor input, DescribeTensor(kInput, options.input, last));
    ASSIGN_OR_RETURN(Descriptor filter, DescribeTensor(kFilter, options.filter, last));
    ASSIGN_OR_RETURN(Descriptor output, DescribeTensor(kOutput, OutputExtents(options), last));
    const int64_t axes = std::ssize(options.input) - 2;
    const std::vector<int64_t> ones(axes, 1);
    const std::vector<int64_t> padding(axes, options.padding);
    ASSIGN_OR_RETURN(
        Descriptor convolution,
        Make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
             {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT},
              {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION},
              {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, axes},
              {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, padding},
              {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, padding},
              {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, ones},
              {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, ones}}));
    return Make(vocabulary_.operation,
                {{vocabulary_.input, CUDNN_TYPE_BACKEND_DESCRIPTOR, input},
                 {vocabulary_.filter, CUDNN_TYPE_BACKEND_DESCRIPTOR, filter},
                 {vocabulary_.output, CUDNN_TYPE_BACKEND_DESCRIPTOR, output},
                 {vocabulary_.convolution, CUDNN_TYPE_BACKEND_DESCRIPTOR, convolution},
                 {vocabulary_.alpha, CUDNN_TYPE_FLOAT, 1.0F},
                 {vocabulary_.beta, CUDNN_TYPE_FLOAT, 0.0F}});
  }

  // Takes the first of the heuristic's engines that accepts the graph.
  absl::Status Choose(Descriptor graph, cudnnBackendHeurMode_t mode) {
    ASSIGN_OR_RETURN(
        Descriptor heuristic,
        Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
             {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, graph},
              {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode}}));
    int64_t count = 0;
    const auto ask = [&](std::span<Descriptor> into) {
      return Check(api_.cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(into),
                                                 &count, static_cast<void*>(into.data())),
                   "choosing an engine");
    };
    RETURN_IF_ERROR(ask({}));
    std::vector<Descriptor> engines(count);
    for (Descriptor& engine : engines) {
      ASSIGN_OR_RETURN(engine, Create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    }
    RETURN_IF_ERROR(ask(engines));
    for (Descriptor engine : std::span(engines).first(count)) {
      plan_ =
          Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
               {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_},
                {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, engine}})
              .value_or(nullptr);
      if (plan_ != nullptr) return absl::OkStatus();
    }
    return absl::InternalError("cuDNN has no engine for this convolution on this GPU");
  }

  const CudnnApi& api_;
  const CudnnVocabulary& vocabulary_;
  cudnnHandle_t handle_ = nullptr;
  std::vector<Descriptor> descriptors_;
  Descriptor plan_ = nullptr;
  Descriptor pack_ = nullptr;
  std::vector<void*> bound_;
  DeviceBuffer<std::byte> workspace_;
};

absl::StatusOr<size_t> CudnnVersion() {
  ASSIGN_OR_RETURN(const CudnnApi* api, LoadCudnn());
  return api->cudnnGetVersion();
}

absl::StatusOr<Convolution> Convolution::Plan(const Options& options) {
  ASSIGN_OR_RETURN(const CudnnApi* api, LoadCudnn());
  Convolution convolution;
  convolution.graph_ = std::make_shared<Graph>(*api, options.pass);
  RETURN_IF_ERROR(convolution.graph_->Build(options));
  return convolution;
}

absl::Status Convolution::Enqueue(void* a, void* b, void* c, cudaStream_t stream) {
  return graph_->Execute({a, b, c}, stream);
}

}  // namespace gpugate
