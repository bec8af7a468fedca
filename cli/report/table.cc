#include "cli/report/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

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

std::string Table::Text(std::string_view indent, size_t most_rows) const {
  const size_t shown = std::min(rows_.size(), most_rows);
  std::vector<Row> lines(rows_.begin(), rows_.begin() + static_cast<ptrdiff_t>(shown));
  std::vector<size_t> widths;
  for (Row& row : lines) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = Printable(row[column]);
      widths[column] = std::max(widths[column], Width(row[column]));
    }
  }
  if (!header_.empty()) {
    widths.resize(header_.size());
    for (size_t column = 0; column < header_.size(); ++column) {
      if (widths[column] > 0) widths[column] = std::max(widths[column], Width(header_[column]));
    }
    lines.insert(lines.begin(), header_);
  }

  std::string text;
  for (const Row& row : lines) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      absl::StrAppend(&line, row[column],
                      std::string(widths[column] - Width(row[column]) + 2, ' '));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  if (shown < rows_.size()) {
    absl::StrAppend(&text, indent, "and ", rows_.size() - shown, " more; --format json has all\n");
  }
  return text;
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
