#include "coordinator/rollouts/rollout_report.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/model/patterns.h"
#include "coordinator/rollouts/rollout.h"
#include "coordinator/rollouts/rollout_text.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

using Remarks = google::protobuf::RepeatedPtrField<v1::Remark>;

bool RestsOnAPass(const v1::RolloutNode& node) {
  return !node.unproven() && node.state() != v1::ROLLOUT_NODE_STATE_RELEASED;
}

void AddRemark(Remarks& remarks, std::string_view kind, const std::string& message) {
  v1::Remark& remark = *remarks.Add();
  remark.set_kind(kind);
  remark.set_message(message);
}

void AddNew(const Remarks& more, Remarks& remarks) {
  for (const v1::Remark& remark : more) {
    const bool known = std::ranges::any_of(remarks, [&](const v1::Remark& other) {
      return other.message() == remark.message() && other.benchmark() == remark.benchmark() &&
             other.subject().node() == remark.subject().node();
    });
    if (!known) *remarks.Add() = remark;
  }
}

void AddChanges(const google::protobuf::RepeatedPtrField<v1::Change>& more,
                google::protobuf::RepeatedPtrField<v1::Change>& changes) {
  for (const v1::Change& change : more) {
    const auto known = std::ranges::find_if(changes, [&](const v1::Change& other) {
      return other.name() == change.name() && other.baseline() == change.baseline() &&
             other.candidate() == change.candidate();
    });
    if (known == changes.end()) {
      *changes.Add() = change;
      continue;
    }
    for (const std::string& node : change.nodes()) {
      if (std::ranges::count(known->nodes(), node) == 0) known->add_nodes(node);
    }
  }
}

void AddComparisons(const VerdictsById& verdicts, v1::Verdict& report) {
  std::map<std::tuple<int, std::string, std::string>, const v1::Comparison*> worst;
  std::set<std::string_view> benchmarks;
  for (const auto& [id, verdict] : verdicts) {
    for (const v1::Comparison& comparison : verdict.comparisons()) {
      benchmarks.insert(comparison.benchmark().name());
      const v1::Comparison*& kept = worst[{-comparison.assessment(), comparison.benchmark().name(),
                                           Digest(comparison.subject())}];
      if (kept == nullptr || comparison.slowdown() > kept->slowdown()) kept = &comparison;
    }
  }
  for (const auto& [key, comparison] : worst) *report.add_comparisons() = *comparison;
  report.set_benchmarks(static_cast<int>(benchmarks.size()));
}

void DescribeNodes(const v1::Rollout& rollout, v1::Verdict& report) {
  AddRemark(*report.mutable_caveats(), "rollout", RolloutSummary(rollout));
  std::map<std::string, std::vector<std::string>> notes;
  for (const v1::RolloutNode& node : rollout.nodes()) {
    if (node.state() == v1::ROLLOUT_NODE_STATE_RELEASED) {
      notes["released without a pass"].push_back(node.name());
    } else if (const std::string note = NoteOn(rollout, node); node.wave() != 0 && !note.empty()) {
      notes[note].push_back(node.name());
    }
  }
  for (const auto& [note, names] : notes) {
    AddRemark(*report.mutable_caveats(), "rollout_nodes",
              absl::StrCat(FormatFirst(names, 8), ": ", note));
  }
}

}  // namespace

std::set<int> VerdictsToReport(const v1::Rollout& rollout) {
  std::set<int> ids = {rollout.verdict()};
  for (const v1::RolloutNode& node : rollout.nodes()) {
    if (RestsOnAPass(node)) ids.insert({node.verdict(), node.pair_verdict()});
  }
  ids.erase(0);
  return ids;
}

v1::Verdict RolloutReport(const v1::Rollout& rollout, const VerdictsById& verdicts) {
  v1::Verdict report;
  const bool settled = rollout.outcome() != v1::OUTCOME_UNSPECIFIED;
  report.set_outcome(settled ? rollout.outcome() : v1::OUTCOME_INCONCLUSIVE);
  *report.mutable_policy() = rollout.spec().policy();
  DescribeNodes(rollout, report);
  AddComparisons(verdicts, report);
  const auto passed_on = [&](int id) {
    return std::ranges::count(rollout.nodes(), id, &v1::RolloutNode::verdict) > 0;
  };
  Remarks caveats;
  for (const auto& [id, verdict] : verdicts) {
    AddNew(verdict.caveats(), caveats);
    AddNew(verdict.failures(), *report.mutable_failures());
    AddNew(verdict.missing_evidence(), *report.mutable_missing_evidence());
    AddNew(verdict.not_covered(), *report.mutable_not_covered());
    AddChanges(verdict.stack_changes(), *report.mutable_stack_changes());
    AddChanges(verdict.other_changes(), *report.mutable_other_changes());
    report.mutable_advice()->MergeFrom(verdict.advice());
    report.mutable_baseline_runs()->MergeFrom(verdict.baseline_runs());
    report.mutable_candidate_runs()->MergeFrom(verdict.candidate_runs());
    report.mutable_control_runs()->MergeFrom(verdict.control_runs());
    report.set_baseline_results(report.baseline_results() + verdict.baseline_results());
    report.set_compared_results(report.compared_results() + verdict.compared_results());
    // A pair's verdict is about nodes that have been counted.
    if (!passed_on(id)) continue;
    report.set_nodes(report.nodes() + verdict.nodes());
    report.set_gpus(report.gpus() + verdict.gpus());
  }
  // Those that hold figures differ from batch to batch, and the comparisons have the worst of each.
  constexpr int kMostOfAKind = 3;
  for (const v1::Remark& caveat : caveats) {
    if (std::ranges::count(report.caveats(), caveat.kind(), &v1::Remark::kind) < kMostOfAKind)
      *report.add_caveats() = caveat;
  }
  const auto planned =
      rollout.nodes_size() - std::ranges::count(rollout.nodes(), 0, &v1::RolloutNode::wave);
  report.set_coverage(report.nodes() / std::max(1.0, static_cast<double>(planned)));
  if (report.outcome() != v1::OUTCOME_PASS && rollout.verdict() == 0) {
    AddRemark(report.outcome() == v1::OUTCOME_FAIL ? *report.mutable_failures()
                                                   : *report.mutable_missing_evidence(),
              "rollout",
              rollout.reason().empty() ? "the rollout has not reached its end" : rollout.reason());
  }
  return report;
}

std::vector<v1::Waiver> UsedWaivers(const v1::Rollout& rollout, const VerdictsById& verdicts) {
  std::map<std::string, v1::Waiver> used;  // By digest.
  for (const auto& [id, verdict] : verdicts) {
    for (v1::Waiver waiver : verdict.policy().waivers()) {
      const bool excused =
          std::ranges::any_of(verdict.comparisons(), [&](const v1::Comparison& one) {
            return one.assessment() == v1::ASSESSMENT_WAIVED &&
                   one.waiver().starts_with(waiver.reason()) &&
                   (waiver.target().benchmark().empty() ||
                    MatchesBenchmark(waiver.target().benchmark(), one.benchmark().name()));
          });
      if (waiver.stack().empty())
        waiver.set_stack(absl::StrCat("driver=", rollout.spec().driver(), "*"));
      if (excused) used.emplace(Digest(waiver), waiver);
    }
  }
  std::vector<v1::Waiver> waivers;
  waivers.reserve(used.size());
  for (const auto& [digest, waiver] : used) waivers.push_back(waiver);
  return waivers;
}

}  // namespace gpugate
