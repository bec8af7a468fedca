#include <map>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "formats/reports/markup.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_formats.h"
#include "formats/reports/verdict_outline.h"
#include "pugixml.hpp"

namespace gpugate {
namespace {

// `result` is "failure", "error", "skipped", or empty for a pass.
void AddCase(pugi::xml_node suite, const std::string& where, const std::string& name,
             const std::string& result, const std::string& message) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = XmlPrintable(where.empty() ? "gpugate" : where);
  test.append_attribute("name") = XmlPrintable(name);
  if (result.empty()) {
    test.append_child("system-out").text() = XmlPrintable(message);
  } else {
    test.append_child(result).append_attribute("message") = XmlPrintable(message);
  }
}

size_t CountCases(pugi::xml_node suite, const std::string& result) {
  return suite.select_nodes(("testcase/" + result).c_str()).size();
}

// The outcome is a case of its own, unless the other cases already show that it is no pass.
void AddOutcome(pugi::xml_node suite, const v1::Verdict& verdict) {
  std::string result = verdict.outcome() == v1::OUTCOME_FAIL ? "failure" : "error";
  if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) {
    result = "skipped";  // A baseline was recorded, which is neither a pass nor a fault.
  } else if (verdict.outcome() == v1::OUTCOME_PASS) {
    result = Waived(verdict).empty() ? "" : "skipped";
  } else if (CountCases(suite, result) > 0) {
    return;
  }
  const ReportOutline outline = Outline(verdict);
  AddCase(suite, "", "verdict", result, outline.outcome + ": " + outline.reason);
}

}  // namespace

std::string VerdictJunit(const v1::Verdict& verdict) {
  std::map<v1::Assessment, std::string> results = {{v1::ASSESSMENT_REGRESSED, "failure"},
                                                   {v1::ASSESSMENT_SUSPECT, "error"},
                                                   {v1::ASSESSMENT_WAIVED, "skipped"}};
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    AddCase(suite, WhereOf(comparison), comparison.benchmark().name(),
            results[comparison.assessment()],
            absl::StrCat("slowdown ", FormatSlowdown(comparison), ", tolerance ",
                         FormatTolerance(comparison.benchmark().tolerance()),
                         comparison.waiver().empty() ? "" : ", waiver: ", comparison.waiver()));
  }
  for (const auto& [remarks, result] : {std::pair(&verdict.failures(), "failure"),
                                        {&verdict.missing_evidence(), "error"},
                                        {&verdict.not_covered(), "skipped"}}) {
    for (const v1::Remark& remark : *remarks) {
      AddCase(
          suite, FormatPlace(remark.subject()),
          absl::StrCat(remark.benchmark(), remark.benchmark().empty() ? "" : ": ", remark.kind()),
          result, remark.message());
    }
  }
  AddOutcome(suite, verdict);
  suite.append_attribute("name") = "gpugate";
  suite.append_attribute("tests") = suite.select_nodes("testcase").size();
  suite.append_attribute("failures") = CountCases(suite, "failure");
  suite.append_attribute("errors") = CountCases(suite, "error");
  suite.append_attribute("skipped") = CountCases(suite, "skipped");

  std::string report;
  for (const std::string_view line : absl::StrSplit(VerdictText(verdict), '\n'))
    absl::StrAppend(&report, XmlPrintable(line), "\n");
  suite.append_child("system-out").text() = report;
  std::ostringstream xml;
  xml << R"(<?xml version="1.0" encoding="UTF-8"?>)" << '\n';
  document.save(xml, "  ", pugi::format_indent | pugi::format_no_declaration);
  return xml.str();
}

}  // namespace gpugate
