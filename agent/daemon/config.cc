#include "agent/daemon/config.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/durations.h"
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

absl::Status ReadWorkloadList(const std::string& key, const Yaml& value,
                              runner::v1::Workload& workload) {
  ASSIGN_OR_RETURN(const std::vector<std::string> texts, value.Texts());
  if (key == "outputs") workload.mutable_output_files()->Assign(texts.begin(), texts.end());
  if (key == "command") {
    if (value.Text().ok() && absl::StrContains(texts.front(), ' '))
      return value.Error(
          "no shell runs the command, so write it as a list, such as [python, train.py]");
    workload.mutable_command()->Assign(texts.begin(), texts.end());
  }
  for (size_t i = 0; key == "metrics" && i < texts.size(); ++i) {
    const absl::StatusOr<runner::v1::Workload::Metric> metric = ParseMetric(texts[i]);
    if (!metric.ok()) return value.Error(metric.status().message());
    *workload.add_metrics() = *metric;
  }
  return absl::OkStatus();
}

absl::Status ReadWorkloadValue(const std::string& key, const Yaml& value, WorkloadConfig& config) {
  ASSIGN_OR_RETURN(const std::string text, value.Text());
  runner::v1::Workload& workload = config.workload;
  if (key == "name") workload.set_name(text);
  if (key == "directory") workload.set_directory(text);
  if (key == "results") workload.set_results_file(text);
  if (key == "socket") config.socket = text;
  if (key == "timeout") {
    const std::optional<absl::Duration> timeout = ParseDuration(text);
    if (!timeout)
      return value.Error(absl::StrCat("\"", text, "\" is not a duration such as 90s or 10m"));
    workload.set_timeout_seconds(absl::ToDoubleSeconds(*timeout));
  } else if (key == "warm_up") {
    int count = 0;
    if (!absl::SimpleAtoi(text, &count) || count < 0)
      return value.Error(absl::StrCat("\"", text, "\" is not a number of samples"));
    workload.set_warm_up(count);
  } else if (key == "scope") {
    using Scope = WorkloadConfig::Scope;
    const std::map<std::string, Scope> scopes = {
        {"node", Scope::kNode}, {"gpu", Scope::kEachGpu}, {"group", Scope::kGroup}};
    if (!scopes.contains(text))
      return value.Error(absl::StrCat("the scope \"", text, "\" is not node, gpu or group"));
    config.scope = scopes.at(text);
  }
  return absl::OkStatus();
}

absl::StatusOr<WorkloadConfig> ReadWorkload(const Yaml& yaml) {
  ASSIGN_OR_RETURN(const auto entries,
                   yaml.Entries({"name", "command", "scope", "directory", "env", "metrics",
                                 "results", "outputs", "timeout", "warm_up", "socket"}));
  WorkloadConfig config;
  config.workload.set_timeout_seconds(absl::ToDoubleSeconds(kDefaultWorkloadTimeout));
  for (const auto& [key, value] : entries) {
    if (key == "command" || key == "metrics" || key == "outputs") {
      RETURN_IF_ERROR(ReadWorkloadList(key, value, config.workload));
    } else if (key != "env") {
      RETURN_IF_ERROR(ReadWorkloadValue(key, value, config));
    } else {
      ASSIGN_OR_RETURN(const auto variables, value.Entries());
      for (const auto& [name, text] : variables) {
        ASSIGN_OR_RETURN((*config.workload.mutable_environment())[name], text.Text());
      }
    }
  }
  if (const absl::Status sound = CheckWorkload(config.workload); !sound.ok())
    return yaml.Error(sound.message());
  return config;
}

}  // namespace

absl::StatusOr<AgentConfig> LoadAgentConfig(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto sections, yaml.Entries({"stacks", "workloads"}));
  AgentConfig config;
  for (const auto& [key, list] : sections) {
    std::set<std::string> names;
    if (key == "stacks") names.emplace(kDefaultStack);
    for (const Yaml& item : list.Items()) {
      if (key == "stacks") {
        ASSIGN_OR_RETURN(config.stacks.emplace_back(), ReadStack(item));
      } else {
        ASSIGN_OR_RETURN(config.workloads.emplace_back(), ReadWorkload(item));
      }
      const std::string& name =
          key == "stacks" ? config.stacks.back().name : config.workloads.back().workload.name();
      if (!names.insert(name).second)
        return item.Error(absl::StrCat("the name \"", name, "\" is taken"));
    }
  }
  return config;
}

}  // namespace gpugate
