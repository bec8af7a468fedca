#include "formats/readers/result_formats.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "formats/readers/invalid.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/nccl_results.h"
#include "formats/readers/nvbandwidth.h"
#include "formats/readers/results_csv.h"

namespace gpugate {
namespace {

// A format in which each object is the work of one process.
struct JsonFormat {
  std::string_view name;
  bool (*is)(JsonValue object);
  absl::Status (*read)(JsonValue object, ToolRun& run);
};

constexpr auto kJsonFormats = std::to_array<JsonFormat>({
    {"gpugate", IsTrialsJson, ReadTrialsJson},
    {"nccl-tests", IsNcclJson, ReadNcclJson},
    {"nvbandwidth", IsNvbandwidthJson, ReadNvbandwidthJson},
    {"NVBench", IsNvbench, ReadNvbench},
    {"Google Benchmark", IsGoogleBenchmark, ReadGoogleBenchmark},
    {"SuperBench", IsSuperBench, ReadSuperBench},
    {"vllm bench", IsVllmBench, ReadVllmBench},
    {"pytest-benchmark", IsPytestBenchmark, ReadPytestBenchmark},
    {"hyperfine", IsHyperfine, ReadHyperfine},
});

absl::Status UnknownFormat(const std::string& file) {
  return absl::NotFoundError(absl::StrCat(file, ": the format is unknown; ", FormatsThatAreRead()));
}

const JsonFormat* FormatOf(JsonValue object) {
  const auto* format =
      std::ranges::find_if(kJsonFormats, [&](const JsonFormat& known) { return known.is(object); });
  return format == kJsonFormats.end() ? nullptr : format;
}

// Reads the current object and all that follow it.
absl::Status ReadJson(JsonObjects& objects, ToolRun& run) {
  if (IsJsonRow(objects.current())) return ReadJsonRows(objects, run.options(), run.rows());
  if (FormatOf(objects.current()) == nullptr) return UnknownFormat(objects.file());
  return objects.ForEach([&](JsonValue object) {
    const JsonFormat* format = FormatOf(object);
    if (format == nullptr) return Invalid("this object is not in the format of those before it");
    run.StartProcess();
    return format->read(object, run);
  });
}

// Docker, Fluent Bit, Cloud Logging, journald and Loki each wrap a line of output in an object.
JsonValue LoggedLine(JsonValue object) {
  for (const char* key : {"log", "textPayload", "message", "MESSAGE", "line"}) {
    if (object[key].is_string()) return object[key];
  }
  return JsonValue();
}

absl::StatusOr<std::string> UnwrapContainerLog(JsonObjects& objects) {
  constexpr size_t kDockersPiece = 16'384;  // Of a longer line.
  std::string text;
  RETURN_IF_ERROR(objects.ForEach([&](JsonValue object) {
    const std::string line = LoggedLine(object).Text();
    absl::StrAppend(&text, line, line.ends_with('\n') || line.size() == kDockersPiece ? "" : "\n");
    return absl::OkStatus();
  }));
  return text;
}

absl::Status ReadPlainText(std::string_view text, const std::string& file, ToolRun& run) {
  const absl::Status header = CheckResultsHeader(text, file);
  if (header.ok()) return ReadResultsCsv(text, file, run.options(), run.rows());
  const bool has_nccl = MentionsNcclTests(text);
  const bool has_nvbandwidth = MentionsNvbandwidth(text);
  // One job may have run both.
  if (has_nccl) {
    RETURN_IF_ERROR(ReadNcclLog(text, file, run.options(), run.rows()));
  }
  if (has_nvbandwidth) {
    RETURN_IF_ERROR(ReadNvbandwidthLog(text, file, run));
  }
  if (has_nccl || has_nvbandwidth) return absl::OkStatus();
  return absl::IsNotFound(header) ? UnknownFormat(file) : header;
}

// NOLINTNEXTLINE(misc-no-recursion): a log is unwrapped only once.
absl::Status ReadAnyFormat(std::string_view text, const std::string& file, bool may_be_wrapped,
                           ToolRun& run) {
  const bool starts_with_json = StartsWithJson(text);
  absl::Status as_text = starts_with_json ? UnknownFormat(file) : ReadPlainText(text, file, run);
  const size_t start = starts_with_json ? 0 : FindJson(text);
  if (!absl::IsNotFound(as_text) || start == std::string_view::npos) return as_text;

  JsonObjects objects(text, start, file);
  if (const absl::Status parsed = objects.Next().status(); !parsed.ok())
    return starts_with_json ? parsed : as_text;
  absl::Status status = ReadJson(objects, run);
  if (status.ok() &&
      text.find_first_not_of(" \t\r\n") < std::min(text.find_first_of("{[", start), text.size()))
    run.rows().Note(
        "the JSON has a comment, a fence or other text before it, which was passed over");
  if (!absl::IsNotFound(status)) return status;
  if (may_be_wrapped && LoggedLine(objects.current()).exists()) {
    const absl::StatusOr<std::string> output = UnwrapContainerLog(objects);
    return output.ok() ? ReadAnyFormat(*output, file, /*may_be_wrapped=*/false, run)
                       : output.status();
  }
  // A job's log may open with its settings in JSON.
  return starts_with_json && !objects.Next().ok() ? ReadPlainText(text, file, run) : status;
}

}  // namespace

std::string FormatsThatAreRead() {
  std::string formats =
      "gpugate reads CSV or JSON rows with the columns benchmark, unit and value, the text of "
      "nccl-tests and nvbandwidth, and the JSON of ";
  for (const JsonFormat& format : kJsonFormats) {
    if (&format != &kJsonFormats.front())
      formats += &format == &kJsonFormats.back() ? " and " : ", ";
    formats += format.name;
  }
  return formats;
}

absl::Status ReadResultsText(std::string_view text, const std::string& file,
                             const ReadOptions& options, ResultRows& rows) {
  if (absl::StripAsciiWhitespace(text).empty())
    return absl::NotFoundError(file + ": the file is empty");
  const size_t rows_before = rows.size();
  ToolRun run(options, rows);
  RETURN_IF_ERROR(ReadAnyFormat(text, file, /*may_be_wrapped=*/true, run));
  run.Finish();
  if (rows.size() > rows_before) return absl::OkStatus();
  const bool is_explained = !rows.notes().empty() && rows.notes().back().file + 1 == rows.files();
  return Invalid(file, ": it holds no results",
                 is_explained ? "; " + rows.notes().back().text : "");
}

}  // namespace gpugate
