#include "agent/trials/own_libraries.h"

#include <algorithm>
#include <ranges>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "common/model/components.h"

namespace gpugate {
namespace {

// "libcudnn.so.9" for ".../libcudnn.so.9.14.0". A driver's files have no major version of their
// own.
std::string MajorName(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const size_t end = name.find(".so") + 3;
  return name.substr(0, ComponentOfFile(name) == "libcuda" ? end : name.find('.', end + 1));
}

}  // namespace

OwnLibraries PartOf(const OwnLibraries& libraries, std::string_view component) {
  OwnLibraries part = libraries;
  std::erase_if(part,
                [&](const auto& library) { return ComponentOfFile(library.first) != component; });
  return part;
}

absl::Status LinkInto(const std::filesystem::path& folder, const OwnLibraries& libraries) {
  std::error_code error;
  for (const auto& [name, path] : libraries) {
    std::filesystem::create_symlink(path, folder / name, error);
    if (error)
      return absl::ErrnoToStatus(error.value(), "cannot make a link in " + folder.string());
  }
  return absl::OkStatus();
}

absl::Status CheckLoaded(const std::string& file, const OwnLibraries& libraries,
                         bool whole_components) {
  const OwnLibraries part = PartOf(libraries, ComponentOfFile(file));
  if (part.empty() || std::ranges::count(std::views::values(part), file) > 0)
    return absl::OkStatus();
  auto own = std::ranges::find_if(
      part, [&](const auto& library) { return MajorName(library.first) == MajorName(file); });
  if (own == part.end() && !whole_components) return absl::OkStatus();
  if (own == part.end()) own = part.begin();
  return absl::FailedPreconditionError(absl::StrCat(file, " was loaded, but the stack has ",
                                                    own->second,
                                                    ", so the trial says nothing about the stack"));
}

}  // namespace gpugate
