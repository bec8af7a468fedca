#include "formats/reports/verdicts_table.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "formats/reports/page_html.h"
#include "formats/reports/values.h"

namespace gpugate {

Table VerdictsTable(std::span<const v1::VerdictSummary> verdicts) {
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
               verdict.reason()},
              VerdictPath(verdict.id()));
  }
  return table;
}

}  // namespace gpugate
