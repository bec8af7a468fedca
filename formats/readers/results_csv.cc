#include "formats/readers/results_csv.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/model/units.h"
#include "formats/readers/csv_records.h"
#include "formats/readers/invalid.h"
#include "formats/readers/numbers.h"
#include "google/protobuf/json/json.h"

namespace gpugate {
namespace {

// Those up to kComponent describe the benchmark.
enum Column {
  kBenchmark,
  kUnit,
  kBetter,
  kBound,
  kTolerance,
  kRevision,
  kComponent,
  kValue,
  kNode,
  kGpu,
  kModel,
  kRun,
  kTrial,
  kStack,
  kStatus,
  kMessage,
  kConditions,
  kContext,
  kColumns
};
constexpr std::array<std::string_view, kColumns> kColumnNames = {
    "benchmark", "unit",  "better", "bound",   "tolerance",  "revision",
    "component", "value", "node",   "gpu",     "model",      "run",
    "trial",     "stack", "status", "message", "conditions", "context"};
constexpr int kMostTitleRows = 50;

bool HasColumn(const std::vector<std::string>& cells, Column column) {
  return std::ranges::any_of(cells, [&](const std::string& cell) {
    return absl::EqualsIgnoreCase(cell, kColumnNames[column]);
  });
}

// Positioned on the header, which may lie under a title.
absl::StatusOr<CsvRecords> FindHeader(std::string_view text, const std::string& file) {
  absl::Status nearest =
      Invalid(file, ":1: there is no header with the columns benchmark, unit and value");
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvRecords records(text, delimiter);
    for (int row = 0; row < kMostTitleRows && records.Next().value_or(true); ++row) {
      std::vector<Column> lacking = {kBenchmark, kUnit, kValue};
      std::erase_if(lacking, [&](Column column) { return HasColumn(records.cells(), column); });
      if (lacking.empty()) return records;
      if (lacking.size() == 1)
        nearest = Invalid(file, ":", records.line(), ": the header has no column \"",
                          kColumnNames[lacking[0]], "\"");
    }
  }
  return nearest;
}

absl::StatusOr<v1::Status> ParseStatus(std::string_view cell) {
  if (cell.empty()) return v1::STATUS_OK;
  const std::string word = absl::AsciiStrToUpper(cell);
  if (v1::Status status = {};
      v1::Status_Parse("STATUS_" + word, &status) && status != v1::STATUS_UNSPECIFIED)
    return status;
  if (word == "PASS" || word == "PASSED" || word == "SUCCESS") return v1::STATUS_OK;
  if (word == "FAIL" || word == "FAILED" || word == "FAILURE") return v1::STATUS_ERROR;
  return Invalid("status \"", cell,
                 "\" is not one of ok, skipped, wrong, error, failed, crashed and hung");
}

absl::Status ParseJsonCell(std::string_view cell, Column column,
                           google::protobuf::Message& message) {
  google::protobuf::json::ParseOptions options;
  options.ignore_unknown_fields = true;
  if (google::protobuf::json::JsonStringToMessage(cell, &message, options).ok())
    return absl::OkStatus();
  return Invalid("the column \"", kColumnNames[column],
                 "\" is not as gpugate wrote it; remove or rename it");
}

// Settles what "1,234" means from the rest of the file.
class DecimalMarks {
 public:
  DecimalMarks(char chosen, char delimiter) : mark_(chosen), delimiter_(delimiter) {}

  absl::Status See(const WrittenNumber& number, std::string_view text, double factor, size_t row,
                   int line) {
    if (number.ambiguous) {
      ambiguous_.push_back({.row = row,
                            .mark = number.mark,
                            .as_thousands = std::round(1000 * number.value) * factor});
      const int index = number.mark == '.' ? 0 : 1;
      if (examples_[index].second == 0) examples_[index] = {std::string(text), line};
    } else if (number.mark != 0 && mark_ != 0 && number.mark != mark_) {
      return Invalid("value \"", text, "\" does not use \"", std::string(1, mark_),
                     "\" as its decimal mark, as the rest do");
    } else if (number.mark != 0) {
      mark_ = number.mark;
    }
    return absl::OkStatus();
  }

  absl::Status Settle(const std::string& file, ResultRows& rows) const {
    // With nothing else to go by, only the delimiter's own convention is safe to assume.
    const char usual = delimiter_ == ';' ? ',' : '.';
    const auto& [text, line] = examples_[usual == '.' ? 1 : 0];
    if (mark_ == 0 && line != 0) {
      return Invalid(
          file, ":", line, ": value \"", text,
          "\" may have decimals or thousands; say which with --decimal point or --decimal comma");
    }
    for (const auto& [row, mark, as_thousands] : ambiguous_) {
      if (mark != (mark_ == 0 ? usual : mark_)) rows.SetValue(row, as_thousands);
    }
    return absl::OkStatus();
  }

 private:
  struct AmbiguousValue {
    size_t row;
    char mark;
    double as_thousands;
  };

  char mark_;
  char delimiter_;
  std::vector<AmbiguousValue> ambiguous_;
  std::array<std::pair<std::string, int>, 2>
      examples_;  // The first with a point, and with a comma.
};

class RowReader {
 public:
  RowReader(const CsvRecords& records, DecimalMarks& marks, ResultRows& rows)
      : records_(records), header_(records.cells()), marks_(marks), rows_(rows) {}

  absl::Status ReadHeader() {
    while (header_.back().empty()) header_.pop_back();
    for (size_t position = 0; position < header_.size(); ++position) {
      const auto* name = std::ranges::find(kColumnNames, absl::AsciiStrToLower(header_[position]));
      if (name == kColumnNames.end()) continue;
      std::optional<size_t>& known = positions_[name - kColumnNames.begin()];
      if (known) return Invalid("there are two columns \"", *name, "\"");
      known = position;
    }
    return absl::OkStatus();
  }

  absl::Status ReadRow() {
    const std::vector<std::string>& cells = records_.cells();
    // Files that were joined end to end repeat their header.
    if (absl::EqualsIgnoreCase(Cell(kValue), "value") &&
        absl::EqualsIgnoreCase(Cell(kUnit), "unit"))
      return absl::OkStatus();
    if (cells.size() < header_.size() && cells.front().starts_with('#')) return absl::OkStatus();
    if (cells.size() > header_.size() &&
        !std::all_of(cells.begin() + std::ssize(header_), cells.end(),
                     std::mem_fn(&std::string::empty))) {
      return Invalid(
          "this row has ", cells.size(), " cells and the header has ", header_.size(),
          records_.delimiter() == ',' ? "; put quotes round a cell with a comma in it" : "");
    }
    ASSIGN_OR_RETURN(const Described* described, Describe());
    ResultRows::Row row = {.node = Cell(kNode),
                           .model = Cell(kModel),
                           .run = Cell(kRun),
                           .trial = Cell(kTrial),
                           .stack = Cell(kStack),
                           .benchmark = &described->benchmark,
                           .message = Cell(kMessage)};
    row.gpus = absl::StrSplit(Cell(kGpu), '+', absl::SkipEmpty());
    // With a model and no GPU, it is that model's one GPU.
    if (row.gpus.empty() && !row.model.empty() && !absl::EqualsIgnoreCase(row.model, "host"))
      row.gpus = {row.model};
    ASSIGN_OR_RETURN(row.status, ParseStatus(Cell(kStatus)));
    if (row.status == v1::STATUS_OK) {
      ASSIGN_OR_RETURN(row.value, ReadValue(described->factor));
    }
    if (!Cell(kContext).empty()) {
      RETURN_IF_ERROR(ParseJsonCell(Cell(kContext), kContext, context_));
      context_.clear_measurements();
      row.context = &context_;
    }
    if (!Cell(kConditions).empty()) {
      RETURN_IF_ERROR(ParseJsonCell(Cell(kConditions), kConditions, conditions_));
      row.conditions = &conditions_;
    }
    return rows_.Add(row);
  }

 private:
  struct Described {
    v1::Benchmark benchmark;
    double factor = 1;
  };

  std::string_view Cell(Column column) const {
    const std::optional<size_t> position = positions_[column];
    return position && *position < records_.cells().size() ? records_.cells()[*position]
                                                           : std::string_view();
  }

  absl::StatusOr<double> ReadValue(double factor) {
    const std::optional<WrittenNumber> number = ParseWrittenNumber(Cell(kValue));
    // The margin keeps it finite if it turns out to be in thousands.
    if (!number || !std::isnormal(number->value * factor) || number->value < 0 ||
        number->value * factor > 1e300) {
      return Invalid("value \"", Cell(kValue), "\" is not a positive finite number");
    }
    RETURN_IF_ERROR(marks_.See(*number, Cell(kValue), factor, rows_.size(), records_.line()));
    return number->value * factor;
  }

  // Each distinct description is worked out once.
  absl::StatusOr<const Described*> Describe() {
    key_.clear();
    for (int column = kBenchmark; column <= kComponent; ++column)
      absl::StrAppend(&key_, Cell(static_cast<Column>(column)), "\n");
    if (const auto known = described_.find(key_); known != described_.end()) return &known->second;
    if (described_.size() == ResultRows::kMostSeries) described_.clear();
    ASSIGN_OR_RETURN(Described described, DescribeAfresh());
    return &(described_[key_] = std::move(described));
  }

  absl::StatusOr<Described> DescribeAfresh() const {
    for (const Column column : {kBenchmark, kUnit}) {
      if (Cell(column).empty()) return Invalid("this row has no ", kColumnNames[column]);
    }
    const Unit unit = ParseUnit(Cell(kUnit));
    v1::Better better = unit.better;
    v1::Bound bound = v1::BOUND_GPU;
    double revision = 1;
    if (!Cell(kBetter).empty() &&
        !v1::Better_Parse("BETTER_" + absl::AsciiStrToUpper(Cell(kBetter)), &better)) {
      return Invalid("better \"", Cell(kBetter), "\" is neither higher nor lower");
    }
    if (better == v1::BETTER_UNSPECIFIED) {
      return Invalid(
          "unit \"", Cell(kUnit),
          R"(" does not say which way is better; add a column "better" with higher or lower)");
    }
    if (!Cell(kBound).empty() &&
        !v1::Bound_Parse("BOUND_" + absl::AsciiStrToUpper(Cell(kBound)), &bound)) {
      return Invalid("bound \"", Cell(kBound), "\" is neither gpu nor host");
    }
    if (!Cell(kRevision).empty())
      revision = ParseWrittenNumber(Cell(kRevision)).value_or(WrittenNumber{.value = -1}).value;
    if (revision < 0 || revision > 1e9 || revision != std::floor(revision)) {
      return Invalid("revision \"", Cell(kRevision), "\" is not a whole number");
    }
    const double gpu_bound_default = unit.base.ends_with("/s") ? 0.03 : 0.10;
    absl::StatusOr<double> tolerance = bound == v1::BOUND_HOST ? 0.50 : gpu_bound_default;
    if (!Cell(kTolerance).empty()) tolerance = ParsePercentage(Cell(kTolerance));
    if (!tolerance.ok()) return Invalid("tolerance ", tolerance.status().message());

    Described described = {.factor = unit.factor};
    v1::Benchmark& benchmark = described.benchmark;
    benchmark.set_name(Cell(kBenchmark));
    benchmark.set_unit(unit.base);
    benchmark.set_better(better);
    benchmark.set_bound(bound);
    benchmark.set_tolerance(*tolerance);
    benchmark.set_revision(static_cast<int>(revision));
    benchmark.set_component(absl::AsciiStrToLower(Cell(kComponent)));
    return described;
  }

  const CsvRecords& records_;
  std::vector<std::string> header_;
  DecimalMarks& marks_;
  ResultRows& rows_;
  std::array<std::optional<size_t>, kColumns> positions_;
  absl::flat_hash_map<std::string, Described> described_;
  std::string key_;
  v1::Trial context_;
  v1::Conditions conditions_;
};

}  // namespace

bool HasResultsHeader(std::string_view text) { return FindHeader(text, "").ok(); }

absl::Status ReadResultsCsv(std::string_view text, const std::string& file, char decimal_mark,
                            ResultRows& rows) {
  ASSIGN_OR_RETURN(CsvRecords records, FindHeader(text, file));
  DecimalMarks marks(decimal_mark, records.delimiter());
  RowReader reader(records, marks, rows);
  const size_t rows_before = rows.size();
  absl::Status status = reader.ReadHeader();
  while (status.ok()) {
    const absl::StatusOr<bool> more = records.Next();
    if (more.ok() && !*more) break;
    status = more.ok() ? reader.ReadRow() : more.status();
  }
  if (status.ok() && rows.size() == rows_before)
    status = Invalid("there are no rows under the header");
  if (!status.ok()) return Invalid(file, ":", records.line(), ": ", status.message());
  return marks.Settle(file, rows);
}

}  // namespace gpugate
