#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report/json.h"
#include "cli/report/results_text.h"
#include "common/suites.h"
#include "common/text.h"

namespace gpugate {
namespace {

class StartRun final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("pattern", patterns_, "Run only these benchmarks of the suite");
    flags.Add("--suite", suite_, "The benchmarks to run");
    flags.Add("--stack", stack_, "The stack to measure");
    flags.Add("--trials", trials_, "Passes over the suite", 1, kMostTrials);
    flags.Add("--wait", wait_, "Show progress until the run ends, then its results");
    AddNodesFlag(flags, selector_);
    AddEndpointFlags(flags, coordinator_);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR(SuitePatterns(suite_).status());
    ASSIGN_OR_RETURN(const auto client, Client::Connect(coordinator_));
    ASSIGN_OR_RETURN(v1::Run run, client->CreateRun(Spec()));
    const std::string nodes = Counted(run.tasks_size(), "node");
    if (!wait_) {
      std::cout << (format_ == "json"
                        ? Json(run)
                        : absl::StrCat("Run ", run.id(), " is queued on ", nodes, ".\n"));
      return kExitPass;
    }

    ASSIGN_OR_RETURN(run, WaitForRun(*client, run.id(), absl::StrCat("run ", run.id())));
    ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, client->ListTrials(run.id()));
    if (format_ == "json") {
      std::cerr << NoGpuNotice(trials);
      std::cout << Json(run);
    } else if (!trials.empty()) {
      std::cout << "Run " << run.id() << " on " << nodes << "\n\n" << ResultsText(trials);
    }
    RETURN_IF_ERROR(CheckDone(run));
    return ExitStatusOf(trials);
  }

 private:
  v1::RunSpec Spec() const {
    v1::RunSpec spec;
    spec.set_suite(suite_);
    spec.set_stack(stack_);
    spec.set_trials(trials_);
    spec.set_nodes(selector_);
    spec.mutable_benchmarks()->Assign(patterns_.begin(), patterns_.end());
    return spec;
  }

  std::vector<std::string> patterns_;
  std::string suite_ = std::string(kDefaultSuite);
  std::string stack_ = std::string(kDefaultStack);
  int trials_ = kDefaultTrials;
  bool wait_ = false;
  std::string selector_;
  Endpoint coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> RunCommand() { return std::make_unique<StartRun>(); }

}  // namespace gpugate
