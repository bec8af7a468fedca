#include "common/model/results.h"

#include <unistd.h>

#include <iostream>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/base/text.h"
#include "common/model/packed_file.h"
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
    AddFormatFlag(flags, format_, {"csv", "packed"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    if (format_ == "packed" && isatty(STDOUT_FILENO) != 0)
      return absl::InvalidArgumentError("--format packed is not text; send it to a file with >");
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const v1::Run run, client->GetRun(id_));
    if (!stack_.empty() && stack_ != run.spec().stack() && stack_ != run.spec().against())
      return absl::NotFoundError(absl::StrCat("run ", run.id(), " has no stack \"", stack_, "\""));
    if (format_ == "packed") {
      PackedFileWriter writer(std::cout);
      RETURN_IF_ERROR(
          ReadChosen(*client, run.id(), [&](const v1::Trial& trial) { writer.Write(trial); }));
      writer.Finish();
    } else {
      std::vector<v1::Trial> trials;
      RETURN_IF_ERROR(ReadChosen(*client, run.id(),
                                 [&](v1::Trial trial) { trials.push_back(std::move(trial)); }));
      PrintResults(trials, format_);
    }
    if (run.state() != v1::RUN_STATE_DONE) {
      std::cerr << "run " << run.id() << " is "
                << EnumWord(v1::RunState_Name(run.state()), "RUN_STATE_")
                << "; these are the trials that it has\n";
    }
    if (format_ == "table" && run.has_links()) std::cout << '\n' << LinksText(run.links());
    return kExitPass;
  }

 private:
  absl::Status ReadChosen(Client& client, int run, absl::FunctionRef<void(v1::Trial)> use) const {
    // An older coordinator sends every node's.
    std::set<std::string> names;
    if (!selector_.empty()) {
      ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, client.ListNodes(selector_));
      for (const v1::Node& node : nodes) names.insert(node.name());
    }
    bool was_shrunk = false;
    RETURN_IF_ERROR(client.ReadTrials(run, selector_, [&](v1::Trial trial) {
      was_shrunk |= trial.medians_only();
      if ((selector_.empty() || Involves(trial, names)) &&
          (stack_.empty() || trial.stack().name() == stack_))
        use(std::move(trial));
    }));
    if (was_shrunk)
      std::cerr << "run " << run
                << " is past --keep-samples, and has only the median of each trial\n";
    return absl::OkStatus();
  }

  int id_ = 0;
  std::string selector_;
  std::string stack_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> ResultsCommand() { return std::make_unique<Results>(); }

}  // namespace gpugate
