// Reads pytest-benchmark's --benchmark-json FILE, and the files that --benchmark-save writes.

#include "formats/readers/json_formats.h"

namespace gpugate {

bool IsPytestBenchmark(JsonValue object) {
  return object["machine_info"].is_object() && object["benchmarks"].is_array();
}

absl::Status ReadPytestBenchmark(JsonValue object, ToolRun& run) {
  run.process().node = object["machine_info"]["node"].Text();
  for (const JsonValue benchmark : object["benchmarks"].Items()) {
    // The full name has the test's file and its parameters.
    const JsonValue name =
        benchmark["fullname"].exists() ? benchmark["fullname"] : benchmark["name"];
    const ToolRun::Metric metric = {.name = name.Text()};
    const JsonValue stats = benchmark["stats"];
    for (const JsonValue round : stats["data"].Items()) run.Add(metric, round.Number());
    // A saved run has no rounds, unless --benchmark-save-data was given.
    if (!stats["data"].First().exists()) run.Add(metric, stats["median"].Number());
  }
  return run.status();
}

}  // namespace gpugate
