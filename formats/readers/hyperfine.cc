// Reads hyperfine's --export-json FILE. Each run of a command is a process, and so a trial.

#include "absl/strings/str_cat.h"
#include "formats/readers/json_formats.h"

namespace gpugate {

bool IsHyperfine(JsonValue object) {
  const JsonValue first = object["results"].First();
  return first["command"].exists() && (first["times"].is_array() || first["mean"].exists());
}

absl::Status ReadHyperfine(JsonValue object, ToolRun& run) {
  for (const JsonValue result : object["results"].Items()) {
    ToolRun::Metric metric = {.name = result["command"].Text()};
    // A parameter need not show in the command: it may be used by --prepare, or hidden by a name.
    for (const auto& [name, value] : result["parameters"].Members())
      absl::StrAppend(&metric.name, "/", name, "=", value.Text());
    std::vector<JsonValue> times = result["times"].Items();
    if (times.empty()) times = {result["mean"]};
    const std::vector<JsonValue> exit_codes = result["exit_codes"].Items();
    for (size_t i = 0; i < times.size(); ++i) {
      run.SetRepetition(i);
      // Under --ignore-failure, a command that fails early looks fast.
      if (i >= exit_codes.size() || exit_codes[i].Number() == 0) {
        run.Add(metric, times[i].Number());
      } else if (exit_codes[i].exists()) {
        run.AddStatus(metric, v1::STATUS_ERROR, "the command exited with " + exit_codes[i].Text());
      } else {
        run.AddStatus(metric, v1::STATUS_CRASHED, "the command was ended by a signal");
      }
    }
  }
  return run.status();
}

}  // namespace gpugate
