#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/support/command.h"
#include "common/base/text.h"
#include "common/model/policy_file.h"
#include "common/model/results.h"
#include "formats/readers/result_files.h"
#include "formats/reports/values.h"
#include "gate/judge.h"

namespace gpugate {
namespace {

using SidesByStack = std::map<std::string, Side>;

// Reads the baseline, and then the candidate.
class SideReader {
 public:
  explicit SideReader(ResultFiles& files) : files_(files) {}

  absl::StatusOr<SidesByStack> Read(const std::string& path) {
    SidesByStack sides;
    absl::Status status;
    RETURN_IF_ERROR(files_.Read({path}, [&](const v1::Trial& trial, const std::string& file) {
      Side& side = sides[trial.stack().name()];
      if (IsFromNcclLog(trial)) {
        status.Update(AddLog(trial, file, side));
      } else {
        Add(trial, side);
      }
    }));
    RETURN_IF_ERROR(status);
    if (sides.empty()) return absl::InvalidArgumentError(path + " holds no results");
    log_versions_.clear();
    return sides;
  }

  bool read_logs_of_several_hosts() const { return logged_gpus_.size() > 1; }

 private:
  // Different stacks are never pooled: a node's latest displaces the rest.
  static void Add(const v1::Trial& trial, Side& side) {
    const auto seen = side.nodes().find(trial.node());
    if (seen != side.nodes().end() && !seen->second.stack.versions().empty() &&
        !trial.stack().versions().empty() &&
        Fingerprint(seen->second.stack) != Fingerprint(trial.stack()))
      side.Forget(trial.node());
    side.Add(trial);
  }

  absl::Status AddLog(v1::Trial trial, const std::string& file, Side& side) {
    // Logs have no dates, so none of them is the latest.
    if (const std::string& version = trial.ranks(0).nccl_version(); !version.empty()) {
      const auto& [other, other_file] =
          log_versions_.try_emplace(trial.node(), version, file).first->second;
      if (other != version) {
        return absl::InvalidArgumentError(
            absl::StrCat(file, " has NCCL ", version, " and ", other_file, " has ", other,
                         ", on the same host; keep one version on each side"));
      }
    }
    // A GPU that a log does not use is not lost.
    std::map<std::string, v1::Gpu>& known = logged_gpus_[trial.node()];
    for (const v1::Gpu& gpu : trial.gpus()) known[gpu.uuid()] = gpu;
    trial.clear_gpus();
    for (const auto& [name, gpu] : known) *trial.add_gpus() = gpu;
    side.Add(trial);
    return absl::OkStatus();
  }

  ResultFiles& files_;
  // Both by node.
  std::map<std::string, std::map<std::string, v1::Gpu>> logged_gpus_;
  std::map<std::string, std::pair<std::string, std::string>> log_versions_;  // With its file.
};

absl::StatusOr<Evidence> PairStacks(SidesByStack baseline, SidesByStack candidate) {
  Evidence evidence;
  bool share_a_node = false;
  for (auto& [stack, side] : candidate) {
    if (!baseline.contains(stack) && baseline.size() > 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("the candidate's stack \"", stack, "\" is not among the baseline's ",
                       baseline.size(), "; keep one stack in the baseline"));
    }
    Side& before = baseline.contains(stack) ? baseline[stack] : baseline.begin()->second;
    Sides& sides = evidence.stacks[stack];
    sides.candidate = std::move(side);
    sides.baseline = candidate.size() == 1 ? std::move(before) : before;
    for (const auto& [node, state] : sides.baseline.nodes()) {
      evidence.expected_nodes.insert(node);
      share_a_node |= sides.candidate.nodes().contains(node);
    }
  }
  // Two wholly different sets of machines, as from a CI pool, are compared by GPU model.
  if (!share_a_node) evidence.expected_nodes.clear();
  // A stack that the candidate lacks altogether is missing evidence too.
  for (auto& [stack, side] : baseline) {
    if (baseline.size() > 1 && !candidate.contains(stack)) evidence.unmeasured_stacks.insert(stack);
  }
  return evidence;
}

// A result with too few trials to be judged, as one log a side has.
struct Glimpse {
  v1::Benchmark benchmark;  // With the tolerance that would apply.
  double before = 0;        // Costs.
  double after = 0;

  double Slowdown() const { return std::expm1(after - before); }
  double Excess() const { return Slowdown() / (benchmark.tolerance() + 1e-9); }
};

// The worst of each benchmark.
std::map<std::string, Glimpse> GlimpsesOf(const Evidence& evidence, const Policy& policy) {
  std::map<std::string, Glimpse> worst;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const auto& [name, after] : results.series) {
        const Series* before = sides.baseline.Find(place, name);
        if (before == nullptr || !SameRevision(before->benchmark, after.benchmark)) continue;
        const size_t trials = std::min(before->observations.size(), after.observations.size());
        if (trials == 0 || trials >= kFewestTrials) continue;
        Glimpse glimpse = {.benchmark = before->benchmark,
                           .before = TrimmedMean(before->observations),
                           .after = TrimmedMean(after.observations)};
        glimpse.benchmark.set_tolerance(ToleranceFor(policy, before->benchmark, results.model));
        Glimpse& kept = worst.try_emplace(name, glimpse).first->second;
        if (glimpse.Excess() > kept.Excess()) kept = glimpse;
      }
    }
  }
  return worst;
}

// Such results settle nothing, but they do show whether more trials are worth the time.
void AdviseWhereToLook(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  constexpr size_t kMostShown = 10;
  const std::map<std::string, Glimpse> glimpses = GlimpsesOf(evidence, policy);
  if (glimpses.empty()) return;
  std::vector<Glimpse> slower;
  for (const auto& [name, glimpse] : glimpses) {
    if (glimpse.Excess() > 1) slower.push_back(glimpse);
  }
  std::ranges::stable_sort(slower, std::greater(), &Glimpse::Excess);
  verdict.add_advice(absl::StrCat("At face value, the tolerance is passed in ", slower.size(),
                                  " of ", Counted(glimpses.size(), "benchmark"),
                                  slower.empty() ? "." : ", worst first:"));
  for (const Glimpse& glimpse : slower | std::views::take(kMostShown)) {
    const v1::Benchmark& benchmark = glimpse.benchmark;
    verdict.add_advice(
        absl::StrCat(benchmark.name(), ": ", FormatChange(glimpse.Slowdown()), ", from ",
                     FormatValue(ValueOf(glimpse.before, benchmark), benchmark.unit()), " to ",
                     FormatValue(ValueOf(glimpse.after, benchmark), benchmark.unit()),
                     " (tolerance ", FormatTolerance(benchmark.tolerance()), ")"));
  }
}

class Compare final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("baseline", baseline_, "A file of results, or a folder of them", {.required = true});
    flags.Add("candidate", candidate_, "Likewise", {.required = true});
    policy_.Declare(flags);
    files_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const v1::Policy rules, policy_.Load());
    RETURN_IF_ERROR(files_.LoadBothSides(baseline_, candidate_));
    SideReader reader(files_);
    ASSIGN_OR_RETURN(SidesByStack baseline, reader.Read(baseline_));
    ASSIGN_OR_RETURN(SidesByStack candidate, reader.Read(candidate_));
    files_.PrintNotes();
    ASSIGN_OR_RETURN(const Evidence evidence,
                     PairStacks(std::move(baseline), std::move(candidate)));
    const Policy policy = {.rules = rules, .now = absl::Now(), .allow_no_gpu = true};
    v1::Verdict verdict = Judge(evidence, policy);
    if (verdict.outcome() == v1::OUTCOME_INCONCLUSIVE) {
      if (reader.read_logs_of_several_hosts()) {
        verdict.add_advice(
            "If a scheduler chose the hosts of these logs, --pool-hosts takes them all as trials "
            "of the same ones.");
      }
      AdviseWhereToLook(evidence, policy, verdict);
    }
    PrintVerdict(verdict, format_);
    return ExitStatusOf(verdict.outcome());
  }

 private:
  std::string baseline_;
  std::string candidate_;
  PolicyFlags policy_;
  ResultFiles files_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> CompareCommand() { return std::make_unique<Compare>(); }

}  // namespace gpugate
