// Reads the JSON of `vllm bench serve`, `vllm bench throughput` and `vllm bench latency`.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/limits.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// Time to the first token, time per output token, between tokens, and end to end.
constexpr LazyRE2 kVllmLatency = {R"(((?:mean|median|p[\d.]+)_(?:ttft|tpot|itl|e2el))_ms)"};

// The file does not record the lengths that were asked for, nor the server's settings, unless they
// were given as --metadata. What it does have can at least split a sweep.
void NoteServingSettings(JsonValue object, ToolRun& run) {
  constexpr size_t kMostSettings = 100;
  auto& settings = run.process().settings;
  for (const auto& [name, total] :
       {std::pair("input_len", "total_input_tokens"), {"output_len", "total_output_tokens"}}) {
    const double mean = object[total].Number() / object["completed"].Number();
    // The nearest power of two, as the mean varies a little from run to run.
    if (mean >= 1)
      settings.emplace_back(absl::StrCat("about_", name),
                            absl::StrCat(std::exp2(std::round(std::log2(mean)))));
  }
  for (const auto& [key, value] : object.Members()) {
    if (value.is_string() && settings.size() < kMostSettings)
      settings.emplace_back(key, value.Text());
  }
}

void AddServing(JsonValue object, ToolRun& run) {
  std::string stem = "vllm/serve/";
  if (object["model_id"].exists()) absl::StrAppend(&stem, object["model_id"].Text(), "/");
  for (const char* load : {"num_prompts", "request_rate", "burstiness", "max_concurrency"}) {
    const JsonValue value = object[load];
    const bool is_default = std::string_view(load) == "burstiness" && value.Number() == 1;
    if (value.exists() && !is_default) absl::StrAppend(&stem, load, "=", value.Number(), "/");
  }
  stem.resize(std::min(stem.size(), kLongestName));
  NoteServingSettings(object, run);

  // The figures are of the requests that succeeded, and failing makes those faster.
  const double failed = object["failed"].exists()
                            ? object["failed"].Number()
                            : object["num_prompts"].Number() - object["completed"].Number();
  if (failed > 0) {
    run.AddStatus({.name = stem + "request_throughput", .unit = "requests/s"}, v1::STATUS_ERROR,
                  absl::StrCat(failed, " of the requests failed"));
    return;
  }
  for (const auto& [key, value] : object.Members()) {
    if (std::string name; RE2::FullMatch(key, *kVllmLatency, &name)) {
      run.Add({.name = stem + name, .unit = "ms"}, value.Number());
    } else if (key == "request_throughput") {
      run.Add({.name = absl::StrCat(stem, key), .unit = "requests/s"}, value.Number());
    } else if (key == "output_throughput" || key == "total_token_throughput") {
      run.Add({.name = absl::StrCat(stem, key), .unit = "tokens/s"}, value.Number());
    }
  }
}

}  // namespace

bool IsVllmBench(JsonValue object) {
  return object["request_throughput"].exists() ||
         (object["avg_latency"].exists() && object["latencies"].is_array()) ||
         (object["requests_per_second"].exists() && object["total_num_tokens"].exists());
}

absl::Status ReadVllmBench(JsonValue object, ToolRun& run) {
  if (object["request_throughput"].exists()) {
    AddServing(object, run);
  } else if (object["latencies"].is_array()) {
    for (const JsonValue latency : object["latencies"].Items())
      run.Add({.name = "vllm/latency"}, latency.Number());
  } else {
    const std::string stem =
        absl::StrCat("vllm/throughput/num_requests=", object["num_requests"].Text(), "/");
    run.process().settings = {{"total_num_tokens", object["total_num_tokens"].Text()}};
    run.Add({.name = stem + "requests_per_second", .unit = "requests/s"},
            object["requests_per_second"].Number());
    run.Add({.name = stem + "tokens_per_second", .unit = "tokens/s"},
            object["tokens_per_second"].Number());
  }
  return run.status();
}

}  // namespace gpugate
