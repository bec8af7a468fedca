#include "gate/fingerprints.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "common/base/phrases.h"
#include "common/model/results.h"
#include "gate/answers.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

using Steadiness = FingerprintsSeen::State;

// One GPU's fingerprints of one benchmark.
struct Fingerprinted {
  const Place* place = nullptr;
  const FingerprintsSeen* now = nullptr;
  const FingerprintsSeen* before = nullptr;  // May be null.
  int stack = 0;                             // The same for GPUs on the same versions and settings.
};

// Judges one benchmark on the GPUs of one model.
class FingerprintJudge {
 public:
  FingerprintJudge(const std::string& stack, const std::string& model, const std::string& benchmark,
                   const Policy& policy, v1::Verdict& verdict)
      : stack_(stack),
        model_(model),
        benchmark_(benchmark),
        allowed_(AllowedError(policy, benchmark, model)),
        verdict_(verdict) {}

  // Returns whether a result has changed that was the same in every trial of the baseline.
  bool CompareWithBaseline(const std::vector<Fingerprinted>& gpus) const {
    std::map<std::pair<v1::Answer::Finding, bool>, v1::Answer> answers;
    for (const Fingerprinted& gpu : gpus) {
      if (gpu.before == nullptr) continue;
      const v1::Answer::Finding finding = FindingOf(gpu);
      v1::Answer& answer = answers[{finding, gpu.before->state == Steadiness::kSteady}];
      if (answer.places() == 0) answer = AnswerFor(finding, gpu);
      answer.set_places(answer.places() + 1);
      if (finding == v1::Answer::FINDING_DIFFERENT)
        Fail("less_accurate", gpu, AnswerFor(finding, gpu).message());
    }
    for (const auto& [kind, answer] : answers) *verdict_.add_answers() = answer;
    return answers.contains({v1::Answer::FINDING_CHANGED, true});
  }

  void CompareWithPeers(const std::vector<Fingerprinted>& gpus) const {
    std::map<int, size_t> on_stack;
    std::map<std::pair<int, uint64_t>, size_t> agreeing;
    for (const Fingerprinted& gpu : gpus) {
      ++on_stack[gpu.stack];
      if (gpu.now->state == Steadiness::kSteady) ++agreeing[{gpu.stack, gpu.now->digest}];
    }
    for (const auto& [usual, count] : agreeing) {
      if (2 * count <= on_stack[usual.first]) continue;
      for (const Fingerprinted& gpu : gpus) {
        const bool varies = gpu.now->state == Steadiness::kVarying;
        if (gpu.stack != usual.first || (!varies && gpu.now->digest == usual.second) ||
            IsAllowed(gpu))
          continue;
        Fail("odd_output", gpu,
             absl::StrFormat("%d others of its kind, on the same stack, agree on every bit of the "
                             "result, and its own %s",
                             count, varies ? "varies between trials" : "differs"));
      }
    }
  }

 private:
  bool IsAllowed(const Fingerprinted& gpu) const {
    return allowed_ > 0 && gpu.now->error <= allowed_;
  }

  v1::Answer::Finding FindingOf(const Fingerprinted& gpu) const {
    // Below this, the error is as much the reference's own.
    constexpr float kLeastError = 1e-14F;
    if (gpu.before->state == Steadiness::kSteady && gpu.now->state == Steadiness::kSteady &&
        gpu.before->digest == gpu.now->digest)
      return v1::Answer::FINDING_IDENTICAL;
    const bool has_doubled = gpu.now->error > 2 * std::max(gpu.before->error, kLeastError);
    return has_doubled && !IsAllowed(gpu) ? v1::Answer::FINDING_DIFFERENT
                                          : v1::Answer::FINDING_CHANGED;
  }

  v1::Answer AnswerFor(v1::Answer::Finding finding, const Fingerprinted& gpu) const {
    v1::Answer answer;
    answer.set_benchmark(benchmark_);
    *answer.mutable_subject() = SubjectOf(stack_, model_, Place());
    answer.set_finding(finding);
    if (finding == v1::Answer::FINDING_IDENTICAL) return answer;
    const char* how = gpu.now->state == Steadiness::kVarying ? "it now varies between trials"
                                                             : "its rounding has changed";
    if (gpu.before->state == Steadiness::kVarying)
      how = "it varies between the baseline's own trials";
    if (finding == v1::Answer::FINDING_DIFFERENT) how = "its error has more than doubled";
    answer.set_message(absl::StrFormat("%s; against fp64, it was off by %.2g and is off by %.2g",
                                       how, gpu.before->error, gpu.now->error));
    return answer;
  }

  void Fail(std::string_view kind, const Fingerprinted& gpu, const std::string& message) const {
    *verdict_.add_failures() =
        MakeRemark(kind, SubjectOf(stack_, model_, *gpu.place), benchmark_, message);
  }

  const std::string& stack_;
  const std::string& model_;
  const std::string& benchmark_;
  const double allowed_;
  v1::Verdict& verdict_;
};

// By model and benchmark.
using FingerprintedGpus = std::map<std::string, std::map<std::string, std::vector<Fingerprinted>>>;

// Adds to `one_sided` the benchmarks that have a fingerprint on one side and none on the other.
FingerprintedGpus FindFingerprints(const Sides& sides, std::set<std::string>& one_sided) {
  const BaselineIndex index(sides);
  std::map<std::string, int> stacks;
  FingerprintedGpus found;
  for (const auto& [place, results] : sides.candidate.places()) {
    if (place.gpus.size() != 1) continue;
    const Side::PlaceResults* own = index.Own(place);
    const Side::NodeState& node = sides.candidate.nodes().at(place.node);
    // MIG instances of one model differ in their multiprocessors, and so in their kernels.
    const v1::Gpu* gpu = node.FindGpu(place.gpus.front());
    const std::string kind = absl::StrFormat(
        "%d %s", gpu != nullptr ? gpu->memory_bytes() >> 30U : 0, Fingerprint(node.stack));
    const int stack = stacks.try_emplace(kind, stacks.size()).first->second;
    auto& of_model = found[results.model];
    for (const auto& [name, series] : results.series) {
      const Series* before = own != nullptr ? own->Find(name) : nullptr;
      const bool has_now = series.fingerprints.state != Steadiness::kNone;
      const bool had_before = before != nullptr && before->fingerprints.state != Steadiness::kNone;
      if (has_now != had_before && WereBothMeasured(before, series)) one_sided.insert(name);
      if (!has_now) continue;
      const bool is_comparable = had_before && SameRevision(*before->benchmark, *series.benchmark);
      of_model[name].push_back(
          {&place, &series.fingerprints, is_comparable ? &before->fingerprints : nullptr, stack});
    }
  }
  return found;
}

}  // namespace

void JudgeFingerprints(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  std::set<std::string> changed;
  std::set<std::string> one_sided;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [model, benchmarks] : FindFingerprints(sides, one_sided)) {
      for (const auto& [benchmark, gpus] : benchmarks) {
        const FingerprintJudge judge(stack, model, benchmark, policy, verdict);
        if (judge.CompareWithBaseline(gpus)) changed.insert(benchmark);
        judge.CompareWithPeers(gpus);
      }
    }
  }
  if (!one_sided.empty()) {
    *verdict.add_caveats() = MakeRemark(
        "no_fingerprint", "Accuracy was not compared, since only one side has a fingerprint of " +
                              FormatSome(one_sided) + ".");
  }
  if (changed.empty()) return;
  *verdict.add_caveats() =
      MakeRemark("changed_rounding",
                 "These results are no longer the same to the bit: " + FormatSome(changed) + ".");
}

}  // namespace gpugate
