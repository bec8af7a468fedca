#ifndef GPUGATE_AGENT_INVENTORY_ROOT_H_
#define GPUGATE_AGENT_INVENTORY_ROOT_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/unique_fd.h"

namespace gpugate {

// A file system to read: this machine's, or an unpacked image or mounted disk. Every path is as
// seen from inside it, and no link leads out of it. Whatever cannot be read is simply absent.
class Root {
 public:
  Root() = default;
  explicit Root(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The path with every link resolved, or nothing if it does not exist.
  std::optional<std::string> Resolve(const std::string& path) const;

  bool Exists(const std::string& path) const { return Resolve(path).has_value(); }
  bool IsFolder(const std::string& path) const;
  // The size of a regular file, and nothing for anything else.
  std::optional<uint64_t> Size(const std::string& path) const;
  // The last part of a link's target, even if that is not there.
  std::string LinkName(const std::string& path) const;

  // These open only regular files, so a device or a pipe cannot block them.
  std::string Read(const std::string& path, size_t limit = size_t{1} << 20U) const;
  UniqueFd Open(const std::string& path) const;

  // The names in a folder, sorted.
  std::vector<std::string> List(const std::string& folder) const;

  // The existing paths under `folder` that match `pattern`, part by part, sorted. Only `pattern`
  // has wildcards, and they match no leading dot.
  std::vector<std::string> Glob(const std::string& folder, const std::string& pattern) const;

  // The path as this process must spell it. Empty if it does not exist.
  std::filesystem::path Outside(const std::string& path) const;

 private:
  std::filesystem::path folder_ = "/";
};

// These work on strings, because that is how the inventory's messages hold paths.
std::string Join(const std::string& folder, const std::string& name);
std::string Parent(const std::string& path);
std::string BaseName(const std::string& path);
bool IsInside(const std::string& path, const std::string& folder);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_ROOT_H_
