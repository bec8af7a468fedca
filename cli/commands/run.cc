#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/run_flags.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "common/rpc/client.h"
#include "common/rpc/run_progress.h"
#include "formats/reports/json.h"
#include "formats/reports/links_text.h"
#include "formats/reports/results_text.h"

namespace gpugate {
namespace {

class StartRun final : public Command {
 public:
  void Declare(Flags& flags) override {
    what_.Declare(flags);
    flags.Add("--against", against_,
              "A second stack, which takes turns with --stack in each of the trials");
    flags.Add("--wait", wait_, "Show progress until the run ends, then its results");
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    v1::CreateRunRequest request;
    ASSIGN_OR_RETURN(*request.mutable_spec(), what_.Spec());
    if (!against_.empty()) {
      request.mutable_spec()->set_against(Printable(against_));
      request.mutable_spec()->set_trials(2 * request.spec().trials());
    }
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const auto created, client->Call<v1::CreateRunResponse>(request));
    if (const auto& offline = created.offline_nodes(); !offline.empty()) {
      std::cerr << "gpugate: the run leaves out " << Counted(offline.size(), "offline node") << ": "
                << FormatFirst({offline.begin(), offline.end()}) << '\n';
    }
    v1::Run run = created.run();
    if (!against_.empty()) {
      std::cerr << absl::StrFormat(
          "To judge it: gpugate gate --baseline run=%1$d,stack=%2$s --candidate "
          "run=%1$d,stack=%3$s --wait\n",
          run.id(), run.spec().stack(), run.spec().against());
    }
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
      if (run.has_links()) std::cout << '\n' << LinksText(run.links());
    }
    // A fault that was found outranks the work that was not done.
    const v1::LinkReport& links = run.links();
    if (ExitStatusOf(trials) == kExitFail ||
        links.slow_nodes_size() + links.slow_links_size() > 0) {
      if (const absl::Status done = CheckDone(run); !done.ok()) ReportError("gpugate", done);
      return kExitFail;
    }
    RETURN_IF_ERROR(CheckDone(run));
    return links.undecided_nodes().empty() ? kExitPass : kExitInconclusive;
  }

 private:
  RunFlags what_;
  std::string against_;
  bool wait_ = false;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> RunCommand() { return std::make_unique<StartRun>(); }

}  // namespace gpugate
