#include "formats/readers/result_files.h"

#include <algorithm>
#include <iostream>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/results.h"
#include "formats/readers/nccl_log.h"
#include "formats/readers/results_csv.h"
#include "formats/readers/text_file.h"
#include "google/protobuf/json/json.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestFile = size_t{256} << 20U;
constexpr size_t kLargestJson = size_t{64} << 20U;

bool HasExtension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, absl::AsciiStrToLower(file.extension().string())) > 0;
}

absl::StatusOr<std::vector<fs::path>> FilesOf(const fs::path& path,
                                              std::vector<std::string>& notes) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (HasExtension(entry, {".csv", ".tsv", ".txt", ".json", ".log", ".out"})) {
      files.push_back(entry);
    } else {
      notes.push_back("passing over " + Printable(entry.path().string()));
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + path.string());
  if (files.empty())
    return absl::NotFoundError(path.string() + " holds no .csv, .json, .log or .out file");
  std::ranges::sort(files);
  return files;
}

absl::Status AddJsonTrial(const v1::Trial& trial, ResultRows& rows) {
  v1::Trial context = trial;
  context.clear_measurements();
  const std::string run = absl::StrCat(trial.run());
  const std::string number = absl::StrCat(trial.number());
  for (const v1::Measurement& measurement : trial.measurements()) {
    const v1::Benchmark& benchmark = measurement.benchmark();
    if (!IsWellFormed(measurement) || benchmark.better() == v1::BETTER_UNSPECIFIED) {
      return absl::InvalidArgumentError(
          absl::StrCat("trial ", number, ", \"", benchmark.name(),
                       "\": a field is missing, or a sample is not a positive finite number"));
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
        .conditions = measurement.has_conditions() ? &measurement.conditions() : nullptr};
    for (int i = 0; i < std::max(measurement.samples_size(), 1); ++i) {
      row.value = measurement.samples().empty() ? 0 : measurement.samples(i);
      RETURN_IF_ERROR(rows.Add(row));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadResultsJson(const std::string& text, ResultRows& rows) {
  if (text.size() > kLargestJson)
    return absl::ResourceExhaustedError("JSON is limited to 64 MiB; use CSV");
  v1::Results results;
  google::protobuf::json::ParseOptions options;
  options.ignore_unknown_fields =
      true;  // So the JSON of `check`, and of later releases, is read too.
  RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(text, &results, options));
  if (results.trials().empty())
    return absl::InvalidArgumentError(
        "it has no \"trials\"; gpugate bench, check and results write them");
  for (const v1::Trial& trial : results.trials()) RETURN_IF_ERROR(AddJsonTrial(trial, rows));
  return absl::OkStatus();
}

}  // namespace

void ResultFiles::Declare(Flags& flags) {
  flags.Add("--decimal", decimal_, "The decimal mark, where a file leaves it in doubt",
            {.choices = {"point", "comma"}});
  flags.Add("--collective", logs_.collective,
            "The collective, where a log of nccl-tests leaves it in doubt",
            {.choices = NcclTestNames()});
  flags.Add("--pool-hosts", logs_.pool_hosts,
            "Take logs of nccl-tests from different hosts as trials of the same ones");
}

// `named` is false for a file that was only found in a folder.
absl::Status ResultFiles::ReadText(const std::string& text, const fs::path& file, bool named,
                                   ResultRows& rows) {
  if (absl::StripLeadingAsciiWhitespace(text).starts_with('{')) {
    const absl::Status status = ReadResultsJson(text, rows);
    if (status.ok()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(file.string(), ": ", status.message()));
  }
  if (!HasResultsHeader(text)) {
    const bool is_log = HasExtension(file, {".log", ".out"});
    if (MentionsNcclTests(text) || (is_log && named)) return ReadNcclLog(text, file, logs_, rows);
    if (is_log) {
      notes_.push_back("passing over " + Printable(file.string()) +
                       ", which has no table of nccl-tests");
      return absl::OkStatus();
    }
  }
  const char chosen_mark = decimal_ == "point" ? '.' : ',';
  return ReadResultsCsv(text, file, decimal_.empty() ? '\0' : chosen_mark, rows);
}

void ResultFiles::PrintNotes() const {
  for (const std::string& note : notes_) std::cerr << "gpugate: " << note << '\n';
}

absl::Status ResultFiles::Read(const std::vector<std::string>& paths, const OnTrial& on_trial) {
  ResultRows rows(vocabulary_);
  std::vector<fs::path> read;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesOf(path, notes_));
    const size_t rows_before = rows.size();
    for (const fs::path& file : files) {
      ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kLargestFile));
      rows.StartFile();
      read.push_back(file);
      RETURN_IF_ERROR(ReadText(text, file, /*named=*/file == path, rows));
    }
    if (rows.size() == rows_before && fs::path(path) != files.front())
      return absl::NotFoundError(path + " holds no results");
  }
  rows.ForEachTrial([&](const v1::Trial& trial, size_t file) { on_trial(trial, read[file]); });
  return absl::OkStatus();
}

}  // namespace gpugate
