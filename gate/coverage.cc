#include "gate/coverage.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/model/patterns.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

int VisibleGpus(const Side::NodeState& node) {
  return static_cast<int>(std::ranges::count(node.gpus, false, &v1::Gpu::hidden));
}

const std::string& NameOf(const Series* series) { return series->benchmark->name(); }

// Ticks off one stack's baseline against its candidate.
class CoverageCheck {
 public:
  CoverageCheck(const Evidence& evidence, const std::string& stack, v1::Verdict& verdict)
      : evidence_(evidence),
        stack_(stack),
        sides_(evidence.stacks.at(stack)),
        index_(sides_),
        verdict_(verdict) {}

  void Run() {
    for (const auto& [place, results] : sides_.candidate.places()) {
      models_.insert(results.model);
      CheckBenchmarks(place, results);
      CheckSkips(place, results);
    }
    for (const auto& [place, results] : sides_.baseline.places()) {
      if (sides_.candidate.places().contains(place) || !IsOwed(place, results)) continue;
      for (const auto& [name, before] : results.series)
        NoteUnmeasured(place, results.model, before);
    }
    for (const auto& [node, after] : sides_.candidate.nodes()) {
      CheckHiddenGpus(node, after);
      if (evidence_.other_machines) CheckNumberOfGpus(node, after);
    }
  }

 private:
  void NoteUnmeasured(const Place& place, const std::string& model, const Series& before) {
    if (before.observations.empty()) return;
    const std::string& name = before.benchmark->name();
    const v1::Subject subject = SubjectOf(stack_, model, place);
    const std::vector<std::string>& only = evidence_.only_benchmarks;
    const bool asked_for = only.empty() || MatchesAnyBenchmark(only, WithoutSmallerSize(name));
    if (!asked_for || (evidence_.only_first_gpus && place.gpus.size() > 1)) {
      *verdict_.add_not_covered() = MakeRemark("left_out", subject, name, "the run left it out");
    } else {
      *verdict_.add_missing_evidence() =
          MakeRemark("not_measured", subject, name, "the candidate has no result for it");
    }
  }

  // A place with no baseline of its own owes what all others of its model have.
  void CheckBenchmarks(const Place& place, const Side::PlaceResults& results) {
    std::vector<const Series*> owed;  // By name.
    if (const Side::PlaceResults* own = index_.Own(place)) {
      if (own->series.HasNamesOf(results.series)) return;
      for (const auto& [name, before] : own->series) owed.push_back(&before);
    } else if (!place.gpus.empty()) {
      owed = index_.CommonTo(results.model);
    }
    // A benchmark that shrank to fit its GPU has another name, perhaps only in some trials.
    std::map<std::string, std::string_view> resized;
    for (const auto& [name, after] : results.series) {
      if (!after.observations.empty() && !std::ranges::binary_search(owed, name, {}, NameOf))
        resized.emplace(WithoutSmallerSize(name), name);
    }
    for (const Series* before : owed) {
      const std::string& name = before->benchmark->name();
      const auto other = resized.empty() ? resized.end() : resized.find(WithoutSmallerSize(name));
      if (other != resized.end() && !before->observations.empty()) {
        *verdict_.add_missing_evidence() =
            MakeRemark("size_changed", SubjectOf(stack_, results.model, place), name,
                       "the candidate ran it at another size, as it does when memory is short");
      } else if (results.Find(name) == nullptr) {
        NoteUnmeasured(place, results.model, *before);
      }
    }
  }

  void CheckSkips(const Place& place, const Side::PlaceResults& results) {
    const Side::PlaceResults* own = index_.Own(place);
    for (const auto& [name, series] : results.series) {
      if (series.extras->status != v1::STATUS_SKIPPED) continue;
      const Series* before = own != nullptr ? own->Find(name) : nullptr;
      const bool worked_before = before != nullptr
                                     ? !before->observations.empty()
                                     : !index_.Peers(results.model, *series.benchmark).empty();
      const v1::Subject subject = SubjectOf(stack_, results.model, place);
      if (worked_before) {
        *verdict_.add_failures() =
            MakeRemark("lost_benchmark", subject, name,
                       "it worked in the baseline and is now skipped: " + series.extras->message);
      } else {
        *verdict_.add_not_covered() = MakeRemark("skipped", subject, name, series.extras->message);
      }
    }
  }

  // Whether nothing else accounts for a place that the candidate lacks, as a lost or hidden GPU or
  // a silent node would.
  bool IsOwed(const Place& place, const Side::PlaceResults& results) const {
    if (evidence_.other_machines) return !models_.contains(results.model);
    const auto node = sides_.candidate.nodes().find(place.node);
    if (node == sides_.candidate.nodes().end()) return false;
    const auto is_elsewhere = [&](const v1::Rank& rank) { return rank.node() != place.node; };
    if (std::ranges::any_of(results.ranks, is_elsewhere)) return !models_.contains(results.model);
    return std::ranges::all_of(place.gpus, [&](const std::string& uuid) {
      const v1::Gpu* gpu = node->second.FindGpu(uuid);
      return gpu != nullptr && !gpu->hidden();
    });
  }

  void CheckHiddenGpus(const std::string& node, const Side::NodeState& after) {
    const auto before = sides_.baseline.nodes().find(node);
    if (before == sides_.baseline.nodes().end()) return;
    for (const v1::Gpu& gpu : after.gpus) {
      const v1::Gpu* earlier = before->second.FindGpu(gpu.uuid());
      // One that is new and hidden may have taken the slot of one that was measured.
      const bool was_measured = earlier != nullptr
                                    ? !earlier->hidden()
                                    : VisibleGpus(after) < VisibleGpus(before->second);
      if (!gpu.hidden() || !was_measured) continue;
      const v1::Subject subject =
          SubjectOf(stack_, gpu.model(), {.node = node, .gpus = {gpu.uuid()}});
      if (evidence_.only_first_gpus) {
        *verdict_.add_not_covered() = MakeRemark("left_out", subject, "", "the run left it out");
      } else {
        *verdict_.add_missing_evidence() =
            MakeRemark("hidden_gpu", subject, "", "left out by CUDA_VISIBLE_DEVICES");
      }
    }
  }

  void CheckNumberOfGpus(const std::string& node, const Side::NodeState& after) {
    if (after.gpus.empty()) return;
    constexpr int kUnknown = std::numeric_limits<int>::max();
    int fewest = kUnknown;
    for (const auto& [other, before] : sides_.baseline.nodes()) {
      if (std::ranges::count(before.gpus, after.gpus.front().model(), &v1::Gpu::model) > 0)
        fewest = std::min(fewest, VisibleGpus(before));
    }
    if (fewest == kUnknown || VisibleGpus(after) >= fewest) return;
    *verdict_.add_missing_evidence() =
        MakeRemark("fewer_gpus", SubjectOf(stack_, "", {.node = node}), "",
                   absl::StrFormat("it has results for %s, and the baseline's machines have %d",
                                   Counted(VisibleGpus(after), "GPU"), fewest));
  }

  const Evidence& evidence_;
  const std::string& stack_;
  const Sides& sides_;
  const BaselineIndex index_;
  v1::Verdict& verdict_;
  std::set<std::string> models_;  // The candidate's.
};

}  // namespace

void CheckCoverage(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> silent_nodes = evidence.expected_nodes;
  for (const auto& [stack, sides] : evidence.stacks) {
    CoverageCheck(evidence, stack, verdict).Run();
    for (const auto& [node, after] : sides.candidate.nodes()) silent_nodes.erase(node);
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const v1::Rank& rank : results.ranks) silent_nodes.erase(rank.node());
    }
  }
  for (const std::string& stack : evidence.unmeasured_stacks) {
    *verdict.add_missing_evidence() =
        MakeRemark("no_candidate", "the candidate has no results for the stack " + stack);
  }
  for (const std::string& node : silent_nodes) {
    *verdict.add_missing_evidence() =
        MakeRemark("no_candidate", SubjectOf("", "", {.node = node}), "",
                   "no trial matches the candidate; measure the node, or leave it out");
  }
}

}  // namespace gpugate
