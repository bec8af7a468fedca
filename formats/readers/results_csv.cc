#include "formats/readers/results_csv.h"

#include <algorithm>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "formats/readers/csv_records.h"
#include "formats/readers/invalid.h"
#include "formats/readers/result_columns.h"

namespace gpugate {
namespace {

constexpr int kMostTitleRows = 50;

bool HasColumn(const std::vector<std::string>& cells, Column column) {
  return std::ranges::any_of(cells, [&](const std::string& cell) {
    return absl::EqualsIgnoreCase(cell, kColumnNames[column]);
  });
}

absl::Status BadHeader(const std::string& file, const CsvRecords& records, std::string_view fault) {
  return absl::FailedPreconditionError(absl::StrCat(file, ":", records.line(), ": ", fault));
}

// The result is positioned on the header, which may lie under a title.
absl::StatusOr<CsvRecords> FindHeader(std::string_view text, const std::string& file) {
  absl::Status nearest = absl::NotFoundError(
      file + ":1: there is no header with the columns benchmark, unit and value");
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvRecords records(text, delimiter);
    for (int row = 0; row < kMostTitleRows; ++row) {
      const absl::StatusOr<bool> more = records.Next();
      if (absl::IsResourceExhausted(more.status()))
        return BadHeader(file, records, more.status().message());
      if (!more.value_or(true)) break;
      std::vector<Column> lacking = {kBenchmark, kUnit, kValue};
      std::erase_if(lacking, [&](Column column) { return HasColumn(records.cells(), column); });
      if (lacking.empty()) return records;
      if (lacking.size() == 1)
        nearest =
            BadHeader(file, records,
                      absl::StrCat("the header has no column \"", kColumnNames[lacking[0]], "\""));
    }
  }
  return nearest;
}

// Which cell of a row belongs to which column.
class CsvHeader {
 public:
  absl::Status Read(const std::vector<std::string>& cells) {
    names_ = cells;
    while (names_.back().empty()) names_.pop_back();
    for (const std::string& name : names_) {
      const std::optional<Column> column = ColumnNamed(name);
      if (column && std::ranges::count(columns_, column) > 0)
        return Invalid("there are two columns \"", kColumnNames[*column], "\"");
      columns_.push_back(column);
    }
    return absl::OkStatus();
  }

  absl::Status AddRow(const CsvRecords& records, ColumnReader& reader) {
    const std::vector<std::string>& cells = records.cells();
    ColumnReader::Record record = {.line = records.line()};
    other_cells_.clear();
    for (size_t i = 0; i < std::min(cells.size(), names_.size()); ++i) {
      if (const std::optional<Column> column = columns_[i]) {
        record.cells[*column] = cells[i];
      } else {
        other_cells_.push_back({.column = names_[i], .value = cells[i]});
      }
    }
    record.other_cells = other_cells_;
    // Files that were joined end to end repeat their header.
    if (absl::EqualsIgnoreCase(record.cells[kValue], "value") &&
        absl::EqualsIgnoreCase(record.cells[kUnit], "unit"))
      return absl::OkStatus();
    if (IsNotData(cells)) return absl::OkStatus();
    if (cells.size() > names_.size() &&
        !std::all_of(cells.begin() + std::ssize(names_), cells.end(),
                     std::mem_fn(&std::string::empty))) {
      return Invalid(
          "this row has ", cells.size(), " cells and the header has ", names_.size(),
          records.delimiter() == ',' ? "; put quotes round a cell with a comma in it" : "");
    }
    return reader.Add(record);
  }

 private:
  // A comment, a Markdown fence, or the rule under the header of a Markdown table.
  bool IsNotData(const std::vector<std::string>& cells) const {
    const std::string& first = cells.front();
    if (cells.size() < names_.size() && (first.starts_with('#') || first.starts_with("```")))
      return true;
    return std::ranges::all_of(cells, [](const std::string& cell) {
      return cell.empty() ||
             (absl::StrContains(cell, "--") && cell.find_first_not_of("-:") == std::string::npos);
    });
  }

  std::vector<std::string> names_;
  std::vector<std::optional<Column>> columns_;
  std::vector<OtherColumns::Cell> other_cells_;
};

}  // namespace

absl::Status CheckResultsHeader(std::string_view text, const std::string& file) {
  return FindHeader(text, file).status();
}

absl::Status ReadResultsCsv(std::string_view text, const std::string& file,
                            const ReadOptions& options, ResultRows& rows) {
  ASSIGN_OR_RETURN(CsvRecords records, FindHeader(text, file));
  ColumnReader reader(options.DecimalMark(), records.delimiter() == ';' ? ',' : '.', rows);
  CsvHeader header;
  const size_t rows_before = rows.size();
  absl::Status status = header.Read(records.cells());
  while (status.ok()) {
    const absl::StatusOr<bool> more = records.Next();
    if (more.ok() && !*more) break;
    status = more.ok() ? header.AddRow(records, reader) : more.status();
  }
  if (status.ok() && rows.size() == rows_before)
    status = Invalid("there are no rows under the header");
  if (!status.ok()) return Invalid(file, ":", records.line(), ": ", status.message());
  return reader.Finish(file);
}

}  // namespace gpugate
