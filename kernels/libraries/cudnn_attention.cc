// cuDNN fuses a graph only if it has just the form that it looks for, down to its types and a
// multiplication by one.

#include "kernels/libraries/cudnn_attention.h"

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/cuda/outcomes.h"

namespace gpugate {
namespace {

class AttentionGraph {
 public:
  AttentionGraph(const AttentionBatch& batch, size_t version, CudnnGraph& graph)
      : batch_(batch),
        graph_(graph),
        query_lengths_(batch.IsRagged() ? graph.Constants(batch.queries) : Node()),
        key_lengths_(batch.IsRagged() ? graph.Constants(batch.keys) : Node()),
        queries_(Tokens(batch.queries, batch.heads, AttentionBatch::kWidth)),
        keys_(Tokens(batch.keys, batch.key_heads, AttentionBatch::kWidth)),
        q_(graph.Argument(0, queries_)),
        k_(graph.Argument(1, Transposed(keys_))),
        scale_(graph.Scalar(1 / std::sqrt(float{AttentionBatch::kWidth}))),
        masked_score_(version < 91000 ? std::numeric_limits<float>::lowest() : -INFINITY) {}

  void AddForward(bool keeps_statistics) {
    const Node scores = MaskFuture(MaskPadding(Scores()));
    const Node largest =
        Reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph_.Intermediate(OnePerQuery()));
    const Node powers = Apply(CUDNN_POINTWISE_EXP, Apply(CUDNN_POINTWISE_SUB, scores, largest));
    const Node total = Reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph_.Intermediate(OnePerQuery()));
    Pointwise({CUDNN_POINTWISE_ADD}, largest, Apply(CUDNN_POINTWISE_LOG, total),
              keeps_statistics ? Statistics() : graph_.Intermediate(OnePerQuery()));
    const Node weights =
        Pointwise({CUDNN_POINTWISE_DIV}, powers, total, Like(powers, CUDNN_DATA_BFLOAT16));
    Multiply(weights, graph_.Argument(2, keys_), graph_.Argument(3, queries_),
             {.m = query_lengths_, .k = key_lengths_});
  }

  void AddBackward() {
    const Node out_gradient = graph_.Argument(5, queries_);
    const Node products = Apply(CUDNN_POINTWISE_MUL, out_gradient, graph_.Argument(3, queries_));
    const Node sums = Reduce(CUDNN_REDUCE_TENSOR_ADD, products, graph_.Intermediate(OnePerQuery()));
    const Node means =
        Pointwise({CUDNN_POINTWISE_MUL}, sums, graph_.Scalar(1), graph_.Scratch(OnePerQuery()));

    const Node scores = MaskPadding(Scores());
    const Node weights =
        Apply(CUDNN_POINTWISE_EXP, MaskFuture(Apply(CUDNN_POINTWISE_SUB, scores, Statistics())));
    SumOverQueries(weights, out_gradient, graph_.Argument(8, keys_));

    Node gradient = Multiply(out_gradient, graph_.Argument(2, Transposed(keys_)), Like(scores),
                             {.m = query_lengths_, .n = key_lengths_});
    gradient = Apply(CUDNN_POINTWISE_SUB, gradient, means);
    gradient = Apply(CUDNN_POINTWISE_MUL, Apply(CUDNN_POINTWISE_MUL, gradient, weights), scale_);
    SumOverQueries(gradient, q_, graph_.Argument(7, keys_));

    Layout keys = keys_;
    keys.type = CUDNN_DATA_FLOAT;
    const Node q_gradient =
        Multiply(gradient, Reshape(k_, keys), graph_.Scratch({queries_.extents}),
                 {.m = query_lengths_, .k = key_lengths_});
    Pointwise({CUDNN_POINTWISE_IDENTITY}, q_gradient, {}, graph_.Argument(6, queries_));
  }

 private:
  using Layout = CudnnGraph::Layout;
  using Node = CudnnGraph::Node;

  struct Function {
    cudnnPointwiseMode_t mode;
    cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT;
    int64_t axis = -1;
    Node condition;
  };

  // Of each sequence, where they differ.
  struct Lengths {
    Node m, n, k;
  };

  // By sequence, head, token and column.
  Layout Tokens(const std::vector<int>& lengths, int heads, int width) {
    const int64_t longest = std::ranges::max(lengths);
    const int token = heads * width;
    Layout layout = {.extents = {std::ssize(lengths), heads, longest, width},
                     .strides = {longest * token, width, token, 1},
                     .type = CUDNN_DATA_BFLOAT16};
    if (!batch_.IsRagged()) return layout;
    std::vector<int32_t> offsets = {0};
    for (const int length : lengths) offsets.push_back(offsets.back() + (length * token));
    layout.offsets = graph_.Constants(offsets).descriptor;
    return layout;
  }

  static Layout Transposed(Layout layout) {
    std::swap(layout.extents[2], layout.extents[3]);
    std::swap(layout.strides[2], layout.strides[3]);
    return layout;
  }

  Layout PerQuery(int64_t columns) const {
    return {{queries_.extents[0], queries_.extents[1], queries_.extents[2], columns}};
  }
  Layout OnePerQuery() const { return PerQuery(1); }

  Node Statistics() {
    Layout layout = batch_.IsRagged() ? Tokens(batch_.queries, batch_.heads, 1) : OnePerQuery();
    layout.type = CUDNN_DATA_FLOAT;
    return graph_.Argument(4, layout);
  }

  Node Like(const Node& node, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return graph_.Intermediate({.extents = node.layout.extents, .type = type});
  }

  Node Pointwise(const Function& function, const Node& x, const Node& y, Node out) {
    CudnnGraph::Descriptor described =
        graph_.Make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
                    {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, function.mode},
                     {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, function.arithmetic},
                     {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64,
                      std::vector<int64_t>(function.axis < 0 ? 0 : 1, function.axis)}});
    graph_.AddOperation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
                        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, described},
                         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x.descriptor},
                         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, y.descriptor},
                         {CUDNN_ATTR_OPERATION_POINTWISE_TDESC, function.condition.descriptor},
                         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out.descriptor}});
    return out;
  }

  Node Apply(cudnnPointwiseMode_t mode, const Node& x, const Node& y = {}) {
    return Pointwise({mode}, x, y, Like(x));
  }

  Node Test(cudnnPointwiseMode_t mode, const Node& x, const Node& y) {
    return Pointwise({mode, CUDNN_DATA_BOOLEAN}, x, y, Like(x, CUDNN_DATA_BOOLEAN));
  }

  Node IndexAlong(int64_t axis, const Node& scores, cudnnDataType_t arithmetic) {
    return Pointwise({CUDNN_POINTWISE_GEN_INDEX, arithmetic, axis}, scores, {},
                     Like(scores, CUDNN_DATA_INT32));
  }

  Node KeepWhere(const Node& condition, const Node& scores) {
    return Pointwise({.mode = CUDNN_POINTWISE_BINARY_SELECT, .condition = condition}, scores,
                     graph_.Scalar(masked_score_), Like(scores));
  }

  Node Reduce(cudnnReduceTensorOp_t how, const Node& x, Node out) {
    CudnnGraph::Descriptor described =
        graph_.Make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                    {{CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how},
                     {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT}});
    graph_.AddOperation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                        {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, described},
                         {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor},
                         {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out.descriptor}});
    return out;
  }

  Node Reshape(const Node& x, const Layout& layout) {
    Node out = graph_.Intermediate(layout);
    graph_.AddOperation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                        {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor},
                         {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, out.descriptor}});
    return out;
  }

  Node Multiply(const Node& a, const Node& b, Node out, const Lengths& lengths) {
    CudnnGraph::Descriptor described =
        graph_.Make(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                    {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT}});
    graph_.AddOperation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                        {{CUDNN_ATTR_OPERATION_MATMUL_DESC, described},
                         {CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor},
                         {CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor},
                         {CUDNN_ATTR_OPERATION_MATMUL_CDESC, out.descriptor},
                         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths.m.descriptor},
                         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, lengths.n.descriptor},
                         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, lengths.k.descriptor}});
    return out;
  }

  Node Scores() {
    const Node products = Multiply(q_, k_, graph_.Intermediate(PerQuery(keys_.extents[2])),
                                   {.m = query_lengths_, .n = key_lengths_});
    return Apply(CUDNN_POINTWISE_MUL, products, scale_);
  }

  Node MaskPadding(const Node& scores) {
    if (!batch_.IsRagged()) return scores;
    const Node query = IndexAlong(2, scores, CUDNN_DATA_INT32);
    const Node key = IndexAlong(3, scores, CUDNN_DATA_INT32);
    const Node has_query = Test(CUDNN_POINTWISE_CMP_LT, query, query_lengths_);
    const Node has_key = Test(CUDNN_POINTWISE_CMP_LT, key, key_lengths_);
    return KeepWhere(Test(CUDNN_POINTWISE_LOGICAL_AND, has_query, has_key), scores);
  }

  Node MaskFuture(const Node& scores) {
    if (!batch_.is_causal) return scores;
    const Node query = IndexAlong(2, scores, CUDNN_DATA_FLOAT);
    const Node key = IndexAlong(3, scores, CUDNN_DATA_FLOAT);
    return KeepWhere(Test(CUDNN_POINTWISE_CMP_GE, query, key), scores);
  }

  // out = weightsᵀ x, added up over the heads that share their keys.
  void SumOverQueries(const Node& weights, const Node& x, const Node& out) {
    Layout transposed = Transposed(weights.layout);
    transposed.type = CUDNN_DATA_BFLOAT16;
    Layout by_head = {.extents = keys_.extents, .type = CUDNN_DATA_BFLOAT16};
    by_head.extents[1] = batch_.heads;
    const bool shares_keys = batch_.heads > batch_.key_heads;
    const Node sums =
        Multiply(Reshape(weights, transposed), x, shares_keys ? graph_.Intermediate(by_head) : out,
                 {.m = key_lengths_, .k = query_lengths_});
    if (shares_keys) Reduce(CUDNN_REDUCE_TENSOR_ADD, sums, out);
  }

  const AttentionBatch& batch_;
  CudnnGraph& graph_;
  const Node query_lengths_;
  const Node key_lengths_;
  const Layout queries_;
  const Layout keys_;
  const Node q_;
  const Node k_;
  const Node scale_;
  const float masked_score_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudnnGraph>> PlanAttention(const AttentionBatch& batch,
                                                          AttentionPass pass) {
  ASSIGN_OR_RETURN(const size_t version, CudnnVersion());
  // Earlier ones need the help of the front end, for faults of their own.
  if (version < 90600) return Skipped("this needs cuDNN 9.6");
  if (version < 91000 && batch.IsRagged()) return Skipped("this needs cuDNN 9.10");
  ASSIGN_OR_RETURN(std::unique_ptr<CudnnGraph> graph, CudnnGraph::Create());
  AttentionGraph attention(batch, version, *graph);
  if (pass == AttentionPass::kBackward) {
    attention.AddBackward();
  } else {
    attention.AddForward(/*keeps_statistics=*/pass == AttentionPass::kForward);
  }
  RETURN_IF_ERROR(graph->Plan(CUDNN_HEUR_MODE_A));
  return graph;
}

}  // namespace gpugate
