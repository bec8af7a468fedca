#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Cancel final : public Command {
 public:
  void Declare(Flags& flags) override {
    AddRunArgument(flags, id_, /*required=*/true);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const v1::Run run, client->CancelRun(id_));
    if (format_ == "json") {
      std::cout << Json(run);
    } else {
      const bool cancelled = run.state() == v1::RUN_STATE_CANCELLED;
      std::cout << "Run " << id_ << (cancelled ? " is cancelled.\n" : " had already ended.\n");
    }
    return kExitPass;
  }

 private:
  int id_ = 0;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> CancelCommand() { return std::make_unique<Cancel>(); }

}  // namespace gpugate
