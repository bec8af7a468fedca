// cuDNN's fused attention.

#include <future>
#include <map>

#include "absl/strings/str_cat.h"
#include "kernels/attention/attention_problem.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/cudnn_attention.h"

namespace gpugate {
namespace {

struct AttentionCase {
  std::string name;
  std::string description;
  AttentionBatch batch;
  AttentionPass pass = AttentionPass::kForward;
  bool has_negative_logits = false;
};

AttentionBatch Alike(size_t sequences, int queries, int keys, int key_heads, bool is_causal) {
  return {std::vector(sequences, queries), std::vector(sequences, keys), 32, key_heads, is_causal};
}

std::vector<AttentionCase> AttentionCases() {
  const AttentionBatch dense = Alike(2, 4096, 4096, 32, /*is_causal=*/false);
  const AttentionBatch causal = Alike(8, 2048, 2048, 8, /*is_causal=*/true);
  const std::vector lengths = {2048, 1985, 1217, 704, 1536, 63, 1090, 320};
  const AttentionBatch ragged = {lengths, lengths, 32, 8, /*is_causal=*/true};
  const AttentionBatch tail = Alike(2, 2112, 2112, 32, /*is_causal=*/false);
  using enum AttentionPass;
  return {
      {"dense/forward", "2 sequences of 4096, with 32 heads of 128", dense},
      {"dense/backward", "its gradients", dense, kBackward},
      {"causal/forward", "8 causal sequences of 2048, with 4 heads to each head of keys", causal},
      {"causal/backward", "its gradients", causal, kBackward},
      {"ragged/forward", "the same, packed, with lengths from 63 to 2048", ragged},
      {"ragged/backward", "its gradients", ragged, kBackward},
      {"negative_logits/forward", "the dense batch, with logits near -120", dense, kForward, true},
      {"negative_logits/backward", "its gradients", dense, kBackward, true},
      {"negative_logits/tail", "those gradients, where the keys end half way through a tile", tail,
       kBackward, true},
      {"decode", "one query for each of 32 sequences of 4096; bytes of keys and values",
       Alike(32, 1, 4096, 8, /*is_causal=*/false), kInference},
  };
}

using AttentionPlan = absl::StatusOr<std::unique_ptr<CudnnGraph>>;
using AttentionPlans =
    std::map<std::pair<AttentionBatch, AttentionPass>, std::shared_future<AttentionPlan>>;

AttentionPlans PlanEveryCase(int gpu) {
  AttentionPlans plans;
  const auto start = [&](const AttentionBatch& batch, AttentionPass pass) {
    if (plans.contains({batch, pass})) return;
    plans[{batch, pass}] = std::async(std::launch::async, [=]() -> AttentionPlan {
      RETURN_IF_CUDA_ERROR(cudaSetDevice(gpu));
      return PlanAttention(batch, pass);
    });
  };
  for (const AttentionCase& each : AttentionCases()) {
    start(each.batch, each.pass);
    if (each.pass == AttentionPass::kBackward) start(each.batch, AttentionPass::kForward);
  }
  for (const auto& [key, plan] : plans) plan.wait();
  return plans;
}

// cuDNN compiles a kernel for each graph. They are all planned at once, when the first is wanted.
const AttentionPlans& PlansOn(const Device& device) {
  static const auto& plans = *new AttentionPlans(PlanEveryCase(device.ordinal()));
  return plans;
}

absl::StatusOr<CudnnGraph*> PlanOf(const Device& device, const AttentionBatch& batch,
                                   AttentionPass pass) {
  const AttentionPlan& plan = PlansOn(device).at({batch, pass}).get();
  RETURN_IF_ERROR(plan.status());
  return plan->get();
}

void PlanAhead(Harness& harness) {
  if (const absl::StatusOr<Device*> device = harness.GetDevice(); device.ok())
    harness.InBackground([device = *device] { PlansOn(*device); });
}

absl::StatusOr<Samples> Attend(Harness& harness, const AttentionCase& which) {
  RETURN_IF_ERROR(harness.Require(which.batch.IsRagged() ? 90 : 80));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  const bool is_backward = which.pass == AttentionPass::kBackward;
  ASSIGN_OR_RETURN(CudnnGraph * graph, PlanOf(*device, which.batch, which.pass));
  ASSIGN_OR_RETURN(
      AttentionProblem problem,
      AttentionProblem::Create(harness, {.batch = which.batch,
                                         .with_gradients = is_backward,
                                         .has_negative_logits = which.has_negative_logits}));
  const std::vector<void*> arguments = problem.Arguments();
  if (is_backward) {
    ASSIGN_OR_RETURN(CudnnGraph * forward, PlanOf(*device, which.batch, AttentionPass::kForward));
    const absl::Status status = forward->Execute(arguments, device->stream());
    RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(device->stream()));
    forward->ReleaseWorkspace();
    RETURN_IF_ERROR(status);
  }
  double work = (is_backward ? 2.5 : 1) * which.batch.Operations();
  if (which.pass == AttentionPass::kInference)
    work = 4 * static_cast<double>(which.batch.KeyElements());
  absl::StatusOr<Samples> samples = harness.Measure(problem.WithChecks({
      .warm_ups = 1,
      .samples = is_backward ? 5 : 10,
      .queue_ahead = true,
      .is_hot = true,
      .work = work,
      .call = [&] { return graph->Execute(arguments, device->stream()); },
  }));
  graph->ReleaseWorkspace();
  if (IsWrongResult(samples.status()) && which.name.ends_with("/tail") &&
      CudnnVersion().value_or(0) < 92600) {
    return WrongResult(absl::StrCat(samples.status().message(),
                                    "; this is a known fault of cuDNN before 9.26, so upgrade it"));
  }
  return samples;
}

}  // namespace

std::vector<Benchmark> AttentionBenchmarks() {
  std::vector<Benchmark> benchmarks;
  for (const AttentionCase& which : AttentionCases()) {
    const bool decodes = which.pass == AttentionPass::kInference;
    benchmarks.push_back({.name = "attention/" + which.name,
                          .description = "cuDNN in bf16: " + which.description,
                          .unit = decodes ? "B/s" : "FLOP/s",
                          .noise = decodes ? kSteppingRate : kGpuBoundRate,
                          .component = "cudnn",
                          .ceiling = decodes ? Ceiling::kMemory : Ceiling::kTensor16,
                          .preload = PlanAhead,
                          .run = [=](Harness& harness) { return Attend(harness, which); }});
  }
  return benchmarks;
}

}  // namespace gpugate
