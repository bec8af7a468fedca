#include "gate/caveats.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "common/model/node_facts.h"
#include "gate/judge.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

// "gemm/bf16 (+8.1%), conv/large (+5.0%)", for the comparisons that `slowdown_of` gives a figure.
// Empty if there are none.
std::string WorstOfEachBenchmark(const v1::Verdict& verdict, const auto& slowdown_of) {
  std::map<std::string, double> worst;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    const std::optional<double> slowdown = slowdown_of(comparison);
    if (!slowdown) continue;
    double& kept = worst.try_emplace(comparison.benchmark().name(), *slowdown).first->second;
    kept = std::max(kept, *slowdown);
  }
  std::vector<std::pair<std::string, double>> sorted(worst.begin(), worst.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, double>::second);
  std::vector<std::string> names;
  names.reserve(sorted.size());
  for (const auto& [name, slowdown] : sorted)
    names.push_back(absl::StrCat(name, " (", FormatChange(slowdown), ")"));
  return FormatFirst(names);
}

std::optional<double> OnlyIf(bool holds, double value) {
  return holds ? std::optional(value) : std::nullopt;
}

void SaySlowdowns(const Policy& policy, v1::Verdict& verdict) {
  const auto say = [&](std::string_view kind, std::string_view lead, const auto& slowdown_of) {
    const std::string list = WorstOfEachBenchmark(verdict, slowdown_of);
    if (!list.empty()) *verdict.add_caveats() = MakeRemark(kind, absl::StrCat(lead, list, "."));
  };
  const auto tolerated = [&](bool by_choice) {
    return [&policy, by_choice](const v1::Comparison& one) {
      return OnlyIf(
          one.assessment() == v1::ASSESSMENT_TOLERATED && one.slowdown() > kWorthSaying &&
              ChosenTolerance(policy, one.benchmark().name(), one.subject().model()).has_value() ==
                  by_choice,
          one.slowdown());
    };
  };
  say("waiver", "A waiver excuses the slowdown of ", [](const v1::Comparison& one) {
    return OnlyIf(one.assessment() == v1::ASSESSMENT_WAIVED, one.slowdown());
  });
  say("default_tolerance",
      "Clearly slower, and let through only by a default tolerance: ", tolerated(false));
  say("wide_tolerance", "Clearly slower, but inside the tolerance that you set: ", tolerated(true));
  say("host_pace",
      "Past the tolerance as measured, but the host itself was slower, and that was taken out: ",
      [](const v1::Comparison& one) {
        return OnlyIf(one.assessment() < v1::ASSESSMENT_SUSPECT &&
                          one.raw_slowdown() > one.benchmark().tolerance(),
                      one.raw_slowdown());
      });
  say("total_slowdown", "Past the tolerance in total, counting from the first baseline: ",
      [](const v1::Comparison& one) {
        return OnlyIf(one.total_slowdown() > one.benchmark().tolerance() &&
                          one.total_slowdown() > one.slowdown() + (one.benchmark().tolerance() / 3),
                      one.total_slowdown());
      });
  say("smallest_visible",
      "These GPUs move so much between boots that the smallest slowdown seen for certain on a "
      "single one is larger than the tolerance: ",
      [](const v1::Comparison& one) {
        return OnlyIf(one.smallest_visible() > 0, one.smallest_visible());
      });
}

void SayUnchangedStacks(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> unchanged;
  std::set<std::string> changed;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before == sides.baseline.nodes().end() || after.stack.versions().empty()) continue;
      const bool same =
          IsSameStack(before->second.stack, after.stack) &&
          DiffFacts(before->second.workload_libraries, after.workload_libraries).empty();
      (same ? unchanged : changed).insert(node);
    }
  }
  if (unchanged.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "same_stack",
      absl::StrCat(
          "Nothing changed", changed.empty() ? "" : " on " + FormatSome(unchanged),
          ": both sides ran the same stack. If you upgraded, the upgrade has not taken effect."));
}

// By node: how much longer a fixed piece of CPU work took, beside each benchmark that has it.
std::map<std::string, std::vector<double>> PaceChanges(const Sides& sides) {
  std::map<std::string, std::vector<double>> changes;
  for (const auto& [place, results] : sides.candidate.places()) {
    const Side::PlaceResults* old = sides.baseline.Find(place);
    if (old == nullptr) continue;
    for (const auto& [name, after] : results.series) {
      const Series* before = after.pace.known() ? old->Find(name) : nullptr;
      if (before != nullptr && before->pace.known())
        changes[place.node].push_back((after.pace.seconds() / before->pace.seconds()) - 1);
    }
  }
  return changes;
}

void SaySlowerHostsAndNotes(const Evidence& evidence, v1::Verdict& verdict) {
  constexpr double kMuchSlower = 0.3;
  std::set<std::string> slower;
  std::set<std::string> notes;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, changes] : PaceChanges(sides)) {
      if (Median(changes) > kMuchSlower)
        slower.insert(absl::StrCat(node, " (", FormatChange(Median(changes)), ")"));
    }
    for (const auto& [node, after] : sides.candidate.nodes())
      notes.insert(after.notes.begin(), after.notes.end());
  }
  if (!slower.empty()) {
    *verdict.add_caveats() = MakeRemark(
        "slower_host",
        absl::StrCat("The host itself has become much slower at a fixed piece of CPU work: ",
                     FormatSome(slower), "."));
  }
  constexpr int kMostNotes = 10;
  for (const std::string& note : notes | std::views::take(kMostNotes))
    *verdict.add_caveats() = MakeRemark("trial_note", note);
}

void SayUnexercised(v1::Verdict& verdict) {
  std::set<std::string> components;
  for (const v1::Change& change : verdict.stack_changes()) {
    if (change.unexercised()) components.insert(change.name());
  }
  if (components.empty() || verdict.benchmarks() == 0) return;
  *verdict.add_caveats() = MakeRemark(
      "unexercised",
      "Changed, but used by no benchmark that was compared: " + FormatSome(components) + ".");
}

// What is not covered has a section of its own, far down. These kinds of it limit what a pass
// means.
void SayWhatIsNotCovered(v1::Verdict& verdict) {
  const std::map<std::string_view, std::string_view> leads = {
      {"clock_step", "A few GPUs ran at their lower clock level, which was allowed for: "},
      {"hidden_gpu", "The policy lets hidden GPUs go unjudged on "},
      {"left_out", "The run was narrowed, and left out "},
      {"lost_benchmark", "The policy lets these be skipped: "},
      {"no_candidate", "The policy lets these nodes go unmeasured: "},
      {"not_measured", "The policy lets these go unmeasured: "},
      {"offline", "The policy lets these nodes be offline: "},
      {"revision_changed", "Not compared, since gpugate has changed them: "},
      {"size_changed", "The policy lets these run at another size: "},
      {"stale", "The policy lets these nodes differ from what was measured: "},
      {"stray_trial", "Stray trials, far slower than the rest, were put down to chance in "},
      {"unfinished_run", "The policy lets these nodes leave their run unfinished: "}};
  std::map<std::string_view, std::set<std::string>> affected;
  for (const v1::Remark& remark : verdict.not_covered()) {
    if (!leads.contains(remark.kind())) continue;
    const bool is_gpu = remark.kind() == "left_out" && remark.benchmark().empty();
    const std::string& name =
        remark.benchmark().empty() ? remark.subject().node() : remark.benchmark();
    affected[remark.kind()].insert(is_gpu ? "GPUs of " + name : name);
  }
  for (const auto& [kind, names] : affected)
    *verdict.add_caveats() = MakeRemark(kind, absl::StrCat(leads.at(kind), FormatSome(names), "."));
}

}  // namespace

void ListCaveats(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  SayUnchangedStacks(evidence, verdict);
  SaySlowdowns(policy, verdict);
  SaySlowerHostsAndNotes(evidence, verdict);
  SayUnexercised(verdict);
  SayWhatIsNotCovered(verdict);
  if (!verdict.policy_notes().empty()) {
    *verdict.add_caveats() =
        MakeRemark("policy_warnings",
                   absl::StrCat("The policy has ", Counted(verdict.policy_notes_size(), "warning"),
                                ", listed below."));
  }
  verdict.mutable_caveats()->Add(evidence.caveats.begin(), evidence.caveats.end());
}

}  // namespace gpugate
