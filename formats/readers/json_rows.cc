// Reads rows of gpugate's own columns that are written as JSON objects.

#include <algorithm>
#include <deque>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "formats/readers/invalid.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/limits.h"
#include "formats/readers/result_columns.h"

namespace gpugate {
namespace {

// A list, as of a collective's GPUs, is joined as it is in CSV.
std::string CellOf(JsonValue value) {
  if (!value.is_array()) return std::string(absl::StripAsciiWhitespace(value.Text()));
  return absl::StrJoin(value.Items(), "+",
                       [](std::string* out, JsonValue item) { *out += item.Text(); });
}

absl::Status AddJsonRow(JsonValue object, int line, ColumnReader& reader) {
  ColumnReader::Record record = {.line = line};
  std::deque<std::string> texts;  // What the record's views point into.
  std::vector<OtherColumns::Cell> other_cells;
  for (const auto& [key, value] : object.Members()) {
    if (const std::optional<Column> column = ColumnNamed(absl::StripAsciiWhitespace(key))) {
      record.cells[*column] = texts.emplace_back(CellOf(value));
      if (column == kValue && value.is_array())
        return Invalid("the value is a list; give each sample a row");
      if (column == kValue) record.value_is_json_number = !value.is_string();
    } else if (!value.is_object()) {
      other_cells.push_back({.column = key, .value = texts.emplace_back(CellOf(value))});
    } else if (key.size() < kLongestName) {
      for (const auto& [inner_key, inner] : value.Members()) {
        other_cells.push_back({.column = texts.emplace_back(absl::StrCat(key, ".", inner_key)),
                               .value = texts.emplace_back(CellOf(inner))});
        if (other_cells.size() > kMostColumns)
          return Invalid("the limit is ", kMostColumns, " columns");
      }
    }
  }
  record.other_cells = other_cells;
  return reader.Add(record);
}

}  // namespace

// Two of the three required columns are enough, so that the error can name the third.
bool IsJsonRow(JsonValue object) {
  return std::ranges::count_if(object.Members(), [](const auto& member) {
           const std::optional<Column> column =
               ColumnNamed(absl::StripAsciiWhitespace(member.first));
           return column == kBenchmark || column == kUnit || column == kValue;
         }) >= 2;
}

absl::Status ReadJsonRows(JsonObjects& objects, const ReadOptions& options, ResultRows& rows) {
  ColumnReader reader(options.DecimalMark(), '.', rows);
  RETURN_IF_ERROR(objects.ForEach(
      [&](JsonValue object) { return AddJsonRow(object, objects.line(), reader); }));
  return reader.Finish(objects.file());
}

}  // namespace gpugate
