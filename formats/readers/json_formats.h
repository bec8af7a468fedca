// The readers of JSON. Each has a file of its own, and a line in the table in result_formats.cc.

#ifndef GPUGATE_FORMATS_READERS_JSON_FORMATS_H_
#define GPUGATE_FORMATS_READERS_JSON_FORMATS_H_

#include "absl/status/status.h"
#include "formats/readers/json_values.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"
#include "formats/readers/tool_run.h"

namespace gpugate {

// Each Is... function says whether an object is in its format, from the fewest keys that tell.

// gpugate's own JSON.
bool IsTrialsJson(JsonValue object);
absl::Status ReadTrialsJson(JsonValue object, ToolRun& run);

// A row of gpugate's own columns. The reader takes the current object and all that follow it.
bool IsJsonRow(JsonValue object);
absl::Status ReadJsonRows(JsonObjects& objects, const ReadOptions& options, ResultRows& rows);

bool IsNcclJson(JsonValue object);
absl::Status ReadNcclJson(JsonValue object, ToolRun& run);

bool IsNvbandwidthJson(JsonValue object);
absl::Status ReadNvbandwidthJson(JsonValue object, ToolRun& run);

bool IsNvbench(JsonValue object);
absl::Status ReadNvbench(JsonValue object, ToolRun& run);

bool IsGoogleBenchmark(JsonValue object);
absl::Status ReadGoogleBenchmark(JsonValue object, ToolRun& run);

bool IsSuperBench(JsonValue object);
absl::Status ReadSuperBench(JsonValue object, ToolRun& run);

bool IsVllmBench(JsonValue object);
absl::Status ReadVllmBench(JsonValue object, ToolRun& run);

bool IsPytestBenchmark(JsonValue object);
absl::Status ReadPytestBenchmark(JsonValue object, ToolRun& run);

bool IsHyperfine(JsonValue object);
absl::Status ReadHyperfine(JsonValue object, ToolRun& run);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_JSON_FORMATS_H_
