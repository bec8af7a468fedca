#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/embedded_cluster.h"
#include "cli/support/local_node.h"
#include "cli/support/soak_flag.h"
#include "common/model/suites.h"
#include "common/rpc/run_progress.h"
#include "gate/statistics.h"

namespace gpugate {
namespace {

// Returns it once it has ended, done or not: the verdict says which nodes did not finish.
absl::StatusOr<v1::Run> RunToItsEnd(Client& client, const v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(const v1::Run run, client.CreateRun(spec));
  return WaitForRun(client, run.id(), absl::StrCat("run ", run.id(), ", ", spec.suite()));
}

class Qualify final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--nodes", selector_,
              "The nodes to qualify, such as 'gpu-1*'; without it, this machine");
    flags.Add("--soak", soak_, "How long to hold the GPUs under load");
    flags.Add("--trials", trials_, "Passes over the full suite", kFewestTrials, kMostTrials);
    stack_.Declare(flags);
    flags.Add("--state-dir", state_dir_, "For this machine: where check keeps its baselines");
    flags.Add("--share-gpus", share_gpus_,
              "For this machine: use the GPUs even while another job does");
    AddTimeoutFlag(flags, runner_.timeout);
    coordinator_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    soak_spec_.set_trials(1);
    RETURN_IF_ERROR(MakeSoak(soak_, soak_spec_));
    if (!selector_.empty()) {
      ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
      return MeasureAndJudge(*client);
    }
    if (state_dir_.empty()) {
      ASSIGN_OR_RETURN(state_dir_, DefaultStateDir());
    }
    RETURN_IF_ERROR(stack_.Resolve());
    CatchStopSignals();
    runner_.cancelled = StopRequested;
    ASSIGN_OR_RETURN(const auto cluster, EmbeddedCluster::Start({.state_dir = state_dir_,
                                                                 .runner = runner_,
                                                                 .config = stack_.config(),
                                                                 .share_gpus = share_gpus_}));
    RETURN_IF_ERROR(FindStack(cluster->inventory(), stack_.name()).status());
    return MeasureAndJudge(cluster->client());
  }

 private:
  absl::StatusOr<ExitStatus> MeasureAndJudge(Client& client) {
    v1::RunSpec spec;
    spec.set_suite("full");
    spec.set_stack(stack_.name());
    spec.set_nodes(selector_);
    spec.set_trials(trials_);
    ASSIGN_OR_RETURN(const v1::Run full, RunToItsEnd(client, spec));
    if (full.state() == v1::RUN_STATE_CANCELLED) return CheckDone(full);
    v1::QualifyRequest request;
    request.set_run(full.id());
    request.set_summary(true);

    // A node that could not finish would only be waited for again.
    std::vector<std::string> nodes;
    for (const v1::Task& task : full.tasks()) {
      if (task.state() == v1::RUN_STATE_DONE) nodes.push_back(task.node());
    }
    if (nodes.empty()) return CheckDone(full);
    spec.set_nodes(absl::StrJoin(nodes, ","));
    if (nodes.size() > 1) {
      spec.set_suite(kLinksSuite);
      const absl::StatusOr<v1::Run> links = RunToItsEnd(client, spec);
      // That is when no two of them are alike, and the verdict then says that links were not tried.
      if (!absl::IsFailedPrecondition(links.status())) {
        RETURN_IF_ERROR(links.status());
        request.set_links_run(links->id());
      }
    }
    spec.MergeFrom(soak_spec_);
    ASSIGN_OR_RETURN(const v1::Run soak, RunToItsEnd(client, spec));
    request.set_soak_run(soak.id());

    ASSIGN_OR_RETURN(const auto response, client.Call<v1::QualifyResponse>(request));
    return ShowVerdict(client, response.verdict(), format_);
  }

  std::string selector_;
  absl::Duration soak_ = absl::Minutes(10);
  v1::RunSpec soak_spec_;
  int trials_ = kDefaultTrials;
  StackChoice stack_;
  std::string state_dir_;
  bool share_gpus_ = false;
  RunnerOptions runner_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> QualifyCommand() { return std::make_unique<Qualify>(); }

}  // namespace gpugate
