#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/base/text.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Dismiss final : public Command {
 public:
  void Declare(Flags& flags) override {
    AddRunArgument(flags, id_, /*required=*/true);
    flags.Add("--reason", reason_, "Why its faults are not the stack's; goes on record",
              {.required = true});
    flags.Add("--and-earlier", and_earlier_,
              "Also the earlier runs that failed on its driver and stack");
    AddNodesFlag(flags, selector_);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    v1::DismissFaultsRequest request;
    request.set_run(id_);
    request.set_nodes(selector_);
    request.set_reason(Printable(reason_));
    ASSIGN_OR_RETURN(auto dismissed, client->Call<v1::DismissFaultsResponse>(request));
    if (and_earlier_) {
      request.set_earlier(true);
      ASSIGN_OR_RETURN(const auto earlier, client->Call<v1::DismissFaultsResponse>(request));
      dismissed.mutable_runs()->MergeFrom(earlier.runs());
    }
    std::cout << (format_ == "json"
                      ? Json(dismissed)
                      : absl::StrCat(
                            "The faults of run ", id_,
                            and_earlier_
                                ? " and of " + Counted(dismissed.runs_size() - 1, "earlier run")
                                : "",
                            " are set aside on ", Counted(dismissed.nodes_size(), "node"), ".\n"));
    return kExitPass;
  }

 private:
  int id_ = 0;
  std::string reason_;
  bool and_earlier_ = false;
  std::string selector_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> DismissCommand() { return std::make_unique<Dismiss>(); }

}  // namespace gpugate
