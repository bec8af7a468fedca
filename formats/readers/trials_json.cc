// Reads the JSON that gpugate's own commands print.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/model/results.h"
#include "formats/readers/invalid.h"
#include "formats/readers/json_formats.h"
#include "google/protobuf/json/json.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

absl::StatusOr<v1::Trial> ParseTrial(JsonValue json) {
  v1::Trial trial;
  google::protobuf::json::ParseOptions options;
  // The JSON of `check`, and of later releases, has more fields.
  options.ignore_unknown_fields = true;
  const absl::Status status =
      google::protobuf::json::JsonStringToMessage(json.Text(), &trial, options);
  if (!status.ok()) {
    // The position is in the trial's text, and would mislead.
    static constexpr LazyRE2 kPosition = {R"(,? near \d+:\d+ \(offset \d+\))"};
    std::string message(status.message());
    RE2::Replace(&message, *kPosition, "");
    return Invalid(message);
  }
  // Protobuf cannot tell a tolerance of 0 from none.
  const std::vector<JsonValue> written = json["measurements"].Items();
  for (int i = 0; i < std::min<int>(written.size(), trial.measurements_size()); ++i) {
    if (!written[i]["benchmark"]["tolerance"].exists())
      SetDefaultTolerance(*trial.mutable_measurements(i)->mutable_benchmark());
  }
  return trial;
}

absl::Status AddJsonTrial(JsonValue json, ToolRun& tool) {
  ASSIGN_OR_RETURN(const v1::Trial trial, ParseTrial(json));
  v1::Trial context = trial;
  context.clear_measurements();
  const std::string run = absl::StrCat(trial.run());
  // Outputs that were joined end to end each number their trials from 1.
  const std::string number = absl::StrCat(tool.process_number(), ".", trial.number());
  for (const v1::Measurement& measurement : trial.measurements()) {
    const v1::Benchmark& benchmark = measurement.benchmark();
    if (!IsWellFormed(measurement) || benchmark.better() == v1::BETTER_UNSPECIFIED) {
      return Invalid("\"", benchmark.name(),
                     "\": a field is missing, or a sample is not a positive finite number");
    }
    const std::string model = ModelOf(measurement, trial);
    ResultRows::Row row = {
        .node = trial.node(),
        .gpus = {measurement.gpus().begin(), measurement.gpus().end()},
        .model = model,
        .run = run,
        .trial = number,
        .stack = trial.stack().name(),
        .benchmark = &benchmark,
        .status = measurement.status(),
        .message = measurement.message(),
        .context = &context,
        .conditions = measurement.has_conditions() ? &measurement.conditions() : nullptr,
        .fingerprint = measurement.has_fingerprint() ? &measurement.fingerprint() : nullptr};
    for (int i = 0; i < std::max(measurement.samples_size(), 1); ++i) {
      row.value = measurement.samples().empty() ? 0 : measurement.samples(i);
      RETURN_IF_ERROR(tool.rows().Add(row));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsTrialsJson(JsonValue object) { return object["trials"].is_array(); }

absl::Status ReadTrialsJson(JsonValue object, ToolRun& run) {
  int position = 0;
  for (const JsonValue trial : object["trials"].Items()) {
    ++position;
    if (const absl::Status status = AddJsonTrial(trial, run); !status.ok())
      return Invalid("trial ", position, ", ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace gpugate
