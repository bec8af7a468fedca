#include "agent/inventory/loader.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace gpugate {
namespace {

constexpr int kDeepestInclude = 4;

// The format of glibc 2.2 and later. Before 2.32, an older table comes first in the file.
std::vector<SearchFolder> ReadCache(const Root& root) {
  struct Entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware_capabilities;
  };
  constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
  constexpr size_t kHeaderSize = 48;
  constexpr uint32_t kAbiMask = 0xff00;  // Zero for a 32-bit library.

  std::string cache = root.Read("/etc/ld.so.cache", size_t{16} << 20U);
  cache.erase(0, cache.find(kMagic));
  if (cache.size() < kHeaderSize) return {};
  uint32_t count = 0;
  std::memcpy(&count, &cache[kMagic.size()], sizeof(count));
  if (cache.size() < kHeaderSize + (count * sizeof(Entry))) return {};

  std::vector<SearchFolder> files;
  for (uint32_t i = 0; i < count; ++i) {
    Entry entry;
    std::memcpy(&entry, &cache[kHeaderSize + (i * sizeof(Entry))], sizeof(Entry));
    if ((entry.flags & kAbiMask) == 0 || entry.path >= cache.size()) continue;
    const std::string path = &cache[entry.path];
    const std::string name = BaseName(path);
    if (name.starts_with("libcu") || name.starts_with("libn")) {
      files.push_back({.path = Parent(path), .found_by = "ld.so.cache", .only_file = name});
    }
  }
  return files;
}

// NOLINTNEXTLINE(misc-no-recursion): includes nest, and the depth is bounded.
void ReadConfig(const Root& root, const std::string& file, int depth,
                std::vector<SearchFolder>& folders) {
  const std::string config = root.Read(file);
  for (std::string_view line : absl::StrSplit(config, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.starts_with('/')) {
      folders.push_back(
          {.path = std::string(line), .found_by = "ld.so.conf", .configured_in = file});
    } else if (absl::ConsumePrefix(&line, "include") && depth < kDeepestInclude) {
      const std::string pattern(absl::StripAsciiWhitespace(line));
      for (const std::string& included :
           root.Glob(pattern.starts_with('/') ? "/" : Parent(file), pattern)) {
        ReadConfig(root, included, depth + 1, folders);
      }
    }
  }
}

}  // namespace

Loader::Loader(const Site& site) {
  for (const std::string_view file :
       absl::StrSplit(site.Variable("LD_PRELOAD"), absl::ByAnyChar(": "), absl::SkipEmpty())) {
    const std::string path(file);
    preloaded_.push_back(
        {.path = Parent(path), .found_by = "LD_PRELOAD", .only_file = BaseName(path)});
  }
  for (const std::string& folder : site.Folders("LD_LIBRARY_PATH")) {
    folders_.push_back({.path = folder, .found_by = "LD_LIBRARY_PATH"});
  }
  std::vector<SearchFolder> configured;
  for (const std::string& file : site.root.Exists("/etc/ld.so.conf")
                                     ? std::vector<std::string>{"/etc/ld.so.conf"}
                                     : site.root.Glob("/etc/ld.so.conf.d", "*.conf")) {
    ReadConfig(site.root, file, 0, configured);
  }
  std::vector<SearchFolder> cached = ReadCache(site.root);
  for (SearchFolder& file : cached) {
    const auto folder = std::ranges::find(configured, file.path, &SearchFolder::path);
    if (folder != configured.end()) file.configured_in = folder->configured_in;
  }
  // With no cache to read, this is what ldconfig would put in one. WSL adds its folder at boot.
  configured.push_back({.path = "/usr/lib/wsl/lib", .found_by = "ld.so.conf"});
  std::ranges::move(cached.empty() ? configured : cached, std::back_inserter(folders_));
  for (const char* prefix : {"/usr", "/"}) {
    for (const std::string& folder : SystemLibraryFolders(site.root, prefix)) {
      folders_.push_back({.path = folder, .found_by = "default path"});
    }
  }
}

std::vector<SearchFolder> Loader::SearchPath(const std::vector<std::string>& stack_folders) const {
  std::vector<SearchFolder> path = preloaded_;
  for (const std::string& folder : stack_folders)
    path.push_back({.path = folder, .found_by = "stack"});
  path.insert(path.end(), folders_.begin(), folders_.end());
  return path;
}

std::vector<std::string> SystemLibraryFolders(const Root& root, const std::string& prefix) {
  std::vector<std::string> folders;
  for (const char* name : {"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib"}) {
    if (root.IsFolder(Join(prefix, name))) folders.push_back(Join(prefix, name));
  }
  return folders;
}

}  // namespace gpugate
