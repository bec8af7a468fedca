#include "agent/doctor/check.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/toolkits.h"

namespace gpugate {
namespace {

v1::Finding MakeFinding(v1::Severity severity, const Diagnosis& diagnosis) {
  v1::Finding finding;
  finding.set_severity(severity);
  finding.set_id(diagnosis.id);
  finding.set_subject(diagnosis.subject);
  finding.set_summary(diagnosis.summary);
  for (const std::string& line : diagnosis.evidence) {
    if (!line.empty()) finding.add_evidence(line);
  }
  finding.set_fix(diagnosis.fix);
  return finding;
}

}  // namespace

CheckContext::CheckContext(const v1::Inventory& node, const v1::InstalledStack& examined)
    : inventory(node),
      stack(examined),
      driver(node.driver()),
      toolkit(examined.toolkit().empty() ? ActiveToolkit(node)
                                         : FindToolkit(node, examined.toolkit())),
      libcuda(PickedLibrary(examined, "libcuda")),
      module(driver.kernel_module().value()),
      newest_cuda(driver.newest_cuda().value()) {
  for (const v1::Gpu& gpu : node.gpus()) {
    if (!gpu.hidden()) gpus.push_back({gpu.model(), DottedVersion(gpu.compute_capability())});
  }
  for (const v1::PciDevice& device : node.pci_devices()) {
    if (!node.gpus().empty() || device.nvswitch() || device.driver() != "nvidia") continue;
    gpus.push_back({"the GPU at " + device.address(), DottedVersion(device.compute_capability())});
  }
}

bool CheckContext::CudaSaid(int status) const {
  const v1::Library* tried = PickedLibrary(inventory.stacks(0), "libcuda");
  const bool same =
      libcuda == nullptr || tried == nullptr || libcuda->real_path() == tried->real_path();
  return same && driver.has_cuda_status() && driver.cuda_status() == status;
}

bool CheckContext::HasModule(std::string_view name) const {
  return absl::StrContains(" " + driver.loaded_modules().value() + " ",
                           absl::StrCat(" ", name, " "));
}

std::string CheckContext::Variable(const std::string& name) const {
  const auto& environment = inventory.host().environment();
  return environment.contains(name) ? environment.at(name) : "";
}

std::string CheckContext::HowToAvoid(const v1::Library& library) const {
  const std::string folder = Parent(library.path());
  const std::string& found_by = library.found_by();
  if (found_by == "LD_PRELOAD") return "unset LD_PRELOAD";
  if (found_by == "LD_LIBRARY_PATH") {
    std::vector<std::string> rest = absl::StrSplit(Variable(found_by), ':', absl::SkipEmpty());
    std::erase_if(rest,
                  [&](const std::string& entry) { return Parent(Join(entry, "x")) == folder; });
    return rest.empty() ? "unset LD_LIBRARY_PATH"
                        : "export LD_LIBRARY_PATH=" + Quoted(absl::StrJoin(rest, ":"));
  }
  // A folder of its own can leave the loader's configuration; a lone file must be moved.
  const bool own_folder = BaseName(folder) == "stubs" || absl::StrContains(folder, "/compat");
  if (own_folder && !library.configured_in().empty()) {
    const std::string pattern =
        absl::StrReplaceAll(folder, {{"\\", "\\\\"}, {"|", "\\|"}, {"[", "\\["}});
    return absl::StrCat("sudo sed -i ", Quoted("\\|^" + pattern + "|d"), " ",
                        Quoted(library.configured_in()), " && sudo ldconfig");
  }
  return absl::StrCat("sudo mv ", Quoted(library.path()), " ",
                      Quoted(Join(folder, "disabled-" + BaseName(library.path()))),
                      " && sudo ldconfig");
}

std::string CheckContext::HowToInstall(std::string_view deb, std::string_view rpm) const {
  return inventory.host().package_manager() == "dnf" ? absl::StrCat("sudo dnf install ", rpm)
                                                     : absl::StrCat("sudo apt-get install ", deb);
}

std::string CheckContext::Pip() const {
  return Quoted(stack.python().empty() ? "python3" : stack.python()) + " -m pip";
}

v1::Finding Error(const Diagnosis& diagnosis) { return MakeFinding(v1::SEVERITY_ERROR, diagnosis); }

v1::Finding Warning(const Diagnosis& diagnosis) {
  return MakeFinding(v1::SEVERITY_WARNING, diagnosis);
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

std::string Quoted(std::string_view word) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("/._-+:=,@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace gpugate
