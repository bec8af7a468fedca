#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/report/json.h"
#include "common/text.h"

namespace gpugate {
namespace {

class Baseline final : public Command {
 public:
  void Declare(Flags& flags) override {
    Flags accept = flags.AddCommand("accept", "Make a run the baseline of its nodes", [] {});
    AddRunArgument(accept, id_, /*required=*/false);
    accept.Add("--name", name_, "Selected later as baseline=NAME");
    accept.Add("--with-failures", with_failures_, "Even on nodes where some results are failures");
    AddCoordinatorFlag(accept, coordinator_);
    AddFormatFlag(accept, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, Client::Connect(coordinator_));
    ASSIGN_OR_RETURN(const v1::Run run, client->GetRun(id_));
    v1::AcceptBaselineRequest request;
    request.set_run(run.id());
    request.set_name(name_);
    request.set_allow_failures(with_failures_);
    ASSIGN_OR_RETURN(const v1::AcceptBaselineResponse accepted, client->AcceptBaseline(request));
    if (accepted.nodes().empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "no node has finished run ", run.id(),
          with_failures_ ? "" : " without failures; --with-failures accepts those that had some"));
    }
    std::cout << (format_ == "json"
                      ? Json(accepted)
                      : absl::StrCat("Run ", run.id(), " is now the baseline \"", name_, "\" of ",
                                     accepted.nodes_size(), " of its ",
                                     Counted(run.tasks_size(), "node"), ".\n"));
    return kExitPass;
  }

 private:
  int id_ = 0;
  std::string name_ = "default";
  bool with_failures_ = false;
  std::string coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> BaselineCommand() { return std::make_unique<Baseline>(); }

}  // namespace gpugate
