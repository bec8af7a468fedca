#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "cli/support/command.h"
#include "cli/support/period_flags.h"
#include "cli/support/verdict_source.h"
#include "formats/reports/json.h"
#include "formats/reports/verdicts_table.h"

namespace gpugate {
namespace {

class Verdicts final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--limit", limit_, "How many of the latest to show; 20 unless --since is given", 1,
              std::numeric_limits<int>::max());
    flags.Add("--outcome", outcome_, "Show only these",
              {.choices = {"pass", "fail", "inconclusive"}});
    source_.Declare(flags);
    period_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(Client* const client, source_.Connect());
    v1::ListVerdictsRequest request;
    RETURN_IF_ERROR(period_.PutInto(request));
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
    if (v1::Outcome_Parse("OUTCOME_" + absl::AsciiStrToUpper(outcome_), &outcome))
      request.set_outcome(outcome);
    ASSIGN_OR_RETURN(const std::vector<v1::VerdictSummary> verdicts,
                     client->CallPages(request, &v1::ListVerdictsResponse::mutable_verdicts,
                                       period_.MostToShow(limit_)));
    v1::ListVerdictsResponse list;
    list.mutable_verdicts()->Assign(verdicts.begin(), verdicts.end());
    const std::string text = verdicts.empty() ? "No verdicts.\n" : VerdictsTable(verdicts).Text();
    std::cout << (format_ == "json" ? Json(list) : text);
    return kExitPass;
  }

 private:
  int limit_ = 0;
  std::string outcome_;
  VerdictSource source_;
  PeriodFlags period_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> VerdictsCommand() { return std::make_unique<Verdicts>(); }

}  // namespace gpugate
