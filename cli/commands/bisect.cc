#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/diagnosis.h"
#include "cli/support/command.h"
#include "cli/support/embedded_cluster.h"
#include "cli/support/local_gate.h"
#include "cli/support/local_node.h"
#include "cli/support/stack_mixer.h"
#include "cli/support/work_flags.h"
#include "common/base/printable_message.h"
#include "common/model/policy_file.h"
#include "common/model/suites.h"
#include "formats/reports/bisect_outline.h"
#include "formats/reports/json.h"
#include "gate/bisection.h"

namespace gpugate {
namespace {

class BisectStacks final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--good", good_word_, "The stack that works: a name or a folder", {.required = true});
    flags.Add("--bad", bad_word_, "The stack that is slower, wrong or crashes", {.required = true});
    work_.Declare(flags);
    stacks_.DeclareConfig(flags);
    flags.Add("--share-gpus", agent_.share_gpus, "Use the GPUs even while another job does");
    AddTimeoutFlag(flags, agent_.runner.timeout);
    policy_flags_.Declare(flags);
    AddFormatFlag(flags, format_, {"markdown"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR(stacks_.Resolve());
    ASSIGN_OR_RETURN(policy_, policy_flags_.Load());
    ASSIGN_OR_RETURN(const std::string good, stacks_.Name(good_word_));
    ASSIGN_OR_RETURN(const std::string bad, stacks_.Name(bad_word_));
    if (good_word_ == bad_word_)
      return absl::InvalidArgumentError("--good and --bad name the same stack");
    agent_.config = stacks_.config();
    ASSIGN_OR_RETURN(spec_, work_.Resolve(agent_.config));
    ASSIGN_OR_RETURN(StackMixer mixer, StackMixer::Create(stacks_.configs(), good, bad));
    spec_.set_stack(good);
    spec_.set_trials(2 * kFirstSequentialTrials);
    CatchStopSignals();
    agent_.runner.cancelled = StopRequested;
    // A mix is no installation that anybody would keep, and only what it does is of interest.
    agent_.asks_doctor = false;

    std::cerr << "bisect: " << good << " against " << bad << '\n';
    ASSIGN_OR_RETURN(const v1::CheckReport whole, JudgeAgainst(bad, agent_, ""));
    const auto try_mix = [&](const Components& from_bad,
                             const std::string& benchmark) -> absl::StatusOr<v1::CheckReport> {
      std::cerr << "bisect: " << good << " with " << absl::StrJoin(from_bad, ", ") << " of " << bad
                << '\n';
      AgentOptions agent = agent_;
      ASSIGN_OR_RETURN(StackConfig mix, mixer.Mix(from_bad));
      mix.name = good + "-mixed";
      agent.config.stacks.push_back(mix);
      absl::StatusOr<v1::CheckReport> judged = JudgeAgainst(mix.name, std::move(agent), benchmark);
      if (StopRequested()) return absl::CancelledError("interrupted");
      return judged;
    };
    ASSIGN_OR_RETURN(v1::BisectReport report, Bisect(whole, mixer.differing(), try_mix));
    for (v1::Culprit& culprit : *report.mutable_culprits()) {
      culprit.set_good(mixer.ValueInFirst(culprit.component()));
      culprit.set_bad(mixer.ValueInSecond(culprit.component()));
      culprit.set_command(CommandThatShows(culprit));
    }
    MakePrintable(report);
    Print(report);
    return ExitStatusOf(report.outcome());
  }

 private:
  // In a store of its own, so that no mix is held to the faults of another.
  absl::StatusOr<v1::CheckReport> JudgeAgainst(const std::string& stack, AgentOptions agent,
                                               const std::string& benchmark) const {
    ASSIGN_OR_RETURN(const TemporaryFolder state, TemporaryFolder::Create());
    agent.state_dir = state.path();
    ASSIGN_OR_RETURN(const auto cluster, EmbeddedCluster::Start(std::move(agent)));
    v1::RunSpec spec = spec_;
    spec.set_against(stack);
    if (!benchmark.empty()) {
      spec.clear_benchmarks();
      spec.add_benchmarks(benchmark);
    }
    ASSIGN_OR_RETURN(v1::CheckReport report, MeasureHere(cluster->client(), spec));
    RETURN_IF_ERROR(JudgePairs(cluster->client(), spec, policy_, report));
    return report;
  }

  std::string CommandThatShows(const v1::Culprit& culprit) const {
    std::vector<std::string> words = {"gpugate",  "check",     "--stack",
                                      good_word_, "--against", bad_word_};
    Components components(culprit.together_with().begin(), culprit.together_with().end());
    components.insert(culprit.component());
    for (const std::string& component : components)
      words.insert(words.end(), {"--only", component});
    if (!stacks_.config_file().empty())
      words.insert(words.end(), {"--config", stacks_.config_file()});
    std::ranges::copy(policy_flags_.Words(), std::back_inserter(words));
    std::ranges::copy(work_.Words(culprit.benchmark()), std::back_inserter(words));
    return absl::StrJoin(
        words, " ", [](std::string* out, const std::string& word) { out->append(Quoted(word)); });
  }

  void Print(const v1::BisectReport& report) const {
    constexpr size_t kMostRows = 100;
    if (format_ == "json") std::cout << Json(report);
    if (format_ == "table") std::cout << OutlineText(BisectOutline(report), kMostRows);
    if (format_ == "markdown") std::cout << OutlineMarkdown(BisectOutline(report), kMostRows);
  }

  std::string good_word_;
  std::string bad_word_;
  WorkFlags work_;
  StackChoice stacks_;
  AgentOptions agent_;
  PolicyFlags policy_flags_;
  std::string format_;
  v1::Policy policy_;
  v1::RunSpec spec_;
};

}  // namespace

std::unique_ptr<Command> BisectCommand() { return std::make_unique<BisectStacks>(); }

}  // namespace gpugate
