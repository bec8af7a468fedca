#include "agent/workloads/library_audit.h"

#include <gnu/libc-version.h>

#include <algorithm>
#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "agent/inventory/library_facts.h"
#include "agent/inventory/version.h"
#include "common/base/mapped_files.h"
#include "common/model/components.h"
#include "common/model/node_facts.h"

namespace gpugate {
namespace {

std::string VersionOfFile(const std::string& file) {
  const std::string name = BaseName(file);
  const std::string stem = name.substr(0, name.find(".so"));
  const auto* known = std::ranges::find(kComponents, stem, &Component::stem);
  if (known == kComponents.end()) return Capture(name, R"(\.so\.(\d+\.[\d.]+)$)");
  return DescribeLibrary(Root(), {}, *known, Parent(file), {name}).version().value();
}

}  // namespace

absl::StatusOr<LibraryAudit> LibraryAudit::Begin(const OwnLibraries& libraries) {
  ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
  // Before 2.35, an audit slows every call between libraries, so it is used only where it must be.
  if (libraries.empty() && DottedVersion(gnu_get_libc_version()) < DottedVersion("2.35"))
    return LibraryAudit(std::move(folder));
  std::error_code error;
  const std::filesystem::path audit =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path() /
      "lib/gpugate/libgpugate-audit.so";
  if (!std::filesystem::exists(audit, error))
    return absl::NotFoundError(audit.string() + " is missing; reinstall gpugate");
  RETURN_IF_ERROR(LinkInto(folder.path(), libraries));
  const char* others = std::getenv("LD_AUDIT");
  setenv("LD_AUDIT", (others == nullptr ? audit.string() : audit.string() + ":" + others).c_str(),
         /*replace=*/1);
  setenv("GPUGATE_LIBRARIES", folder.path().c_str(), /*replace=*/1);
  return LibraryAudit(std::move(folder));
}

std::set<std::string> LibraryAudit::LoadedFiles(std::set<std::string> mapped) const {
  constexpr size_t kLargestLog = size_t{64} << 20U;
  const std::string log = ReadFile(folder_.path() / "loaded", kLargestLog).value_or("");
  for (const std::string_view file : absl::StrSplit(log, '\n')) mapped.emplace(file);
  std::erase_if(mapped, [](const std::string& file) { return ComponentOfFile(file).empty(); });
  return mapped;
}

std::map<std::string, std::string> DescribeComponents(const std::set<std::string>& files) {
  // A component's main library has the shortest name.
  std::map<std::string_view, std::string> main_files;
  for (const std::string& file : files) {
    std::string& main = main_files.try_emplace(ComponentOfFile(file), file).first->second;
    if (BaseName(file).find(".so") < BaseName(main).find(".so")) main = file;
  }
  std::map<std::string, std::string> components;
  for (const auto& [component, file] : main_files) {
    const std::string version = VersionWithBuild(VersionOfFile(file), BuildIdOf(file));
    components.emplace(component, version.empty() ? file : version);
  }
  return components;
}

}  // namespace gpugate
