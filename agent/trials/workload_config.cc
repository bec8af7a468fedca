#include "agent/trials/workload_config.h"

#include <filesystem>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/results.h"
#include "re2/re2.h"
#include "utf8_validity.h"

namespace gpugate {
namespace {

absl::Status CheckUtf8(const std::string& word) {
  if (utf8_range::IsStructurallyValid(word)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", Printable(word), "\" is not UTF-8; put the command in a script"));
}

}  // namespace

absl::Status CheckWorkload(const runner::v1::Workload& workload) {
  constexpr size_t kLongestName = 200;  // It is also part of a suite's name.
  RETURN_IF_ERROR(CheckName("workload", workload.name()));
  RETURN_IF_ERROR(
      CheckLimit(workload.name().size(), kLongestName, "characters in a workload's name"));
  if (workload.command().empty()) return absl::InvalidArgumentError("a workload needs a command");
  for (const auto* words : {&workload.command(), &workload.output_files()}) {
    for (const std::string& word : *words) RETURN_IF_ERROR(CheckUtf8(word));
  }
  RETURN_IF_ERROR(CheckUtf8(workload.results_file()));
  RETURN_IF_ERROR(CheckLimit(workload.metrics_size(), kMostWorkloadMetrics, "metrics"));
  RETURN_IF_ERROR(CheckLimit(workload.output_files_size(), kMostWorkloadOutputs, "outputs"));
  for (const runner::v1::Workload::Metric& metric : workload.metrics()) {
    RETURN_IF_ERROR(CheckName("metric", metric.name()));
    const RE2 pattern(metric.pattern(), RE2::Quiet);
    if (pattern.NumberOfCapturingGroups() == 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the pattern of the metric ", metric.name(),
                     pattern.ok() ? " needs one group, the value, as in step=([0-9.]+)"
                                  : " is no regular expression: " + pattern.error()));
  }
  std::set<std::string> names;
  for (const std::string& file : workload.output_files()) {
    if (!names.insert(std::filesystem::path(file).filename()).second)
      return absl::InvalidArgumentError(
          absl::StrCat("two outputs have the name of ", file, "; rename one"));
  }
  return absl::OkStatus();
}

absl::StatusOr<runner::v1::Workload::Metric> ParseMetric(const std::string& text) {
  runner::v1::Workload::Metric metric;
  if (RE2::FullMatch(text, R"(\s*(\S+)\s+(\S+)\s+(\S.*))", metric.mutable_name(),
                     metric.mutable_unit(), metric.mutable_pattern()))
    return metric;
  return absl::InvalidArgumentError(absl::StrCat("the metric \"", Printable(text),
                                                 "\" is not NAME UNIT REGEX, such as 'step_time ms "
                                                 "step took ([0-9.]+)'; write - for no unit"));
}

void AddToCatalogue(std::span<const WorkloadConfig> workloads, v1::Catalogue& catalogue) {
  for (const WorkloadConfig& config : workloads) {
    v1::CatalogueEntry& entry = *catalogue.add_entries();
    *entry.mutable_benchmark() = WallTimeOf(config.workload.name());
    entry.mutable_benchmark()->set_name(absl::StrCat(kWorkloadPrefix, config.workload.name()));
    entry.set_description("A program of this node's config");
    entry.set_opt_in(true);
    entry.set_scope(config.scope == WorkloadConfig::Scope::kEachGpu ? v1::SCOPE_EACH_GPU_IN_TURN
                                                                    : v1::SCOPE_HOST);
  }
}

v1::Benchmark WallTimeOf(const std::string& workload) {
  v1::Benchmark benchmark = WorkloadBenchmark(workload, "wall_time", "s", v1::BETTER_LOWER);
  benchmark.set_bound(v1::BOUND_HOST);
  return benchmark;
}

v1::Benchmark WorkloadBenchmark(const std::string& workload, const std::string& metric,
                                const std::string& unit, v1::Better better) {
  v1::Benchmark benchmark;
  benchmark.set_name(absl::StrCat(kWorkloadPrefix, workload, "/", metric));
  benchmark.set_unit(unit);
  benchmark.set_better(better);
  benchmark.set_bound(v1::BOUND_GPU);
  benchmark.set_tolerance(unit == "B" ? 0.10 : 0.05);
  benchmark.set_revision(1);
  return benchmark;
}

}  // namespace gpugate
