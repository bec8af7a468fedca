#include "cli/support/run_flags.h"

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/soak_flag.h"
#include "common/base/environment.h"
#include "common/base/printable_message.h"
#include "common/model/limits.h"
#include "common/model/run_settings.h"
#include "common/model/suite_file.h"

namespace gpugate {

void RunFlags::Declare(Flags& flags) {
  flags.Add("pattern", patterns_, "Run only these benchmarks of the suite");
  flags.Add(
      "--suite", suite_,
      "quick, full, nccl, all, soak, workload-NAME, a YAML file, or links to look for slow nodes");
  flags.Add("--stack", stack_, "The stack to measure");
  flags.Add("--trials", trials_, "Passes over the suite", 1, kMostTrials);
  AddSoakFlag(flags, soak_);
  AddNodesFlag(flags, selector_);
  flags.Add("--group", group_,
            "Run only collectives, over all, pairs or label:KEY; or within each node");
  flags.Add("--exhaustive", exhaustive_, "With --suite links, try every pair of nodes");
  flags.Add("--calls", calls_, "Timed calls of each collective, and as many verified ones", 1,
            kMostIterations);
  flags.Add("--env", settings_, "KEY=VALUE for the runners, such as NCCL_ALGO=Ring; repeatable");
}

absl::StatusOr<v1::RunSpec> RunFlags::Spec() const {
  ASSIGN_OR_RETURN(const Suite suite, FindSuite(suite_));
  v1::RunSpec spec;
  suite.PutInto(spec);
  spec.set_stack(stack_);
  spec.set_trials(trials_);
  spec.set_nodes(selector_);
  spec.set_group(group_);
  spec.set_exhaustive(exhaustive_);
  spec.mutable_iterations()->set_timed(calls_);
  spec.mutable_iterations()->set_verified(calls_);
  spec.mutable_benchmarks()->Assign(patterns_.begin(), patterns_.end());
  RETURN_IF_ERROR(MakeSoak(soak_, spec));
  MakePrintable(spec);
  ASSIGN_OR_RETURN(const Environment settings, ParseAssignments(settings_, "--env"));
  for (const auto& [name, value] : settings) {
    RETURN_IF_ERROR(CheckRunSetting(name, value));
    (*spec.mutable_settings())[name] = value;
  }
  return spec;
}

}  // namespace gpugate
