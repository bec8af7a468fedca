#include "formats/reports/findings_text.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/results.h"
#include "formats/reports/table.h"

namespace gpugate {

namespace {

std::string DoctorSummary(const v1::DoctorReport& report) {
  const bool upgrade = !report.driver().empty();
  const std::string nothing = upgrade ? "nothing found that it would break" : "no problems found";
  std::string text =
      absl::StrCat("Stack ", Printable(report.stack()), upgrade ? " with driver " : "",
                   Printable(report.driver()), ": ",
                   report.findings().empty() ? nothing : CountFindings(report.findings()), ".\n");
  if (!report.present_findings().empty()) {
    absl::StrAppend(&text, "It has ", CountFindings(report.present_findings()),
                    " already; run gpugate doctor without --driver for the details.\n");
  }
  if (!report.other_stacks_with_errors().empty()) {
    absl::StrAppend(&text, "These other stacks would not work here, and --stack NAME says why: ",
                    Printable(absl::StrJoin(report.other_stacks_with_errors(), ", ")), "\n");
  }
  return text;
}

}  // namespace

std::string FindingText(const v1::Finding& finding) {
  std::string text = absl::StrCat(SeverityName(finding.severity()), " [", Printable(finding.id()),
                                  "]: ", Printable(finding.summary()), "\n");
  for (const std::string& line : finding.evidence()) {
    absl::StrAppend(&text, "    ", Printable(line), "\n");
  }
  return absl::StrCat(text, "  fix: ", Printable(finding.fix()), "\n");
}

std::string DoctorText(const v1::DoctorReport& report) {
  std::string text;
  for (const v1::Finding& finding : report.findings()) text += FindingText(finding) + "\n";
  Table proofs({});
  for (const v1::Proof& proof : report.proofs()) {
    proofs.Add({StatusName(proof.status()), proof.name(),
                proof.status() == v1::STATUS_SKIPPED ? proof.message() : ""});
  }
  if (!proofs.empty()) absl::StrAppend(&text, proofs.Text(), "\n");
  return text + DoctorSummary(report);
}

std::string CountFindings(const google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  std::vector<std::string> counts;
  for (const v1::Severity severity : {v1::SEVERITY_ERROR, v1::SEVERITY_WARNING}) {
    const auto count = std::ranges::count(findings, severity, &v1::Finding::severity);
    if (count > 0) counts.push_back(Counted(count, SeverityName(severity)));
  }
  return counts.empty() ? "ok" : absl::StrJoin(counts, ", ");
}

std::string SeverityName(v1::Severity severity) {
  return EnumWord(v1::Severity_Name(severity), "SEVERITY_");
}

}  // namespace gpugate
