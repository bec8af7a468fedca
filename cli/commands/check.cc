#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/support/command.h"
#include "cli/support/embedded_cluster.h"
#include "cli/support/local_gate.h"
#include "cli/support/local_node.h"
#include "cli/support/soak_flag.h"
#include "cli/support/stack_mixer.h"
#include "cli/support/work_flags.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "common/model/policy_file.h"
#include "common/model/suites.h"
#include "common/rpc/live_gate.h"
#include "formats/reports/json.h"
#include "formats/reports/results_text.h"
#include "gate/baseline_noise.h"
#include "gate/statistics.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {
namespace {

bool HasFaultOfEarlierRun(const v1::CheckReport& report) {
  return std::ranges::any_of(report.verdict().failures(), [&](const v1::Remark& failure) {
    return std::ranges::any_of(failure.runs(), [&](int run) { return run < report.run(); });
  });
}

void WarnOfNoisyBaseline(const v1::CheckReport& report, const v1::Policy& policy) {
  Side baseline;
  for (const v1::Trial& trial : report.trials()) baseline.Add(trial);
  const BaselineNoise noise = FindNoise(baseline, {.rules = policy});
  if (noise.benchmarks.empty()) return;
  std::cerr << "gpugate: the baseline is noisy on " << Printable(FormatSome(noise.benchmarks))
            << ", so a later check may be inconclusive. Before you upgrade, record it again with "
               "--accept, on a quieter host or with --trials "
            << noise.trials_needed << ".\n";
}

class Check final : public Command {
 public:
  void Declare(Flags& flags) override {
    work_.Declare(flags);
    stack_.Declare(flags);
    flags.Add("--against", against_, "Judge this stack against --stack, side by side");
    flags.Add("--only", only_, "Take only this component or setting from --against; repeatable");
    flags.Add("--trials", trials_,
              "Passes over the suite: 8, or for a command or two stacks as many as it takes",
              kFewestTrials, kMostTrials);
    AddSoakFlag(flags, soak_);
    flags.Add("--state-dir", state_dir_, "Where baselines are kept [~/.local/state/gpugate/HOST]");
    flags.Add("--accept", accept_, "Make this measurement the baseline, in place of judging it");
    flags.Add("--with-failures", with_failures_,
              "With --accept: even if some results are failures");
    flags.Add("--dismiss", dismissal_, "Set earlier faults on this stack aside, for this reason");
    flags.Add("--share-gpus", share_gpus_, "Use the GPUs even while another job does");
    AddTimeoutFlag(flags, runner_.timeout);
    policy_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR(stack_.Resolve());
    ASSIGN_OR_RETURN(const v1::Policy policy, policy_.Load());
    ASSIGN_OR_RETURN(against_, stack_.Name(against_));
    if (!against_.empty() && (accept_ || against_ == stack_.name())) {
      return absl::InvalidArgumentError(
          "--against needs a stack other than --stack, and records no baseline");
    }
    if (with_failures_ && !accept_)
      return absl::InvalidArgumentError("--with-failures goes with --accept");
    AgentConfig config = stack_.config();
    ASSIGN_OR_RETURN(v1::RunSpec spec, work_.Resolve(config));
    RETURN_IF_ERROR(MixIfAsked(config));
    if (state_dir_.empty()) {
      ASSIGN_OR_RETURN(state_dir_, DefaultStateDir());
    }
    CatchStopSignals();
    runner_.cancelled = StopRequested;
    ASSIGN_OR_RETURN(const auto fleet, EmbeddedCluster::Start({.state_dir = state_dir_,
                                                               .runner = runner_,
                                                               .config = config,
                                                               .share_gpus = share_gpus_}));
    RETURN_IF_ERROR(FindStack(fleet->inventory(), stack_.name()).status());
    if (!against_.empty()) {
      RETURN_IF_ERROR(FindStack(fleet->inventory(), against_).status());
    }
    spec.set_stack(stack_.name());
    spec.set_against(against_);
    ASSIGN_OR_RETURN(const int trials, ChooseTrials(fleet->client(), spec));
    spec.set_trials(against_.empty() ? trials : 2 * trials);
    RETURN_IF_ERROR(MakeSoak(soak_, spec));
    ASSIGN_OR_RETURN(const v1::CheckReport report, MeasureAndJudge(fleet->client(), spec, policy));
    Print(report);
    if (report.baseline_recorded()) WarnOfNoisyBaseline(report, policy);
    return report.has_verdict() ? ExitStatusOf(report.verdict().outcome()) : kExitPass;
  }

 private:
  absl::Status MixIfAsked(AgentConfig& config) {
    if (only_.empty()) return absl::OkStatus();
    if (against_.empty()) return absl::InvalidArgumentError("--only goes with --against");
    ASSIGN_OR_RETURN(mixer_, StackMixer::Create(config.stacks, stack_.name(), against_));
    ASSIGN_OR_RETURN(StackConfig mix, mixer_->Mix({only_.begin(), only_.end()}));
    // Its faults are remembered under its name.
    std::ranges::sort(only_);
    against_ = mix.name =
        absl::StrCat(stack_.name(), "-with-", absl::StrJoin(only_, "-"), "-of-", against_);
    config.stacks.push_back(std::move(mix));
    return absl::OkStatus();
  }

  // For each stack. A gate that can add trials starts with few, but a baseline gets no more later.
  absl::StatusOr<int> ChooseTrials(Client& client, const v1::RunSpec& spec) const {
    if (trials_ > 0) return trials_;
    if (!against_.empty()) return kFirstSequentialTrials;
    if (!work_.has_command() || accept_) return kDefaultTrials;
    ASSIGN_OR_RETURN(const std::vector<v1::Baseline> baselines,
                     client.CallPages(v1::ListBaselinesRequest(),
                                      &v1::ListBaselinesResponse::mutable_baselines));
    return std::ranges::count(baselines, spec.suite(), &v1::Baseline::suite) > 0
               ? kFirstSequentialTrials
               : kDefaultTrials;
  }

  absl::StatusOr<v1::CheckReport> MeasureAndJudge(Client& client, const v1::RunSpec& spec,
                                                  const v1::Policy& policy) const {
    ASSIGN_OR_RETURN(v1::CheckReport report, MeasureHere(client, spec));
    if (!dismissal_.empty()) {
      RETURN_IF_ERROR(DismissEarlierFaults(client, report.run()));
    }
    if (!against_.empty()) {
      RETURN_IF_ERROR(JudgePairs(client, spec, policy, report));
      return report;
    }
    if (accept_) {
      ASSIGN_OR_RETURN(const bool accepted, Accept(client, report.run()));
      report.set_baseline_recorded(accepted);
      if (accepted) return report;
    }

    v1::GateRequest gate;
    gate.set_candidate(absl::StrCat("run=", report.run()));
    gate.set_record_first_baseline(true);
    *gate.mutable_policy() = policy;
    gate.set_allow_no_gpu(true);
    ASSIGN_OR_RETURN(const v1::Verdict verdict, RunLiveGate(client, gate));
    report.set_baseline_recorded(verdict.outcome() == v1::OUTCOME_UNSPECIFIED);
    if (!report.baseline_recorded()) *report.mutable_verdict() = verdict;
    return report;
  }

  absl::Status DismissEarlierFaults(Client& client, int run) const {
    v1::DismissFaultsRequest request;
    request.set_run(run);
    request.set_reason(Printable(dismissal_));
    request.set_earlier(true);
    ASSIGN_OR_RETURN(const auto dismissed, client.Call<v1::DismissFaultsResponse>(request));
    std::cerr << "gpugate: set aside the faults of "
              << Counted(dismissed.runs_size(), "earlier run") << " on this stack\n";
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Accept(Client& client, int run) const {
    v1::AcceptBaselineRequest request;
    request.set_run(run);
    request.set_allow_failures(with_failures_);
    ASSIGN_OR_RETURN(const auto accepted, client.Call<v1::AcceptBaselineResponse>(request));
    return !accepted.nodes().empty();
  }

  void Print(const v1::CheckReport& report) const {
    const std::vector<v1::Trial> trials(report.trials().begin(), report.trials().end());
    if (format_ != "table") std::cerr << NoGpuNotice(trials);
    if (format_ == "json") {
      std::cout << Json(report);
    } else if (format_ != "table") {
      PrintVerdict(report.verdict(), format_);
    } else if (report.baseline_recorded()) {
      std::cout << ResultsText(trials) << "\nRecorded a baseline in " << Printable(state_dir_)
                << ". After an upgrade, run gpugate check again.\n";
    } else {
      PrintVerdict(report.verdict(), format_);
      if (!report.gpu_measured()) std::cout << '\n' << NoGpuNotice(trials);
      if (against_.empty() && (!report.verdict().stack_changes().empty() ||
                               report.verdict().outcome() != v1::OUTCOME_PASS)) {
        std::cout << "\nThe baseline is unchanged. gpugate check --accept"
                  << (ExitStatusOf(trials) == kExitFail ? " --with-failures" : "")
                  << " replaces it.\n";
      }
      if (HasFaultOfEarlierRun(report))
        std::cout << "gpugate check --dismiss REASON sets the faults of earlier runs aside.\n";
    }
  }

  WorkFlags work_;
  StackChoice stack_;
  std::string against_;
  PolicyFlags policy_;
  std::vector<std::string> only_;
  std::optional<StackMixer> mixer_;
  int trials_ = 0;
  absl::Duration soak_;
  std::string state_dir_;
  bool accept_ = false;
  bool with_failures_ = false;
  std::string dismissal_;
  bool share_gpus_ = false;
  RunnerOptions runner_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> CheckCommand() { return std::make_unique<Check>(); }

}  // namespace gpugate
