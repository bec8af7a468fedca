#include "common/model/results.h"

#include <iostream>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/base/text.h"
#include "common/rpc/client.h"
#include "formats/reports/links_text.h"

namespace gpugate {
namespace {

class Results final : public Command {
 public:
  void Declare(Flags& flags) override {
    AddRunArgument(flags, id_, /*required=*/false);
    AddNodesFlag(flags, selector_);
    flags.Add("--stack", stack_, "Of a run with two stacks, only this one's trials");
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_, {"csv"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const v1::Run run, client->GetRun(id_));
    ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, client->ListTrials(run.id(), selector_));
    if (!selector_.empty()) {
      // An older coordinator sends every node's.
      ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, client->ListNodes(selector_));
      std::set<std::string> names;
      for (const v1::Node& node : nodes) names.insert(node.name());
      std::erase_if(trials, [&](const v1::Trial& trial) { return !Involves(trial, names); });
    }
    if (!stack_.empty()) {
      if (stack_ != run.spec().stack() && stack_ != run.spec().against())
        return absl::NotFoundError(
            absl::StrCat("run ", run.id(), " has no stack \"", stack_, "\""));
      std::erase_if(trials,
                    [this](const v1::Trial& trial) { return trial.stack().name() != stack_; });
    }
    if (run.state() != v1::RUN_STATE_DONE) {
      std::cerr << "run " << run.id() << " is "
                << EnumWord(v1::RunState_Name(run.state()), "RUN_STATE_")
                << "; these are the trials that it has\n";
    }
    PrintResults(trials, format_);
    if (format_ == "table" && run.has_links()) std::cout << '\n' << LinksText(run.links());
    return kExitPass;
  }

 private:
  int id_ = 0;
  std::string selector_;
  std::string stack_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> ResultsCommand() { return std::make_unique<Results>(); }

}  // namespace gpugate
