// Reads Google Benchmark's --benchmark_out=FILE. A result is its `real_time`, which is the manual
// time where the benchmark sets one, as those of GPUs do.

#include <map>
#include <set>

#include "formats/readers/json_formats.h"

namespace gpugate {
namespace {

struct GoogleEntry {
  std::string name;
  std::string aggregate;  // Such as "median". Empty for one repetition.
  JsonValue json;
};

std::vector<GoogleEntry> EntriesOf(JsonValue benchmarks) {
  std::set<std::string> written_names;
  for (const JsonValue json : benchmarks.Items()) written_names.insert(json["name"].Text());
  std::vector<GoogleEntry> entries;
  for (const JsonValue json : benchmarks.Items()) {
    GoogleEntry& entry =
        entries.emplace_back(GoogleEntry{json["name"].Text(), json["aggregate_name"].Text(), json});
    // Early releases mark an aggregate only by the end of its name.
    const size_t end = entry.name.rfind('_');
    if (json["run_name"].exists()) {
      entry.name = json["run_name"].Text();
    } else if (end != std::string::npos &&
               written_names.contains(entry.name.substr(0, end) + "_stddev")) {
      entry.aggregate = entry.name.substr(end + 1);
      entry.name.resize(end);
    }
  }
  return entries;
}

}  // namespace

bool IsGoogleBenchmark(JsonValue object) {
  const JsonValue first = object["benchmarks"].First();
  return object["benchmarks"].is_array() &&
         (object["context"].is_object() || first["real_time"].exists());
}

absl::Status ReadGoogleBenchmark(JsonValue object, ToolRun& run) {
  run.process().node = object["context"]["host_name"].Text();
  const std::vector<GoogleEntry> entries = EntriesOf(object["benchmarks"]);
  std::map<std::string, std::set<std::string>> aggregates;  // By benchmark.
  for (const GoogleEntry& entry : entries) aggregates[entry.name].insert(entry.aggregate);
  for (const auto& [name, aggregate, json] : entries) {
    // The repetitions are best, but --benchmark_report_aggregates_only leaves them out.
    const std::set<std::string>& present = aggregates[name];
    const std::string best = present.contains("median") ? "median" : "mean";
    if (aggregate != (present.contains("") ? "" : best) || json["big_o"].exists() ||
        json["rms"].exists())
      continue;
    const ToolRun::Metric metric = {
        .name = name, .unit = json["time_unit"].exists() ? json["time_unit"].Text() : "ns"};
    if (json["error_occurred"].Text() == "true") {
      run.AddStatus(metric, v1::STATUS_ERROR, json["error_message"].Text());
    } else if (json["skipped"].Text() == "true") {
      run.AddStatus(metric, v1::STATUS_SKIPPED, json["skip_message"].Text());
    } else {
      run.Add(metric, json["real_time"].Number());
    }
  }
  return run.status();
}

}  // namespace gpugate
