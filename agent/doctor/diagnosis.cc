#include "agent/doctor/diagnosis.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

std::string HowToSetLibraryPath(const Findings& diagnoses, const std::set<std::string>& unwanted,
                                const v1::Host& host) {
  std::vector<std::string> path;
  const auto add = [&](const std::string& folder) {
    if (!folder.empty() && !unwanted.contains(folder) && std::ranges::count(path, folder) == 0) {
      path.push_back(folder);
    }
  };
  for (const Diagnosis& diagnosis : diagnoses) add(diagnosis.fix.on_library_path);
  for (const std::string& folder : LibraryPathOf(host)) add(folder);
  return path.empty() ? "unset LD_LIBRARY_PATH"
                      : "export LD_LIBRARY_PATH=" + Quoted(absl::StrJoin(path, ":"));
}

}  // namespace

Fix Fix::TakeOffLibraryPath(std::string folder) {
  Fix fix;
  fix.off_library_path = std::move(folder);
  return fix;
}

Fix Fix::PutOnLibraryPath(std::string folder, std::string otherwise) {
  Fix fix(std::move(otherwise));
  fix.on_library_path = std::move(folder);
  return fix;
}

Diagnosis Error(Diagnosis diagnosis) {
  diagnosis.severity = v1::SEVERITY_ERROR;
  return diagnosis;
}

Diagnosis Warning(Diagnosis diagnosis) {
  diagnosis.severity = v1::SEVERITY_WARNING;
  return diagnosis;
}

std::vector<v1::Finding> ToFindings(const Findings& diagnoses, const v1::Host& host) {
  std::set<std::string> unwanted;
  for (const Diagnosis& diagnosis : diagnoses) unwanted.insert(diagnosis.fix.off_library_path);
  const std::string set_path = HowToSetLibraryPath(diagnoses, unwanted, host);

  std::vector<v1::Finding> findings;
  for (const Diagnosis& diagnosis : diagnoses) {
    v1::Finding finding;
    finding.set_severity(diagnosis.severity);
    finding.set_id(diagnosis.id);
    finding.set_subject(diagnosis.subject);
    finding.set_summary(diagnosis.summary);
    for (const std::string& line : diagnosis.evidence) {
      if (!line.empty()) finding.add_evidence(line);
    }
    const Fix& fix = diagnosis.fix;
    const bool sets_path =
        !fix.off_library_path.empty() ||
        (!fix.on_library_path.empty() && !unwanted.contains(fix.on_library_path));
    finding.set_fix(sets_path ? set_path : fix.command);
    const auto repeats = [&](const v1::Finding& other) { return IsSameFault(finding, other); };
    if (std::ranges::none_of(findings, repeats)) findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(findings, std::greater(), &v1::Finding::severity);
  return findings;
}

bool IsSameFault(const v1::Finding& one, const v1::Finding& other) {
  return one.id() == other.id() && one.subject() == other.subject() &&
         one.severity() == other.severity();
}

std::string Cite(std::string_view what, const v1::Fact& fact) {
  if (fact.value().empty()) return "";
  return absl::StrCat(what, " ", fact.value(), fact.path().empty() ? "" : ": ", fact.path());
}

std::string Cite(const v1::Library& library) {
  std::string line = library.path();
  if (library.real_path() != library.path()) absl::StrAppend(&line, " -> ", library.real_path());
  if (!library.found_by().empty()) absl::StrAppend(&line, ", found by ", library.found_by());
  if (!library.configured_in().empty())
    absl::StrAppend(&line, " through ", library.configured_in());
  return line;
}

std::string Cite(const v1::PciDevice& device) {
  return absl::StrFormat("/sys/bus/pci/devices/%s: NVIDIA device %s, driver %s", device.address(),
                         device.device_id(), device.driver().empty() ? "none" : device.driver());
}

std::string VersionText(const v1::Library& library) {
  return library.has_version() ? library.version().value() : "of unknown version";
}

std::string Quoted(std::string_view word) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("/._-+:=,@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::vector<std::string> LibraryPathOf(const v1::Host& host) {
  const auto variable = host.environment().find("LD_LIBRARY_PATH");
  if (variable == host.environment().end()) return {};
  std::vector<std::string> folders = absl::StrSplit(variable->second, ':', absl::SkipEmpty());
  for (std::string& folder : folders) folder = Parent(Join(folder, "file"));
  return folders;
}

}  // namespace gpugate
