#include "cli/support/work_flags.h"

#include <algorithm>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/child_process.h"
#include "common/base/digest.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/results.h"
#include "common/model/suite_file.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

// "train-3f9a1c" for python train.py --steps 50. Other arguments are other work, with a baseline of
// its own, but a new token is not.
std::string NameFromCommand(const std::vector<std::string>& command) {
  const auto script = std::ranges::find_if(command, [](const std::string& word) {
    return word.ends_with(".py") || word.ends_with(".sh");
  });
  std::string name = std::filesystem::path(script == command.end() ? command.front() : *script)
                         .stem()
                         .string()
                         .substr(0, 40);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  const std::string whole =
      SecretMask({}, command).Apply(absl::StrJoin(command, std::string(1, '\n')));
  return absl::StrCat(name, "-", Digest(whole).substr(0, 6));
}

}  // namespace

void WorkFlags::Declare(Flags& flags) {
  flags.Add("pattern", patterns_, "Measure only these benchmarks, such as conv or 'launch/*'");
  flags.Add("--suite", suite_, "quick (the default), full, nccl, all, soak, or a YAML file");
  flags.Add("--name", name_, "The command's name, under which its baseline is kept");
  flags.Add("--metric", metrics_,
            "'NAME UNIT REGEX': take samples from the command's output; repeatable");
  flags.Add("--results", results_, "A file of results that the command writes");
  flags.Add("--output", outputs_, "A file of answers that the command writes; repeatable");
  flags.Add("--warm-up", warm_up_, "How many samples of each metric to drop; by default a tenth", 0,
            kMostIterations);
  flags.Add("--timeout", timeout_, "How long the command may take");
  flags.AddProgram(command_, "Measure this program of your own, in place of a suite");
}

absl::StatusOr<v1::RunSpec> WorkFlags::Resolve(AgentConfig& config) {
  v1::RunSpec spec;
  if (has_command()) {
    ASSIGN_OR_RETURN(const WorkloadConfig workload, DefineWorkload());
    name_ = workload.workload.name();
    config.workloads = {workload};
    spec.set_suite(absl::StrCat(kWorkloadSuitePrefix, name_));
    return spec;
  }
  if (!name_.empty() || !metrics_.empty() || !results_.empty() || !outputs_.empty() ||
      warm_up_ >= 0)
    return absl::InvalidArgumentError(
        "--name, --metric, --results, --output and --warm-up need a command after --");
  for (const std::string& pattern : patterns_) spec.add_benchmarks(Printable(pattern));
  if (suite_.empty() && !patterns_.empty()) {
    spec.set_suite("chosen");
    *spec.mutable_suite_patterns() = spec.benchmarks();
    return spec;
  }
  ASSIGN_OR_RETURN(const Suite suite,
                   FindSuite(suite_.empty() ? std::string(kDefaultSuite) : suite_));
  suite.PutInto(spec);
  return spec;
}

absl::StatusOr<WorkloadConfig> WorkFlags::DefineWorkload() const {
  if (!suite_.empty() || !patterns_.empty())
    return absl::InvalidArgumentError(
        "a command takes the place of a suite and of patterns; give one or the other");
  RETURN_IF_ERROR(FindProgram(command_.front()).status());
  WorkloadConfig config;
  runner::v1::Workload& workload = config.workload;
  workload.set_name(name_.empty() ? NameFromCommand(command_) : name_);
  workload.mutable_command()->Assign(command_.begin(), command_.end());
  for (const std::string& metric : metrics_) {
    ASSIGN_OR_RETURN(*workload.add_metrics(), ParseMetric(metric));
  }
  workload.set_results_file(results_);
  workload.mutable_output_files()->Assign(outputs_.begin(), outputs_.end());
  workload.set_timeout_seconds(absl::ToDoubleSeconds(timeout_));
  if (warm_up_ >= 0) workload.set_warm_up(warm_up_);
  RETURN_IF_ERROR(CheckWorkload(workload));
  return config;
}

std::vector<std::string> WorkFlags::Words(const std::string& benchmark) const {
  if (!has_command() && !benchmark.empty()) return {benchmark};
  std::vector<std::string> words = patterns_;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  add("--suite", suite_);
  if (!has_command()) return words;
  add("--name", name_);
  for (const std::string& metric : metrics_) add("--metric", metric);
  add("--results", results_);
  for (const std::string& output : outputs_) add("--output", output);
  add("--warm-up", warm_up_ >= 0 ? absl::StrCat(warm_up_) : "");
  add("--timeout", timeout_ != kDefaultWorkloadTimeout ? absl::FormatDuration(timeout_) : "");
  words.emplace_back("--");
  const SecretMask mask(CurrentEnvironment(), command_);
  for (const std::string& word : command_) words.push_back(mask.Apply(word));
  return words;
}

}  // namespace gpugate
