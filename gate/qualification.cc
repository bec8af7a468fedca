#include "gate/qualification.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/phrases.h"
#include "common/model/units.h"
#include "gate/expectations.h"
#include "gate/faults.h"
#include "gate/fingerprints.h"
#include "gate/gpu_models.h"
#include "gate/outliers.h"
#include "gate/peer_norm.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

v1::Remark AboutNode(std::string_view kind, const std::string& node, std::string_view message) {
  return MakeRemark(kind, SubjectOf("", "", {.node = node}), "", message);
}

void DemandFinished(const v1::Run& run, const std::set<std::string>& nodes, v1::Verdict& verdict) {
  for (const std::string& node : nodes) {
    const auto task = std::ranges::find(run.tasks(), node, &v1::Task::node);
    if (task != run.tasks().end() && task->state() == v1::RUN_STATE_DONE) continue;
    const std::string why = task == run.tasks().end() ? "" : task->error();
    *verdict.add_missing_evidence() =
        AboutNode("unfinished_run", node,
                  absl::StrCat("it did not finish run ", run.id(), ", of the suite ",
                               run.spec().suite(), why.empty() ? "" : ": ", why));
  }
}

// The power cap is what a soak is meant to reach. Any other limit is the cooling's or the supply's.
void NoteThrottling(const Evidence& trials, v1::Verdict& verdict) {
  for (const auto& [stack, sides] : trials.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const auto& [name, series] : results.series) {
        std::set<std::string> reasons = series.extras->throttle_reasons;
        reasons.erase("power cap");
        if (reasons.empty()) continue;
        *verdict.add_failures() =
            MakeRemark("throttled", SubjectOf(stack, results.model, place), name,
                       "its clock was held down: " + absl::StrJoin(reasons, ", "));
      }
    }
  }
}

void NoteOutlier(const v1::Outlier& outlier, v1::Verdict& verdict) {
  const v1::Benchmark& benchmark = outlier.benchmark();
  // NoteFaults has the results that failed.
  if (!outlier.failure().empty() && !benchmark.unit().empty()) return;
  std::string message = outlier.failure();
  if (message.empty()) {
    message =
        absl::StrCat("a slowdown of ", FormatChange(outlier.slowdown()), " against its peers");
    if (outlier.value() > 0) {
      absl::StrAppend(&message, ": ", FormatValue(outlier.value(), benchmark.unit()), " against ",
                      FormatValue(outlier.peer_median(), benchmark.unit()));
    }
  }
  for (const std::string& oddity : outlier.oddities()) absl::StrAppend(&message, "; ", oddity);
  Place place = {.gpus = {outlier.gpus().begin(), outlier.gpus().end()}};
  if (!outlier.gpu().empty()) place.gpus = {outlier.gpu()};
  std::vector<std::string> nodes(outlier.partners().begin(), outlier.partners().end());
  nodes.push_back(outlier.node());
  for (const std::string& node : nodes) {
    place.node = node;
    *verdict.add_failures() =
        MakeRemark("below_peers", SubjectOf("", outlier.model(), place), benchmark.name(), message);
  }
}

// Whether there was anything to hold the node's speed against.
void DemandAYardstick(const v1::NodeStanding& standing, const std::set<std::string>& models,
                      v1::Verdict& verdict) {
  const bool has_peers = standing.peers_elsewhere() + 1 >= kFewestPeers;
  const std::string too_few =
      absl::StrCat("it was not compared with other nodes, which takes ", kFewestPeers - 1,
                   " GPUs of its model on the same stack");
  if (models.empty())
    *verdict.add_missing_evidence() = AboutNode("no_gpu", standing.node(), "no GPU was measured");
  for (const std::string& model : models) {
    const std::string no_entry = "gpugate has no expected figures for " + model;
    if (FindGpuModel(model) != nullptr) {
      if (!has_peers)
        *verdict.add_not_covered() = AboutNode("too_few_peers", standing.node(), too_few);
    } else if (has_peers) {
      *verdict.add_not_covered() = AboutNode("no_expected_figures", standing.node(), no_entry);
    } else {
      *verdict.add_missing_evidence() =
          AboutNode("too_few_peers", standing.node(), absl::StrCat(no_entry, ", and ", too_few));
    }
  }
}

// The GPUs with a value, by their UUIDs, each with its model.
std::map<std::string, std::string> MeasuredGpus(const v1::RunSummary& summary) {
  std::map<std::string, std::string> gpus;
  for (const v1::RunSummary::Result& result : summary.results()) {
    const v1::RunSummary::Place& place = summary.places(result.place());
    if (place.gpus_size() == 1 && result.trials() > 0) gpus[place.gpus(0)] = place.model();
  }
  return gpus;
}

void DemandEveryLoad(const SummarisedRun& soak, v1::Verdict& verdict) {
  for (const v1::RunSummary::Result& result : soak.summary.results()) {
    if (result.trials() > 0 || !result.failure().empty()) continue;
    *verdict.add_missing_evidence() =
        MakeRemark("skipped", SubjectOf("", "", {.node = soak.set.node}),
                   soak.summary.benchmarks(result.benchmark()).name(),
                   "this load was skipped; gpugate results shows why");
  }
}

void NoteLinks(const v1::Run& run, const std::set<std::string>& nodes, v1::Verdict& verdict) {
  const auto& healthy = run.links().healthy_nodes();
  const auto& slow = run.links().slow_nodes();
  for (const std::string& node : nodes) {
    if (std::ranges::count(healthy, node) + std::ranges::count(slow, node) > 0) continue;
    const auto task = std::ranges::find(run.tasks(), node, &v1::Task::node);
    if (task == run.tasks().end() || task->group() == 0) {
      *verdict.add_not_covered() = AboutNode(
          "links", node, "its network was not tried, which takes a like node qualified with it");
    } else if (task->state() == v1::RUN_STATE_DONE && task->failed_results() == 0 &&
               run.links().slow_pairs().empty()) {
      *verdict.add_not_covered() = AboutNode(
          "links", node, "its network works, but too few nodes took part to judge its speed");
    } else {
      *verdict.add_missing_evidence() = AboutNode(
          "links", node, absl::StrCat("run ", run.id(), " did not show that its network is sound"));
    }
  }
}

void Conclude(const std::set<std::string>& nodes, v1::Verdict& verdict) {
  const auto named_in = [](const RemarkList& remarks) {
    std::set<std::string> named;
    for (const v1::Remark& remark : remarks) named.insert(remark.subject().node());
    return named;
  };
  const std::set<std::string> failed = named_in(verdict.failures());
  const std::set<std::string> unproven = named_in(verdict.missing_evidence());
  v1::Qualification& qualification = *verdict.mutable_qualification();
  for (const std::string& node : nodes) {
    if (failed.contains(node)) {
      qualification.add_rejected(node);
    } else if (unproven.contains(node)) {
      qualification.add_undecided(node);
    } else {
      qualification.add_accepted(node);
    }
  }
  verdict.set_outcome(unproven.empty() ? v1::OUTCOME_PASS : v1::OUTCOME_INCONCLUSIVE);
  if (!failed.empty()) verdict.set_outcome(v1::OUTCOME_FAIL);

  std::map<std::string, std::set<std::string>> nodes_by_gap;
  for (const v1::Remark& gap : verdict.not_covered())
    nodes_by_gap[gap.message()].insert(gap.subject().node());
  for (const auto& [gap, names] : nodes_by_gap)
    *verdict.add_caveats() =
        MakeRemark("not_covered", absl::StrCat(FormatSome(names), ": ", gap, "."));
}

}  // namespace

v1::Verdict JudgeQualification(const QualificationEvidence& evidence) {
  v1::Verdict verdict;
  std::set<std::string> nodes;
  for (const v1::Task& task : evidence.suite_run.tasks()) nodes.insert(task.node());
  DemandFinished(evidence.suite_run, nodes, verdict);
  DemandFinished(evidence.soak_run, nodes, verdict);
  NoteFaults(evidence.trials, verdict);
  JudgeFingerprints(evidence.trials, {}, verdict);
  NoteThrottling(evidence.trials, verdict);
  NoteLinks(evidence.links_run, nodes, verdict);

  std::map<std::string, std::set<std::string>> models_by_node;
  std::set<std::string> benchmarks;
  for (const SummarisedRun& run : evidence.fleet) {
    if (!nodes.contains(run.set.node)) continue;
    CheckExpectedRates(run, verdict);
    for (const v1::Benchmark& benchmark : run.summary.benchmarks())
      benchmarks.insert(benchmark.name());
    if (run.set.run == evidence.soak_run.id()) {
      DemandEveryLoad(run, verdict);
      continue;
    }
    CheckExpectedHardware(run, evidence.fleet, verdict);
    for (const auto& [uuid, model] : MeasuredGpus(run.summary)) {
      models_by_node[run.set.node].insert(model);
      verdict.set_gpus(verdict.gpus() + 1);
    }
  }
  const v1::FindOutliersResponse peers = FindOutliersIn(evidence.fleet, nodes, evidence.links_run);
  for (const v1::Outlier& outlier : peers.outliers()) NoteOutlier(outlier, verdict);
  for (const v1::NodeStanding& standing : peers.nodes())
    DemandAYardstick(standing, models_by_node[standing.node()], verdict);

  verdict.set_nodes(static_cast<int>(nodes.size()));
  verdict.set_benchmarks(static_cast<int>(benchmarks.size()));
  for (const v1::Run* run : {&evidence.suite_run, &evidence.links_run, &evidence.soak_run}) {
    if (run->id() != 0) verdict.add_candidate_runs(run->id());
  }
  Conclude(nodes, verdict);
  return verdict;
}

}  // namespace gpugate
