// Reads NVBench's --json FILE.

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/limits.h"

namespace gpugate {
namespace {

struct NvbenchTime {
  std::string_view tag;
  std::string_view suffix;
};

// The GPU's time with a cold cache and in a batch. A benchmark that uses no GPU has only the last.
constexpr std::array<NvbenchTime, 3> kNvbenchTimes = {{
    {"nv/cold/time/gpu/mean", ""},
    {"nv/batch/time/gpu/mean", "/batch"},
    {"nv/cpu_only/time/cpu/mean", "/cpu_only"},
}};

std::optional<int> DeviceNumber(JsonValue id) {
  const std::optional<uint64_t> number = id.Count();
  return number && *number < kMostRanksInALog ? std::optional<int>(*number) : std::nullopt;
}

double ValueOfSummary(JsonValue summary) {
  for (const JsonValue datum : summary["data"].Items()) {
    if (datum["name"].Text() == "value") return datum["value"].Number();
  }
  return NAN;
}

void AddState(const std::string& benchmark, JsonValue state, ToolRun& run) {
  ToolRun::Metric metric = {.name = benchmark};
  for (const JsonValue axis : state["axis_values"].Items())
    absl::StrAppend(&metric.name, "/", axis["name"].Text(), "=", axis["value"].Text());
  if (const std::optional<int> device = DeviceNumber(state["device"])) metric.gpus = {*device};
  if (state["is_skipped"].Text() == "true") {
    // NVBench reports an exception, such as a CUDA error, as a skip.
    const std::string reason = state["skip_reason"].Text();
    const bool threw = reason.starts_with("Unexpected error");
    run.AddStatus(metric, threw ? v1::STATUS_ERROR : v1::STATUS_SKIPPED, reason);
    return;
  }
  bool timed = false;
  for (const JsonValue summary : state["summaries"].Items()) {
    for (const auto& [tag, suffix] : kNvbenchTimes) {
      if (summary["tag"].Text() != tag) continue;
      run.Add({.name = absl::StrCat(metric.name, suffix), .gpus = metric.gpus},
              ValueOfSummary(summary));
      timed = true;
    }
  }
  if (!timed) run.LeaveOut(metric.name, "NVBench recorded no time");
}

}  // namespace

bool IsNvbench(JsonValue object) {
  return object["devices"].is_array() && object["benchmarks"].is_array();
}

absl::Status ReadNvbench(JsonValue object, ToolRun& run) {
  for (const JsonValue device : object["devices"].Items()) {
    if (const std::optional<int> number = DeviceNumber(device["id"]))
      run.process().models[*number] = device["name"].Text();
  }
  for (const JsonValue benchmark : object["benchmarks"].Items()) {
    const std::string name = benchmark["name"].Text().substr(0, kLongestName + 1);
    for (const JsonValue state : benchmark["states"].Items()) AddState(name, state, run);
  }
  return run.status();
}

}  // namespace gpugate
