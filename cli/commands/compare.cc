#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/command.h"
#include "cli/import/result_files.h"
#include "cli/policy_file.h"
#include "common/results.h"
#include "coordinator/gate/judge.h"

namespace gpugate {
namespace {

using SidesByStack = std::map<std::string, Side>;

absl::StatusOr<SidesByStack> ReadSide(ResultFiles& files, const std::string& path) {
  SidesByStack sides;
  RETURN_IF_ERROR(files.Read({path}, [&](const v1::Trial& trial, const auto& /*file*/) {
    Side& side = sides[trial.stack().name()];
    // Different stacks are never pooled: a node's latest displaces the rest.
    const auto seen = side.nodes().find(trial.node());
    if (seen != side.nodes().end() && !seen->second.stack.versions().empty() &&
        !trial.stack().versions().empty() &&
        Fingerprint(seen->second.stack) != Fingerprint(trial.stack()))
      side.Forget(trial.node());
    side.Add(trial);
  }));
  return sides;
}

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
    ASSIGN_OR_RETURN(SidesByStack baseline, ReadSide(files_, baseline_));
    ASSIGN_OR_RETURN(SidesByStack candidate, ReadSide(files_, candidate_));
    if (baseline.empty() || candidate.empty()) {
      return absl::InvalidArgumentError((baseline.empty() ? baseline_ : candidate_) +
                                        " holds no results");
    }
    ASSIGN_OR_RETURN(const Evidence evidence,
                     PairStacks(std::move(baseline), std::move(candidate)));
    const v1::Verdict verdict =
        Judge(evidence, {.rules = rules, .now = absl::Now(), .allow_no_gpu = true});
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
