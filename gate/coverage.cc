#include "gate/coverage.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gate/pairing.h"
#include "gate/transports.h"

namespace gpugate {
namespace {

using NodeState = Side::NodeState;

std::string_view FailureKind(v1::Status status) {
  switch (status) {
    case v1::STATUS_WRONG:
      return "wrong_result";
    case v1::STATUS_CRASHED:
      return "crash";
    case v1::STATUS_HUNG:
      return "hang";
    default:
      return "error";
  }
}

void NoteFailedResults(const std::string& stack, const Side& side, v1::Verdict& verdict) {
  for (const auto& [place, results] : side.places()) {
    for (const auto& [name, series] : results.series) {
      if (series.failures == 0) continue;
      *verdict.add_failures() =
          MakeRemark(FailureKind(series.status), SubjectOf(stack, results.model, place), name,
                     absl::StrFormat("%s (%d of %d trials)",
                                     series.message.empty() ? "failed" : series.message,
                                     series.failures, series.attempts));
    }
  }
}

const v1::Gpu* FindGpu(const NodeState& node, const std::string& uuid) {
  const auto gpu = std::ranges::find(node.gpus, uuid, &v1::Gpu::uuid);
  return gpu == node.gpus.end() ? nullptr : &*gpu;
}

void NoteLostGpus(const std::string& stack, const std::string& node, const NodeState& before,
                  const NodeState& after, v1::Verdict& verdict) {
  // Where slots are unknown they are all "", and any new GPU then replaces any old one.
  std::multiset<std::string> refilled_slots;
  for (const v1::Gpu& gpu : after.gpus) {
    if (FindGpu(before, gpu.uuid()) == nullptr) refilled_slots.insert(gpu.pci_bus_id());
  }
  for (const v1::Gpu& gpu : before.gpus) {
    if (gpu.hidden()) continue;
    const v1::Subject subject = SubjectOf(stack, gpu.model(), {.node = node, .gpus = {gpu.uuid()}});
    if (const v1::Gpu* now = FindGpu(after, gpu.uuid())) {
      if (!now->hidden()) continue;
      *verdict.add_not_covered() =
          MakeRemark("hidden_gpu", subject, "", "left out by CUDA_VISIBLE_DEVICES");
    } else if (refilled_slots.extract(gpu.pci_bus_id())) {
      *verdict.add_not_covered() =
          MakeRemark("replaced_gpu", subject, "", "another GPU has taken its place");
    } else {
      *verdict.add_failures() =
          MakeRemark("lost_gpu", subject, "", "this GPU was in the baseline and is gone");
    }
  }
}

void NoteNewDoctorErrors(const std::string& stack, const std::string& node, const NodeState& before,
                         const NodeState& after, v1::Verdict& verdict) {
  for (const v1::Finding& error : after.doctor_errors) {
    const bool known = std::ranges::any_of(before.doctor_errors, [&](const v1::Finding& old) {
      return old.id() == error.id() && old.subject() == error.subject();
    });
    if (known) continue;
    *verdict.add_failures() = MakeRemark("doctor_error", SubjectOf(stack, "", {.node = node}), "",
                                         absl::StrCat(error.id(), ": ", error.summary()));
  }
}

// "gemm/bf16/8192" and "gemm/bf16/4096" are one benchmark at two sizes, and share a stem.
std::string_view StemOf(std::string_view name) {
  name = name.substr(0, name.find('@'));
  const size_t slash = name.rfind('/');
  const bool sized =
      slash != std::string_view::npos && name.find_first_of("0123456789", slash) == slash + 1;
  return sized ? name.substr(0, slash + 1) : name;
}

// Whether the candidate had every chance to measure in this place, and in no other instead.
bool StillThere(const Place& place, const Sides& sides) {
  if (sides.candidate.places().contains(place)) return true;
  const auto node = sides.candidate.nodes().find(place.node);
  if (node == sides.candidate.nodes().end()) return false;
  return std::ranges::all_of(place.gpus, [&](const std::string& uuid) {
    const v1::Gpu* gpu = FindGpu(node->second, uuid);
    return gpu != nullptr && !gpu->hidden();
  });
}

// What the candidate measured and the baseline did not.
class NewBenchmarks {
 public:
  explicit NewBenchmarks(const Sides& sides) {
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const auto& [name, series] : results.series) {
        if (sides.baseline.Find(place, name) != nullptr) continue;
        stems_.emplace(place, StemOf(name));
        if (!place.gpus.empty()) group_sizes_[{place.node, name}] = place.gpus.size();
      }
    }
  }

  // Whether one of them is `name` at another size, or over another number of the node's GPUs.
  bool Replace(const Place& place, const std::string& name) const {
    const auto group = group_sizes_.find({place.node, name});
    return stems_.contains({place, StemOf(name)}) ||
           (group != group_sizes_.end() && group->second != place.gpus.size());
  }

 private:
  std::set<std::pair<Place, std::string_view>> stems_;
  std::map<std::pair<std::string_view, std::string_view>, size_t> group_sizes_;
};

void NoteUnmeasured(const std::string& stack, const Sides& sides, v1::Verdict& verdict) {
  const NewBenchmarks new_benchmarks(sides);
  for (const auto& [place, results] : sides.baseline.places()) {
    if (!StillThere(place, sides)) continue;
    for (const auto& [name, before] : results.series) {
      if (before.observations.empty() || sides.candidate.Find(place, name) != nullptr) continue;
      const v1::Subject subject = SubjectOf(stack, results.model, place);
      if (new_benchmarks.Replace(place, name)) {
        *verdict.add_not_covered() = MakeRemark(
            "size_changed", subject, name, "the candidate ran it at another size or on other GPUs");
      } else {
        *verdict.add_missing_evidence() =
            MakeRemark("not_measured", subject, name, "the candidate has no result for it");
      }
    }
  }
}

void NoteSkips(const std::string& stack, const Sides& sides, v1::Verdict& verdict) {
  const BaselineIndex index(sides);
  for (const auto& [place, results] : sides.candidate.places()) {
    const Side::PlaceResults* own = index.Own(place);
    for (const auto& [name, series] : results.series) {
      if (series.status != v1::STATUS_SKIPPED) continue;
      const bool worked_before = own != nullptr && own->series.contains(name)
                                     ? !own->series.at(name).observations.empty()
                                     : !index.Peers(results.model, series.benchmark).empty();
      const v1::Subject subject = SubjectOf(stack, results.model, place);
      if (worked_before) {
        *verdict.add_failures() =
            MakeRemark("lost_benchmark", subject, name,
                       "it worked in the baseline and is now skipped: " + series.message);
      } else {
        *verdict.add_not_covered() = MakeRemark("skipped", subject, name, series.message);
      }
    }
  }
}

}  // namespace

void CheckCoverage(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> silent_nodes = evidence.expected_nodes;
  for (const auto& [stack, sides] : evidence.stacks) {
    NoteFailedResults(stack, sides.candidate, verdict);
    for (const Side& recheck : sides.rechecks) NoteFailedResults(stack, recheck, verdict);
    for (const auto& [node, after] : sides.candidate.nodes()) {
      silent_nodes.erase(node);
      const auto found = sides.baseline.nodes().find(node);
      const NodeState before = found == sides.baseline.nodes().end() ? NodeState() : found->second;
      NoteLostGpus(stack, node, before, after, verdict);
      NoteNewDoctorErrors(stack, node, before, after, verdict);
    }
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const v1::Rank& rank : results.ranks) silent_nodes.erase(rank.node());
    }
    NoteSlowerTransports(stack, sides, verdict);
    NoteSkips(stack, sides, verdict);
    NoteUnmeasured(stack, sides, verdict);
  }
  for (const std::string& stack : evidence.unmeasured_stacks) {
    *verdict.add_missing_evidence() =
        MakeRemark("no_candidate", {}, "", "the candidate has no results for the stack " + stack);
  }
  for (const std::string& node : silent_nodes) {
    *verdict.add_missing_evidence() =
        MakeRemark("no_candidate", SubjectOf("", "", {.node = node}), "",
                   "no trial matches the candidate; measure the node, or leave it out");
  }
}

}  // namespace gpugate
