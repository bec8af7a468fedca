#include "kernels/libraries/cudnn_convolution.h"

#include <array>

#include "kernels/cuda/outcomes.h"

namespace gpugate {
namespace {

// What each pass calls its parts.
struct CudnnVocabulary {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t input, filter, output, convolution, alpha, beta;
  std::array<size_t, 3> positions;  // Of the input, the filter and the output among the arguments.
};

// In the order of Convolution::Pass.
constexpr std::array<CudnnVocabulary, 3> kVocabularies = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     {1, 0, 2}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     {2, 0, 1}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     {0, 2, 1}},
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

absl::StatusOr<Convolution> Convolution::Plan(const Options& options) {
  Convolution convolution;
  ASSIGN_OR_RETURN(convolution.graph_, CudnnGraph::Create());
  CudnnGraph& graph = *convolution.graph_;
  const CudnnVocabulary& words = kVocabularies[static_cast<size_t>(options.pass)];
  const auto argument = [&](size_t which, const std::vector<int64_t>& extents) {
    return graph
        .Argument(words.positions[which],
                  {extents, StridesOf(extents, options.channels_last), CUDNN_DATA_BFLOAT16})
        .descriptor;
  };
  const int64_t axes = std::ssize(options.input) - 2;
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> padding(axes, options.padding);
  CudnnGraph::Descriptor shape = graph.Make(
      CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT},
       {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION},
       {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, axes},
       {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, padding},
       {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, padding},
       {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, ones},
       {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, ones}});
  graph.AddOperation(words.operation, {{words.input, argument(0, options.input)},
                                       {words.filter, argument(1, options.filter)},
                                       {words.output, argument(2, OutputExtents(options))},
                                       {words.convolution, shape},
                                       {words.alpha, CUDNN_TYPE_FLOAT, 1.0F},
                                       {words.beta, CUDNN_TYPE_FLOAT, 0.0F}});
  const absl::Status planned = graph.Plan(CUDNN_HEUR_MODE_INSTANT);
  // Every cuDNN that supports the GPU can convolve.
  RETURN_IF_ERROR(IsSkipped(planned) ? absl::InternalError(planned.message()) : planned);
  return convolution;
}

}  // namespace gpugate
