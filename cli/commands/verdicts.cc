#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "cli/support/command.h"
#include "cli/support/verdict_source.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string VerdictsText(const std::vector<v1::VerdictSummary>& verdicts) {
  if (verdicts.empty()) return "No verdicts.\n";
  Table table({"VERDICT", "TIME", "OUTCOME", "CANDIDATE", "NODES", "RUNS", "BASELINE RUNS",
               "BASELINE AGE", "REASON"});
  const auto numbers = [](const google::protobuf::RepeatedField<int32_t>& runs) {
    std::vector<std::string> texts;
    for (const int run : runs) texts.push_back(absl::StrCat(run));
    return FormatFirst(texts);
  };
  for (const v1::VerdictSummary& verdict : verdicts) {
    const absl::Duration age =
        FromTimestamp(verdict.create_time()) - FromTimestamp(verdict.baseline_time());
    table.Add({absl::StrCat(verdict.id()), FormatTime(verdict.create_time()),
               EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_"), verdict.candidate(),
               FormatFirst(absl::StrSplit(verdict.nodes(), ',')), numbers(verdict.candidate_runs()),
               numbers(verdict.baseline_runs()), verdict.has_baseline_time() ? FormatAge(age) : "",
               verdict.reason()});
  }
  return table.Text();
}

class Verdicts final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--limit", limit_, "How many of the latest to show", 1,
              std::numeric_limits<int>::max());
    flags.Add("--outcome", outcome_, "Show only these",
              {.choices = {"pass", "fail", "inconclusive"}});
    source_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(Client* const client, source_.Connect());
    v1::ListVerdictsRequest request;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
    if (v1::Outcome_Parse("OUTCOME_" + absl::AsciiStrToUpper(outcome_), &outcome))
      request.set_outcome(outcome);
    ASSIGN_OR_RETURN(
        const std::vector<v1::VerdictSummary> verdicts,
        client->CallPages(request, &v1::ListVerdictsResponse::mutable_verdicts, limit_));
    v1::ListVerdictsResponse list;
    list.mutable_verdicts()->Assign(verdicts.begin(), verdicts.end());
    std::cout << (format_ == "json" ? Json(list) : VerdictsText(verdicts));
    return kExitPass;
  }

 private:
  int limit_ = 20;
  std::string outcome_;
  VerdictSource source_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> VerdictsCommand() { return std::make_unique<Verdicts>(); }

}  // namespace gpugate
