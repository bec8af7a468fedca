#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "formats/reports/analysis_outlines.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Outliers final : public Command {
 public:
  void Declare(Flags& flags) override {
    AddNodesFlag(flags, selector_);
    flags.Add("--run", run_, "Look only at this run, in place of each node's latest results", 1,
              std::numeric_limits<int>::max());
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    v1::FindOutliersRequest request;
    request.set_nodes(selector_);
    request.set_run(run_);
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const auto found, client->Call<v1::FindOutliersResponse>(request));
    std::cout << (format_ == "json" ? Json(found)
                                    : OutlineText(OutliersOutline(found), /*most_rows=*/50));
    return ExitStatusOf(OutcomeOfOutliers(found));
  }

 private:
  std::string selector_;
  int run_ = 0;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> OutliersCommand() { return std::make_unique<Outliers>(); }

}  // namespace gpugate
