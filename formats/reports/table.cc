#include "formats/reports/table.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "formats/reports/markup.h"

namespace gpugate {
namespace {

// In code points, which is right for all but wide scripts.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80U; });
}

void AppendCsvCell(std::string* line, std::string_view cell) {
  // An apostrophe is escaped too, so that a reader can always take exactly one off.
  const bool guarded = cell.find_first_of("=+-@\t\r'") == 0;
  const bool quoted = cell.find_first_of(",;\"\t\r\n") != std::string_view::npos ||
                      absl::StripAsciiWhitespace(cell).size() != cell.size();
  const std::string_view quote = quoted ? "\"" : "";
  absl::StrAppend(line, quote, guarded ? "'" : "", absl::StrReplaceAll(cell, {{"\"", "\"\""}}),
                  quote);
}

}  // namespace

std::vector<Table::Row> Table::Grid(size_t most_rows) const {
  const std::span shown = std::span(rows_).first(std::min(rows_.size(), most_rows));
  const auto cell = [](const Row& row, size_t column) {
    return column < row.size() ? row[column] : "";
  };
  size_t columns = 0;
  for (const Row& row : shown) columns = std::max(columns, row.size());
  std::vector<Row> grid(shown.size() + 1);
  for (size_t column = 0; column < columns; ++column) {
    if (std::ranges::all_of(shown, [&](const Row& row) { return cell(row, column).empty(); }))
      continue;
    grid[0].push_back(cell(header_, column));
    for (size_t row = 0; row < shown.size(); ++row)
      grid[row + 1].push_back(cell(shown[row], column));
  }
  return grid;
}

std::string Table::Omitted(size_t most_rows) const {
  if (rows_.size() <= most_rows) return "";
  return absl::StrCat("and ", rows_.size() - most_rows, " more; --format json has all\n");
}

std::string Table::Text(std::string_view indent, size_t most_rows) const {
  std::vector<Row> grid = Grid(most_rows);
  std::vector<size_t> widths(grid[0].size());
  if (header_.empty()) grid.erase(grid.begin());
  for (Row& row : grid) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = Printable(row[column]);
      widths[column] = std::max(widths[column], Width(row[column]));
    }
  }
  std::string text;
  for (const Row& row : grid) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      absl::StrAppend(&line, row[column],
                      std::string(widths[column] - Width(row[column]) + 2, ' '));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  const std::string omitted = Omitted(most_rows);
  return absl::StrCat(text, omitted.empty() ? "" : indent, omitted);
}

std::string Table::Markdown(size_t most_rows) const {
  std::string text;
  for (const Row& row : Grid(most_rows)) {
    const bool is_header = text.empty();
    for (const std::string& cell : row) absl::StrAppend(&text, "| ", EscapeMarkdown(cell), " ");
    text += "|\n";
    if (is_header) absl::StrAppend(&text, "|", absl::StrJoin(Row(row.size(), "---"), "|"), "|\n");
  }
  const std::string omitted = Omitted(most_rows);
  return absl::StrCat(text, omitted.empty() ? "" : "\n", omitted);
}

std::string Table::Csv() const {
  Row header = header_;
  for (std::string& name : header) absl::AsciiStrToLower(&name);
  std::string csv = CsvLine(header);
  for (const Row& row : rows_) csv += CsvLine(row);
  return csv;
}

std::string CsvLine(const Table::Row& cells) {
  return absl::StrJoin(cells, ",", AppendCsvCell) + "\n";
}

}  // namespace gpugate
