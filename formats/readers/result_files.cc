#include "formats/readers/result_files.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/packed_file.h"
#include "formats/readers/benchmark_split.h"
#include "formats/readers/limits.h"
#include "formats/readers/nccl_launch.h"
#include "formats/readers/notes.h"
#include "formats/readers/result_formats.h"
#include "formats/readers/results_csv.h"
#include "formats/readers/text_file.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

bool HasExtension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, absl::AsciiStrToLower(file.extension().string())) > 0;
}

// A file of such a name that is empty or cannot be read is a lost result, and not a stray file.
bool IsNamedAsData(const fs::path& file) {
  return HasExtension(file, {".csv", ".tsv", ".json", ".jsonl"});
}
bool IsNamedAsResults(const fs::path& file) {
  return IsNamedAsData(file) || HasExtension(file, {".txt", ".log", ".out"});
}

// Its trials would count twice.
bool IsBackup(const fs::path& file) {
  return file.string().ends_with('~') || HasExtension(file, {".bak", ".orig"});
}

absl::StatusOr<std::vector<fs::path>> VisibleEntriesOf(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + folder.string());
  std::ranges::sort(entries);
  return entries;
}

// NotFound, with the reason, for an entry of a folder that is plainly not results.
absl::StatusOr<std::string> ReadFolderEntry(const fs::path& entry) {
  std::error_code error;
  if (fs::is_directory(entry, error)) return absl::NotFoundError("is a folder");
  if (IsBackup(entry)) return absl::NotFoundError("is a backup");
  if (!IsNamedAsResults(entry) && !fs::is_regular_file(entry, error))
    return absl::NotFoundError("is not a file");
  absl::StatusOr<std::string> text = ReadTextFile(entry, kLargestFile);
  if (!IsNamedAsResults(entry) &&
      (absl::IsInvalidArgument(text.status()) || absl::IsResourceExhausted(text.status())))
    return absl::NotFoundError("is not text, or is too large to be results");
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  if (IsNamedAsData(entry) && absl::StripAsciiWhitespace(*text).empty())
    return absl::InvalidArgumentError(entry.string() + ": the file is empty");
  return text;
}

// The files that nccl-tests wrote with -J, if the logs of the same launches are among the entries.
std::set<std::string> JsonCopiesAmong(const std::vector<fs::path>& entries) {
  constexpr size_t kStartOfLog = size_t{1} << 20U;
  std::set<std::string> copies;
  for (const fs::path& entry : entries) {
    if (std::error_code error;
        !fs::is_regular_file(entry, error) || IsNamedAsData(entry) || IsBackup(entry))
      continue;
    for (const std::string& name : JsonCopiesOfNcclLog(ReadFile(entry, kStartOfLog).value_or("")))
      if (name != entry.filename()) copies.insert(name);
  }
  return copies;
}

}  // namespace

void ResultFiles::Declare(Flags& flags) {
  flags.Add("--decimal", options_.decimal, "The decimal mark, where a file leaves it in doubt",
            {.choices = {"point", "comma"}});
  flags.Add("--split-by", split_by_,
            "Make this extra column part of the benchmarks' names, or with none, pool all rows");
  flags.Add("--collective", options_.collective,
            "The collective, where a log of nccl-tests leaves it in doubt",
            {.choices = NcclTestNames()});
  flags.Add("--ranks", options_.ranks,
            "The number of ranks, where a log of nccl-tests does not list them all", 1,
            kMostRanksInALog - 1);
  flags.Add("--pool-hosts", options_.pool_hosts,
            "Take logs of nccl-tests from different hosts as trials of the same ones");
}

absl::Status ResultFiles::Read(const std::vector<std::string>& paths, const OnTrial& on_trial) {
  if (std::ranges::count(loaded_, paths, &LoadedSide::paths) == 0) {
    RETURN_IF_ERROR(Load({paths}));
  }
  const auto side = std::ranges::find(loaded_, paths, &LoadedSide::paths);
  side->rows.ForEachTrial(
      [&](const v1::Trial& trial, size_t file) { on_trial(trial, side->files[file]); });
  for (const fs::path& file : side->packed_files) {
    side->rows.StartFile();
    RETURN_IF_ERROR(ReadPackedFile(file, [&](v1::Trial& trial) {
      trial.set_run(side->rows.RunOf(absl::StrCat(trial.run())));
      on_trial(trial, file);
    }));
  }
  loaded_.erase(side);
  return absl::OkStatus();
}

absl::Status ResultFiles::LoadBothSides(const std::string& baseline, const std::string& candidate) {
  return Load({{baseline}, {candidate}});
}

void ResultFiles::PrintNotes() const {
  for (const std::string& note : notes_) std::cerr << "gpugate: " << note << '\n';
}

absl::Status ResultFiles::Load(const std::vector<std::vector<std::string>>& sides) {
  std::list<LoadedSide> loaded;
  std::vector<ResultRows*> rows;
  for (const std::vector<std::string>& paths : sides) {
    LoadedSide& side = loaded.emplace_back(paths, ResultRows(vocabulary_, runs_by_day_));
    rows.push_back(&side.rows);
    for (const std::string& path : paths) {
      if (std::error_code error; fs::is_directory(path, error)) {
        RETURN_IF_ERROR(LoadFolder(path, side));
      } else if (IsPackedFile(path)) {
        RETURN_IF_ERROR(KeepPacked(path, side));
      } else {
        ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kLargestFile));
        RETURN_IF_ERROR(LoadText(text, path, side));
      }
    }
    side.rows.EndFile();
    KeepNotes(side);
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> notes, SplitBenchmarks(rows, split_by_));
  for (const std::string& note : notes) notes_.push_back(Printable(note));
  loaded_.splice(loaded_.end(), loaded);
  return absl::OkStatus();
}

absl::Status ResultFiles::KeepPacked(const fs::path& file, LoadedSide& side) {
  side.packed_files.push_back(file);
  return CheckPackedFile(file);
}

absl::Status ResultFiles::LoadText(std::string_view text, const fs::path& file,
                                   LoadedSide& side) const {
  side.rows.StartFile();
  side.files.push_back(file);
  return ReadResultsText(text, file, options_, side.rows);
}

absl::Status ResultFiles::LoadFolder(const fs::path& folder, LoadedSide& side) {
  ASSIGN_OR_RETURN(std::vector<fs::path> entries, VisibleEntriesOf(folder));
  const auto exports = std::ranges::stable_partition(
      entries, [](const fs::path& entry) { return IsBackup(entry) || !IsPackedFile(entry); });
  const bool has_exports = !exports.empty();
  for (const fs::path& entry : exports) RETURN_IF_ERROR(KeepPacked(entry, side));
  entries.erase(exports.begin(), exports.end());
  const size_t rows_before = side.rows.size();
  const std::set<std::string> json_copies = JsonCopiesAmong(entries);
  std::vector<fs::path> extracts;
  for (const fs::path& entry : entries) {
    const absl::StatusOr<std::string> text = ReadFolderEntry(entry);
    if (absl::IsNotFound(text.status())) {
      PassOver(entry, text.status().message());
    } else if (!text.ok()) {
      return text.status();
    } else if (json_copies.contains(entry.filename())) {
      PassOver(entry, "is the JSON of a launch whose log is there too");
    } else if (IsNcclExtract(*text) && !CheckResultsHeader(*text, entry).ok()) {
      extracts.push_back(entry);
    } else if (const absl::Status status = LoadText(*text, entry, side);
               absl::IsNotFound(status) ||
               (absl::IsFailedPrecondition(status) && !IsNamedAsResults(entry))) {
      PassOver(entry, "has no table or JSON of results that gpugate reads");
    } else if (!status.ok()) {
      return status;
    }
  }
  const std::set<std::string> measured =
      extracts.empty() ? std::set<std::string>() : side.rows.BenchmarkNames();
  for (const fs::path& extract : extracts) RETURN_IF_ERROR(LoadExtract(extract, measured, side));
  if (has_exports || side.rows.size() > rows_before) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat(folder.string(), " holds no results; ", FormatsThatAreRead()));
}

// A bare table of nccl-tests beside whole logs is most likely a copy from one of them. It is read
// only if it has something that they lack: another benchmark, or a wrong result.
absl::Status ResultFiles::LoadExtract(const fs::path& file, const std::set<std::string>& measured,
                                      LoadedSide& side) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kLargestFile));
  if (measured.empty()) return LoadText(text, file, side);
  LoadedSide alone = {.rows = ResultRows(vocabulary_)};
  if (const absl::Status status = LoadText(text, file, alone); !status.ok()) {
    PassOver(file, absl::StrCat("is an extract that cannot be read (", status.message(), ")"));
  } else if (!alone.rows.HasFailure() &&
             std::ranges::includes(measured, alone.rows.BenchmarkNames())) {
    PassOver(file, "is an extract of a table, and whole logs beside it measure the same");
  } else {
    return LoadText(text, file, side);
  }
  return absl::OkStatus();
}

void ResultFiles::PassOver(const fs::path& file, std::string_view reason) {
  notes_.push_back(Printable(absl::StrCat("passed over ", file.string(), ", which ", reason)));
}

// Files with the same note share one line.
void ResultFiles::KeepNotes(const LoadedSide& side) {
  std::map<std::string_view, std::vector<std::string>> files_by_note;
  for (const auto& [file, text] : side.rows.notes())
    files_by_note[text].push_back(side.files[file]);
  for (const auto& [text, files] : files_by_note)
    notes_.push_back(Printable(absl::StrCat(ListOfSome(files), ": ", text)));
}

}  // namespace gpugate
