#include "formats/readers/result_columns.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/period.h"
#include "common/model/results.h"
#include "common/model/units.h"
#include "formats/readers/invalid.h"
#include "formats/readers/limits.h"
#include "formats/readers/numbers.h"
#include "google/protobuf/json/json.h"

namespace gpugate {
namespace {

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

absl::StatusOr<double> ReadAnyValue(const ColumnReader::Record& record) {
  const std::optional<WrittenNumber> number = ParseWrittenNumber(record.cells[kValue]);
  if (number && std::isfinite(number->value)) return number->value;
  return Invalid("value \"", record.cells[kValue], "\" is not a finite number");
}

}  // namespace

std::optional<Column> ColumnNamed(std::string_view name) {
  const auto* known = std::ranges::find_if(
      kColumnNames, [&](std::string_view column) { return absl::EqualsIgnoreCase(column, name); });
  if (known == kColumnNames.end()) return std::nullopt;
  return static_cast<Column>(known - kColumnNames.begin());
}

absl::Status ColumnReader::Add(const Record& record) {
  const Cells& cells = record.cells;
  ASSIGN_OR_RETURN(const Described* described, Describe(cells));
  ResultRows::Row row = {.node = cells[kNode],
                         .model = cells[kModel],
                         .run = cells[kRun],
                         .trial = cells[kTrial],
                         .stack = cells[kStack],
                         .benchmark = &described->benchmark,
                         .message = cells[kMessage],
                         .other_cells = record.other_cells};
  row.gpus = absl::StrSplit(cells[kGpu], '+', absl::SkipEmpty());
  // A row with a model and no GPU was measured on the node's one GPU of that model.
  if (row.gpus.empty() && !row.model.empty() && !absl::EqualsIgnoreCase(row.model, "host"))
    row.gpus = {row.model};
  ASSIGN_OR_RETURN(row.status, ParseStatus(cells[kStatus]));
  if (row.status == v1::STATUS_OK) {
    ASSIGN_OR_RETURN(row.value, IsJudgedByDifference(described->benchmark)
                                    ? ReadAnyValue(record)
                                    : ReadValue(record, described->factor));
  }
  if (!cells[kContext].empty()) {
    RETURN_IF_ERROR(ParseJsonCell(cells[kContext], kContext, context_));
    context_.clear_measurements();
    row.context = &context_;
  }
  if (!cells[kConditions].empty()) {
    RETURN_IF_ERROR(ParseJsonCell(cells[kConditions], kConditions, conditions_));
    row.conditions = &conditions_;
  }
  if (absl::StrContains(cells[kConditions], "\"fingerprint\"")) {
    RETURN_IF_ERROR(ParseJsonCell(cells[kConditions], kConditions, fingerprinted_));
    if (fingerprinted_.has_fingerprint()) row.fingerprint = &fingerprinted_.fingerprint();
  }
  row.time = ReadTime(cells[kTime]);
  return rows_.Add(row);
}

// Before the column had this meaning, a file could use it for anything.
std::optional<absl::Time> ColumnReader::ReadTime(std::string_view cell) {
  if (cell == time_cell_) return time_;
  time_cell_ = cell;
  const std::optional<Period> period = ParseDateOrTime(cell, absl::UTCTimeZone());
  time_ = period ? std::optional(period->since) : std::nullopt;
  if (!period && !cell.empty())
    rows_.Note(
        "the column \"time\" is ignored where it is not a time such as 2026-03-01T12:00:00Z");
  return time_;
}

absl::Status ColumnReader::Finish(const std::string& file) {
  if (mark_ == 0 && doubtful_) {
    return Invalid(
        file, ":", doubtful_->second, ": value \"", doubtful_->first,
        "\" may have decimals or thousands; say which with --decimal point or --decimal comma");
  }
  for (const auto& [row, mark, as_thousands] : ambiguous_) {
    if (mark != (mark_ == 0 ? usual_mark_ : mark_)) rows_.SetValue(row, as_thousands);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ColumnReader::ReadValue(const Record& record, double factor) {
  const std::string_view text = record.cells[kValue];
  const std::optional<WrittenNumber> number = ParseWrittenNumber(text);
  // The margin keeps the value finite if it turns out to be in thousands.
  if (!number || !std::isnormal(number->value * factor) || number->value < 0 ||
      number->value * factor > 1e300) {
    return Invalid("value \"", text, "\" is not a positive finite number");
  }
  if (record.value_is_json_number) return number->value * factor;
  if (number->ambiguous) {
    ambiguous_.push_back({.row = rows_.size(),
                          .mark = number->mark,
                          .as_thousands = std::round(1000 * number->value) * factor});
    if (!doubtful_ && number->mark != usual_mark_) doubtful_.emplace(text, record.line);
  } else if (number->mark != 0 && mark_ != 0 && number->mark != mark_) {
    return Invalid("value \"", text, "\" does not use \"", std::string(1, mark_),
                   "\" as its decimal mark, as the rest do");
  } else if (number->mark != 0) {
    mark_ = number->mark;
  }
  return number->value * factor;
}

// Each distinct description is worked out once.
absl::StatusOr<const ColumnReader::Described*> ColumnReader::Describe(const Cells& cells) {
  key_.clear();
  for (int column = kBenchmark; column <= kComponent; ++column)
    absl::StrAppend(&key_, cells[column], "\n");
  if (const auto known = described_.find(key_); known != described_.end()) return &known->second;
  if (described_.size() == kMostSeries) described_.clear();
  ASSIGN_OR_RETURN(Described described, DescribeAfresh(cells));
  return &(described_[key_] = std::move(described));
}

absl::StatusOr<ColumnReader::Described> ColumnReader::DescribeAfresh(const Cells& cells) {
  for (const Column column : {kBenchmark, kUnit}) {
    if (cells[column].empty()) return Invalid("this row has no ", kColumnNames[column]);
  }
  const Unit unit = ParseUnit(cells[kUnit]);
  v1::Better better = unit.better;
  v1::Bound bound = v1::BOUND_GPU;
  double revision = 1;
  if (!cells[kBetter].empty() &&
      !v1::Better_Parse("BETTER_" + absl::AsciiStrToUpper(cells[kBetter]), &better)) {
    return Invalid("better \"", cells[kBetter], "\" is neither higher nor lower");
  }
  if (better == v1::BETTER_UNSPECIFIED) {
    return Invalid(
        "unit \"", cells[kUnit],
        R"(" does not say which way is better; add a column "better" with higher or lower)");
  }
  if (!cells[kBound].empty() &&
      !v1::Bound_Parse("BOUND_" + absl::AsciiStrToUpper(cells[kBound]), &bound)) {
    return Invalid("bound \"", cells[kBound], "\" is neither gpu nor host");
  }
  if (!cells[kRevision].empty())
    revision = ParseWrittenNumber(cells[kRevision]).value_or(WrittenNumber{.value = -1}).value;
  if (revision < 0 || revision > 1e9 || revision != std::floor(revision)) {
    return Invalid("revision \"", cells[kRevision], "\" is not a whole number");
  }

  Described described = {.factor = unit.factor};
  v1::Benchmark& benchmark = described.benchmark;
  benchmark.set_name(cells[kBenchmark]);
  benchmark.set_unit(unit.base);
  benchmark.set_better(better);
  benchmark.set_bound(bound);
  benchmark.set_revision(static_cast<int>(revision));
  benchmark.set_component(absl::AsciiStrToLower(cells[kComponent]));
  if (cells[kTolerance].empty()) {
    SetDefaultTolerance(benchmark);
    // A rate in another spelling, such as "tokens/sec", with its direction given, is taken as the
    // user's own unit, and keeps the tolerance that such files are written against.
    const std::string written =
        absl::AsciiStrToLower(absl::StrReplaceAll(cells[kUnit], {{" ", ""}}));
    if (!cells[kBetter].empty() && bound != v1::BOUND_HOST && !written.ends_with("/s") &&
        !written.ends_with("flops"))
      benchmark.set_tolerance(0.10);
    return described;
  }
  const absl::StatusOr<double> tolerance = ParsePercentage(cells[kTolerance]);
  if (!tolerance.ok()) return Invalid("tolerance ", tolerance.status().message());
  benchmark.set_tolerance(*tolerance);
  return described;
}

}  // namespace gpugate
