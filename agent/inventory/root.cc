#include "agent/inventory/root.h"

#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <system_error>

#include "absl/strings/str_split.h"
#include "common/base/files.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // As in Linux.
// A folder of training data must not make the inventory slow.
constexpr size_t kMostNames = 20'000;

std::deque<std::string> Parts(const std::string& path) {
  return absl::StrSplit(path, '/', absl::SkipEmpty());
}

bool IsRegularFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

}  // namespace

std::optional<std::string> Root::Resolve(const std::string& path) const {
  if (!path.starts_with('/')) return std::nullopt;
  std::string resolved = "/";
  int links = 0;
  for (std::deque<std::string> parts = Parts(path); !parts.empty();) {
    const std::string part = std::move(parts.front());
    parts.pop_front();
    if (part == "." || part == "..") {
      if (part == "..") resolved = Parent(resolved);
      continue;
    }
    const std::string next = Join(resolved, part);
    const fs::path outside = folder_ / next.substr(1);
    std::error_code error;
    const fs::file_status status = fs::symlink_status(outside, error);
    if (!fs::exists(status)) return std::nullopt;
    if (!fs::is_symlink(status)) {
      resolved = next;
      continue;
    }
    const std::string target = fs::read_symlink(outside, error);
    if (error || ++links > kMostLinks) return std::nullopt;
    if (target.starts_with('/')) resolved = "/";
    const std::deque<std::string> detour = Parts(target);
    parts.insert(parts.begin(), detour.begin(), detour.end());
  }
  return resolved;
}

fs::path Root::Outside(const std::string& path) const {
  const std::optional<std::string> resolved = Resolve(path);
  return resolved ? folder_ / resolved->substr(1) : fs::path();
}

bool Root::IsFolder(const std::string& path) const {
  std::error_code ignored;
  return fs::is_directory(Outside(path), ignored);
}

std::optional<uint64_t> Root::Size(const std::string& path) const {
  std::error_code error;
  const uint64_t size = fs::file_size(Outside(path), error);
  return error ? std::nullopt : std::optional(size);
}

std::string Root::LinkName(const std::string& path) const {
  const fs::path folder = Outside(Parent(path));
  std::error_code ignored;
  return folder.empty() ? "" : fs::read_symlink(folder / BaseName(path), ignored).filename();
}

std::string Root::Read(const std::string& path, size_t limit) const {
  const fs::path file = Outside(path);
  return IsRegularFile(file) ? ReadFile(file, limit).value_or("") : "";
}

UniqueFd Root::Open(const std::string& path) const {
  const fs::path file = Outside(path);
  return IsRegularFile(file) ? UniqueFd(open(file.c_str(), O_RDONLY | O_CLOEXEC)) : UniqueFd();
}

std::vector<std::string> Root::List(const std::string& folder) const {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(Outside(folder), error);
       !error && entry != fs::directory_iterator() && names.size() < kMostNames;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> Root::Glob(const std::string& folder, const std::string& pattern) const {
  std::vector<std::string> paths = {folder};
  for (const std::string& part : Parts(pattern)) {
    const bool literal = part.find_first_of("*?[") == std::string::npos;
    std::vector<std::string> deeper;
    for (const std::string& path : paths) {
      for (const std::string& name : literal ? std::vector{part} : List(path)) {
        if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0 && Exists(Join(path, name))) {
          deeper.push_back(Join(path, name));
        }
      }
    }
    paths = std::move(deeper);
  }
  return paths;
}

std::string Join(const std::string& folder, const std::string& name) {
  // An unset folder must not turn into the top of the file system.
  if (folder.empty()) return "";
  return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

std::string Parent(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string::npos) return "";
  return path.substr(0, std::max<size_t>(slash, 1));
}

std::string BaseName(const std::string& path) {
  const std::deque<std::string> parts = Parts(path);
  return parts.empty() ? "" : parts.back();
}

bool IsInside(const std::string& path, const std::string& folder) {
  return !folder.empty() && (path == folder || path.starts_with(Join(folder, "")));
}

}  // namespace gpugate
