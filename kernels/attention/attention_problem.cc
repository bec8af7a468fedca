#include "kernels/attention/attention_problem.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "absl/strings/str_format.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr size_t kHeadWidth = AttentionBatch::kWidth;
// A prime, so that each meets every place in a tile.
constexpr int kDistinctQueries = 127;

// Keys of -1 and 1. Eight times one of them scores 90 with itself, and never half that with
// another.
RandomArray ExactKeys(uint64_t seed) { return {.seed = seed, .density = 1}; }
// None is zero, and so what the other keys add is lost in rounding.
RandomArray ExactValues(uint64_t seed) {
  return {.seed = seed + 1, .bits = 7, .offset = 1.0F / 128};
}

}  // namespace

absl::StatusOr<AttentionProblem> AttentionProblem::Create(Harness& harness,
                                                          const Options& options) {
  const AttentionBatch& batch = options.batch;
  const size_t copies = options.with_gradients ? 2 : 1;
  const size_t elements =
      ((2 + copies) * batch.QueryElements()) + (2 * copies * batch.KeyElements());
  // The reference, and a library's workspace, take less than this between them.
  constexpr size_t kOtherBytes = kGiB + (kGiB / 2);
  ASSIGN_OR_RETURN(const size_t divisor, harness.DivisorToFit((2 * elements) + kOtherBytes));
  if (divisor > 1) return Skipped("this GPU's memory is too small for it");
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  AttentionProblem problem;
  problem.options_ = options;
  problem.fresh_seed_ = harness.seed();
  problem.stream_ = device->stream();
  ASSIGN_OR_RETURN(problem.memory_, Tensor::Allocate(options.type, elements));
  ASSIGN_OR_RETURN(problem.statistics_,
                   Tensor::Allocate(ElementType::kFp32, batch.QueryElements() / kHeadWidth));
  for (size_t sequence = 0; sequence < batch.keys.size(); ++sequence) {
    for (const Role role : {kQ, kK, kV, kOutGradient}) {
      if (role == kOutGradient && !options.with_gradients) continue;
      RETURN_IF_CUDA_ERROR(
          LaunchRepeat(problem.InputValues(role), problem.ViewOf(role, sequence), problem.stream_));
    }
  }
  return problem;
}

bool AttentionProblem::IsOfKeys(Role role) {
  return role == kK || role == kV || role >= kKGradient;
}

TensorView AttentionProblem::TensorOf(Role role) const {
  TensorView view = {.data = memory_.data(), .type = options_.type};
  for (int each = 0; each <= role; ++each) {
    view.data += view.count * SizeOf(view.type);
    view.count = IsOfKeys(static_cast<Role>(each)) ? options_.batch.KeyElements()
                                                   : options_.batch.QueryElements();
  }
  return view;
}

SequenceView AttentionProblem::ViewOf(Role role, size_t sequence) const {
  const AttentionBatch& batch = options_.batch;
  const std::span lengths(IsOfKeys(role) ? batch.keys : batch.queries);
  const unsigned heads = IsOfKeys(role) ? batch.key_heads : batch.heads;
  const bool repeats = !IsOfKeys(role) && !batch.is_causal && !options_.with_gradients;
  return {.tensor = TensorOf(role),
          .first = std::reduce(lengths.begin(), lengths.first(sequence).end(), size_t{0}) * heads *
                   kHeadWidth,
          .tokens = static_cast<unsigned>(lengths[sequence]),
          .heads = heads,
          .first_head = static_cast<unsigned>(sequence) * heads,
          .distinct_heads = Matrices::kCount * heads / batch.key_heads,
          .distinct_tokens = static_cast<unsigned>(
              repeats ? std::min(lengths[sequence], kDistinctQueries) : lengths[sequence])};
}

// The queries of the heads that share their keys are the rows of one matrix.
Matrices AttentionProblem::DistinctOf(Role role, size_t sequence) const {
  const SequenceView view = ViewOf(role, sequence);
  return {.rows = view.distinct_heads / Matrices::kCount * view.distinct_tokens,
          .columns = kHeadWidth};
}

RandomArray AttentionProblem::InputValues(Role role) const {
  RandomArray values = ValuesFor(options_.type, kFixedSeed + role);
  if (options_.has_negative_logits && role <= kK)
    return {.seed = values.seed, .bits = 6, .offset = role == kQ ? 3.25F : -3.25F};
  if (role == kQ) values.scale = 8;  // So that a few keys stand out, as in a trained model.
  return values;
}

KeyChoice AttentionProblem::ChoiceIn(size_t sequence) const {
  return {ViewOf(kQ, sequence), ViewOf(kK, sequence), options_.batch.is_causal, fresh_seed_ + 2};
}

std::vector<AttentionProblem::Role> AttentionProblem::Results() const {
  if (options_.with_gradients) return {kQGradient, kKGradient, kVGradient};
  return {kOut};
}

std::vector<void*> AttentionProblem::Arguments() const {
  std::vector<void*> arguments;
  for (const Role role : {kQ, kK, kV, kOut}) arguments.push_back(TensorOf(role).data);
  arguments.push_back(statistics_.data());
  if (!options_.with_gradients) return arguments;
  for (const Role role : {kOutGradient, kQGradient, kKGradient, kVGradient})
    arguments.push_back(TensorOf(role).data);
  return arguments;
}

TimedOperation AttentionProblem::WithChecks(TimedOperation operation) {
  operation.output = {
      .bytes = memory_.bytes().subspan(TensorOf(Results().front()).data - memory_.data()),
      .element = options_.type};
  operation.verify = [this] { return is_exact_ ? VerifyExact() : Verify(); };
  operation.error = [this] { return error_; };
  if (!options_.with_gradients) operation.make_exact = [this] { return MakeExact(); };
  return operation;
}

absl::Status AttentionProblem::WorkOut(size_t sequence,
                                       std::array<Tensor, kRoles>& distinct) const {
  std::array<Matrices, kRoles> of;
  for (int each = 0; each < kRoles; ++each) {
    const auto role = static_cast<Role>(each);
    of[role] = DistinctOf(role, sequence);
    const size_t count = size_t{Matrices::kCount} * of[role].rows * kHeadWidth;
    if (distinct[role].view().count < count) {
      ASSIGN_OR_RETURN(distinct[role], Tensor::Allocate(ElementType::kFp64, count));
    }
    of[role].data = reinterpret_cast<double*>(distinct[role].data());
    if (role < kFirstResult) {
      RETURN_IF_CUDA_ERROR(LaunchFill(distinct[role].view(), InputValues(role), stream_));
    }
  }
  const size_t scores = size_t{Matrices::kCount} * of[kQ].rows * of[kK].rows;
  ASSIGN_OR_RETURN(const auto scratch,
                   DeviceBuffer<double>::Allocate(options_.with_gradients ? 2 * scores : scores));
  const Matrices weights = {scratch.data(), of[kQ].rows, of[kK].rows};
  const double scale = 1 / std::sqrt(kHeadWidth);
  RETURN_IF_CUDA_ERROR(LaunchMultiply(scale, of[kQ], of[kK].Transposed(), weights, stream_));
  RETURN_IF_CUDA_ERROR(LaunchRowSoftmax(
      weights, options_.batch.is_causal ? options_.batch.queries[sequence] : 0, stream_));
  if (options_.with_gradients) {
    const Matrices gradient = {scratch.data() + scores, weights.rows, weights.columns};
    RETURN_IF_CUDA_ERROR(
        LaunchMultiply(1, weights.Transposed(), of[kOutGradient], of[kVGradient], stream_));
    RETURN_IF_CUDA_ERROR(
        LaunchMultiply(1, of[kOutGradient], of[kV].Transposed(), gradient, stream_));
    RETURN_IF_CUDA_ERROR(LaunchSoftmaxGradient(weights, gradient, stream_));
    RETURN_IF_CUDA_ERROR(LaunchMultiply(scale, gradient, of[kK], of[kQGradient], stream_));
    RETURN_IF_CUDA_ERROR(
        LaunchMultiply(scale, gradient.Transposed(), of[kQ], of[kKGradient], stream_));
  } else {
    RETURN_IF_CUDA_ERROR(LaunchMultiply(1, weights, of[kV], of[kOut], stream_));
  }
  return CudaStatus(cudaStreamSynchronize(stream_), "working out the reference");
}

absl::Status AttentionProblem::Verify() {
  constexpr std::array<const char*, kRoles - kFirstResult> kNames = {
      "the output", "the queries' gradient", "the keys' gradient", "the values' gradient"};
  const AttentionBatch& batch = options_.batch;
  ASSIGN_OR_RETURN(const auto sums, DeviceBuffer<Deviation>::Zeros(kRoles, stream_));
  std::array<Tensor, kRoles> distinct;
  for (size_t sequence = 0; sequence < batch.keys.size(); ++sequence) {
    if (sequence == 0 || batch.IsRagged()) {
      RETURN_IF_ERROR(WorkOut(sequence, distinct));
    }
    for (const Role role : Results()) {
      RETURN_IF_CUDA_ERROR(LaunchAddDeviation(
          ViewOf(role, sequence), reinterpret_cast<const double*>(distinct[role].data()),
          sums.data() + role, stream_));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<Deviation> deviations, Download(sums.span(), stream_));
  // As a share of the tensor's size, and for one element, of its largest one. With negative logits,
  // the gradients are small differences of large terms.
  double allowed = options_.type == ElementType::kFp16 ? 0.003 : 0.025;
  if (options_.has_negative_logits && options_.with_gradients) allowed *= 4;
  error_ = 0;
  for (const Role role : Results()) {
    const auto& [errors, sizes, worst, largest] = deviations[role];
    const auto worst_error = std::bit_cast<float>(static_cast<uint32_t>(worst >> 32U));
    const double error = std::sqrt(errors / sizes);
    error_ = std::max(error_, error);
    if (error <= allowed && worst_error <= allowed * std::bit_cast<float>(largest)) continue;
    return WrongResult(absl::StrFormat(
        "element %d of %s is off by %.3g, and its error in all is %.2g of its size",
        static_cast<uint32_t>(worst), kNames[role - kFirstResult], worst_error, error));
  }
  return absl::OkStatus();
}

// Each query gives all of its weight to one key, so its output is that key's value.
absl::Status AttentionProblem::MakeExact() {
  is_exact_ = true;
  RETURN_IF_CUDA_ERROR(LaunchFill(TensorOf(kK), ExactKeys(fresh_seed_), stream_));
  RETURN_IF_CUDA_ERROR(LaunchFill(TensorOf(kV), ExactValues(fresh_seed_), stream_));
  for (size_t sequence = 0; sequence < options_.batch.keys.size(); ++sequence) {
    RETURN_IF_CUDA_ERROR(LaunchAimQueries(ChoiceIn(sequence), ExactKeys(fresh_seed_), stream_));
  }
  return absl::OkStatus();
}

absl::Status AttentionProblem::VerifyExact() const {
  return VerifyWithKernel("element", stream_, [this](Mismatches* found) {
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; i < options_.batch.keys.size() && error == cudaSuccess; ++i)
      error = LaunchCheckChosenValues(ChoiceIn(i), ExactValues(fresh_seed_), TensorOf(kOut), found,
                                      stream_);
    return error;
  });
}

}  // namespace gpugate
