// What a check reports, and how that becomes a finding.

#ifndef GPUGATE_AGENT_DOCTOR_DIAGNOSIS_H_
#define GPUGATE_AGENT_DOCTOR_DIAGNOSIS_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// A shell command, or a change to LD_LIBRARY_PATH. The changes of all findings are joined into one
// command, because each of two separate `export` commands would undo the other.
struct Fix {
  Fix() = default;
  // NOLINTBEGIN(*-explicit-constructor): nearly every fix is only a command.
  Fix(std::string text) : command(std::move(text)) {}
  Fix(const char* text) : command(text) {}
  // NOLINTEND(*-explicit-constructor)

  static Fix TakeOffLibraryPath(std::string folder);
  // `otherwise` is the command to give if another finding takes the same folder off the path.
  static Fix PutOnLibraryPath(std::string folder, std::string otherwise);

  std::string command;
  std::string off_library_path;
  std::string on_library_path;
};

struct Diagnosis {
  std::string id;
  std::string subject;
  std::string summary;
  std::vector<std::string> evidence;  // Empty lines are left out.
  Fix fix;
  v1::Severity severity = v1::SEVERITY_UNSPECIFIED;
};
using Findings = std::vector<Diagnosis>;

Diagnosis Error(Diagnosis diagnosis);
Diagnosis Warning(Diagnosis diagnosis);

// Puts errors first, drops repeats, and turns each fix into a command.
std::vector<v1::Finding> ToFindings(const Findings& diagnoses, const v1::Host& host);

// Whether two findings are about the same fault, whatever their versions and paths.
bool IsSameFault(const v1::Finding& one, const v1::Finding& other);

// Each gives one line of evidence, which is empty for an unknown fact.
std::string Cite(std::string_view what, const v1::Fact& fact);
std::string Cite(const v1::Library& library);
std::string Cite(const v1::PciDevice& device);

// The version for a summary, or "of unknown version".
std::string VersionText(const v1::Library& library);

// Quotes text so that a POSIX shell reads it as one word.
std::string Quoted(std::string_view word);

// The entries of LD_LIBRARY_PATH, without slashes at their ends.
std::vector<std::string> LibraryPathOf(const v1::Host& host);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_DIAGNOSIS_H_
