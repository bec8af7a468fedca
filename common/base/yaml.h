#ifndef GPUGATE_COMMON_BASE_YAML_H_
#define GPUGATE_COMMON_BASE_YAML_H_

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "yaml-cpp/node/node.h"

namespace gpugate {

// A part of a YAML file that a person wrote. It never throws, and every error starts "FILE:LINE: ".
class Yaml {
 public:
  static absl::StatusOr<Yaml> Load(const std::filesystem::path& file);
  static absl::StatusOr<Yaml> Parse(const std::string& text, std::string file_name);

  // False for a key that is absent or has nothing after it.
  bool present() const;
  std::string Origin() const;  // "FILE:LINE".

  // A mapping's entries, in order. A repeated key is an error, and so is one that is not in `keys`,
  // if that is not empty.
  absl::StatusOr<std::vector<std::pair<std::string, Yaml>>> Entries(
      std::initializer_list<std::string_view> keys = {}) const;

  // A list's items. A lone value counts as a list of one.
  std::vector<Yaml> Items() const;

  absl::StatusOr<std::string> Text() const;
  absl::StatusOr<std::vector<std::string>> Texts() const;

  absl::Status Error(std::string_view problem) const;

 private:
  Yaml(const YAML::Node& node, std::string file_name, int line);

  std::shared_ptr<const YAML::Node> node_;  // A YAML::Node's own assignment changes the document.
  std::string file_name_;
  int line_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_YAML_H_
