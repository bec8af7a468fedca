#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/period_flags.h"
#include "formats/reports/analysis_outlines.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Changes final : public Command {
 public:
  void Declare(Flags& flags) override {
    period_.Declare(flags);
    AddNodesFlag(flags, selector_);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    v1::FindChangesRequest request;
    request.set_nodes(selector_);
    RETURN_IF_ERROR(period_.PutInto(request));
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const auto found, client->Call<v1::FindChangesResponse>(request));
    std::cout << (format_ == "json" ? Json(found)
                                    : OutlineText(ChangesOutline(found), /*most_rows=*/50));
    return found.series() == 0 ? kExitInconclusive : kExitPass;
  }

 private:
  PeriodFlags period_;
  std::string selector_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> ChangesCommand() { return std::make_unique<Changes>(); }

}  // namespace gpugate
