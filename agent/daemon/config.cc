#include "agent/daemon/config.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/yaml.h"
#include "common/model/names.h"
#include "common/model/stack_settings.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

// A mistyped folder would quietly measure the default stack under another name.
absl::StatusOr<std::string> ReadFolder(const Yaml& yaml) {
  ASSIGN_OR_RETURN(std::string folder, yaml.Text());
  if (!Root().IsFolder(folder) || folder.find(':') != std::string::npos) {
    return yaml.Error(
        absl::StrCat("\"", folder, "\" is not the absolute path of a folder, without a colon"));
  }
  return folder;
}

absl::Status ReadSettings(const Yaml& yaml, Environment& settings) {
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries());
  for (const auto& [name, value] : entries) {
    ASSIGN_OR_RETURN(settings[name], value.Text());
    if (StackSettings({{name, ""}}).empty()) {
      return value.Error(name + " is not a setting of CUDA, cuBLAS, cuDNN or NCCL");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<StackConfig> ReadStack(const Yaml& yaml) {
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries({"name", "root", "library_path", "settings"}));
  StackConfig stack;
  for (const auto& [key, value] : entries) {
    if (key == "name") {
      ASSIGN_OR_RETURN(stack.name, value.Text());
    } else if (key == "root") {
      ASSIGN_OR_RETURN(stack.root, ReadFolder(value));
    } else if (key == "settings") {
      RETURN_IF_ERROR(ReadSettings(value, stack.settings));
    } else {
      for (const Yaml& folder : value.Items()) {
        ASSIGN_OR_RETURN(stack.library_path.emplace_back(), ReadFolder(folder));
      }
    }
  }
  if (const absl::Status named = CheckName("stack", stack.name); !named.ok())
    return yaml.Error(named.message());
  return stack;
}

}  // namespace

absl::StatusOr<std::vector<StackConfig>> LoadStackConfigs(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto sections, yaml.Entries({"stacks"}));
  std::vector<StackConfig> stacks;
  for (const auto& [key, list] : sections) {
    for (const Yaml& item : list.Items()) {
      ASSIGN_OR_RETURN(StackConfig stack, ReadStack(item));
      if (stack.name == kDefaultStack ||
          std::ranges::count(stacks, stack.name, &StackConfig::name) > 0) {
        return item.Error(absl::StrCat("the name \"", stack.name, "\" is taken"));
      }
      stacks.push_back(std::move(stack));
    }
  }
  return stacks;
}

}  // namespace gpugate
