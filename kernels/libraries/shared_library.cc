#include "kernels/libraries/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "kernels/cuda/outcomes.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> PreferredFolders() {
  std::vector<fs::path> folders;
  if (const char* path = std::getenv("LD_LIBRARY_PATH")) {
    for (const std::string_view folder : absl::StrSplit(path, absl::ByAnyChar(":;"))) {
      folders.emplace_back(folder);
    }
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(variable)) folders.push_back(fs::path(toolkit) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

std::optional<fs::path> FindPreferred(const std::vector<std::string>& names) {
  for (const fs::path& folder : PreferredFolders()) {
    for (const std::string& name : names) {
      std::error_code ignored;
      if (fs::exists(folder / name, ignored)) return folder / name;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::vector<std::string>& names) {
  std::vector<std::string> attempts = names;
  if (const std::optional<fs::path> preferred = FindPreferred(names)) {
    // The preferred file tells which build to load. Its bare name is tried first, so that the
    // loader picks the same copy as it would for an application.
    attempts = {preferred->filename(), *preferred};
  }
  for (const std::string& name : attempts) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return SharedLibrary(name, handle);
    }
    const std::string_view error = dlerror();
    const bool absent =
        error.starts_with(name + ":") && absl::StrContains(error, "No such file or directory");
    if (!absent) return absl::InternalError(absl::StrCat(name, " will not load: ", error));
  }
  return Skipped(absl::StrCat(absl::StrJoin(names, " or "), " is not on the library path"));
}

SharedLibrary::SharedLibrary(std::string name, void* handle)
    : name_(std::move(name)), handle_(handle) {}

void* SharedLibrary::FindSymbol(const char* name, bool needed) {
  void* symbol = dlsym(handle_, name);
  if (symbol == nullptr && needed)
    status_.Update(absl::InternalError(absl::StrCat(name_, " lacks ", name)));
  return symbol;
}

}  // namespace gpugate
