#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "formats/reports/markup.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_formats.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

class Suite {
 public:
  // `result` is "failure", "error", "skipped", or empty for a pass.
  void Add(const std::string& where, const std::string& name, const std::string& result,
           const std::string& message) {
    ++tests_;
    ++counts_[result];
    absl::StrAppendFormat(
        &cases_, "    <testcase classname=\"%s\" name=\"%s\">%s</testcase>\n",
        EscapeXml(where.empty() ? "gpugate" : where), EscapeXml(name),
        result.empty() ? absl::StrCat("<system-out>", EscapeXml(message), "</system-out>")
                       : absl::StrFormat("<%s message=\"%s\"/>", result, EscapeXml(message)));
  }

  void Add(const google::protobuf::RepeatedPtrField<v1::Remark>& remarks,
           const std::string& result) {
    for (const v1::Remark& remark : remarks) {
      Add(FormatPlace(remark.subject()),
          absl::StrCat(remark.benchmark(), remark.benchmark().empty() ? "" : ": ", remark.kind()),
          result, remark.message());
    }
  }

  std::string Finish(const std::string& report) {
    return absl::StrFormat(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"gpugate\" tests=\"%d\" failures=\"%d\" errors=\"%d\" "
        "skipped=\"%d\">\n%s"
        "    <system-out>%s</system-out>\n  </testsuite>\n</testsuites>\n",
        tests_, counts_["failure"], counts_["error"], counts_["skipped"], cases_, report);
  }

 private:
  int tests_ = 0;
  std::map<std::string, int> counts_;
  std::string cases_;
};

}  // namespace

std::string VerdictJunit(const v1::Verdict& verdict) {
  const std::map<v1::Assessment, std::string> results = {{v1::ASSESSMENT_REGRESSED, "failure"},
                                                         {v1::ASSESSMENT_SUSPECT, "error"},
                                                         {v1::ASSESSMENT_WAIVED, "skipped"}};
  Suite suite;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    const auto result = results.find(comparison.assessment());
    suite.Add(WhereOf(comparison), comparison.benchmark().name(),
              result == results.end() ? "" : result->second,
              absl::StrCat("slowdown ", FormatSlowdown(comparison), ", tolerance ",
                           FormatTolerance(comparison.benchmark().tolerance())));
  }
  suite.Add(verdict.failures(), "failure");
  suite.Add(verdict.missing_evidence(), "error");
  suite.Add(verdict.not_covered(), "skipped");

  std::string report;
  for (const std::string text = VerdictText(verdict);
       const std::string_view line : absl::StrSplit(text, '\n')) {
    absl::StrAppend(&report, EscapeXml(line), "\n");
  }
  return suite.Finish(report);
}

}  // namespace gpugate
