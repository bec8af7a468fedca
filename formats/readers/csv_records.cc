#include "formats/readers/csv_records.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "formats/readers/limits.h"

namespace gpugate {
namespace {

std::string_view Trim(std::string_view cell) {
  for (size_t size = 0; size != cell.size();) {
    size = cell.size();
    cell =
        absl::StripAsciiWhitespace(absl::StripPrefix(absl::StripSuffix(cell, "\u00a0"), "\u00a0"));
  }
  return cell;
}

}  // namespace

absl::StatusOr<bool> CsvRecords::Next() {
  while (!rest_.empty()) {
    line_ = next_line_++;
    size_t count = 0;
    do {
      if (count == kMostColumns)
        return absl::ResourceExhaustedError(
            absl::StrCat("the limit is ", kMostColumns, " columns"));
      // The strings are reused, which spares a million rows their allocations.
      if (count == cells_.size()) cells_.emplace_back();
      RETURN_IF_ERROR(ReadCell(cells_[count++]));
    } while (absl::ConsumePrefix(&rest_, std::string_view(&delimiter_, 1)));
    cells_.resize(count);
    absl::ConsumePrefix(&rest_, "\r");
    absl::ConsumePrefix(&rest_, "\n");
    // DOS ends a file with Ctrl-Z.
    if (rest_ == "\x1a") rest_ = "";
    if (!std::ranges::all_of(cells_, &std::string::empty)) return true;
  }
  return false;
}

absl::Status CsvRecords::ReadCell(std::string& cell) {
  const auto take_bare_text = [this] {
    const auto* end = std::ranges::find_if(
        rest_, [this](char c) { return c == delimiter_ || c == '\n' || c == '\r'; });
    const std::string_view text(rest_.begin(), end);
    rest_.remove_prefix(text.size());
    return Trim(text);
  };
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  if (!absl::ConsumePrefix(&rest_, "\"")) {
    cell = take_bare_text();
  } else {
    cell.clear();
    while (true) {
      const size_t quote = rest_.find('"');
      if (quote == std::string_view::npos)
        return absl::InvalidArgumentError("a quote is never closed");
      cell += rest_.substr(0, quote);
      rest_.remove_prefix(quote + 1);
      if (!absl::ConsumePrefix(&rest_, "\"")) break;
      cell += '"';
    }
    next_line_ += static_cast<int>(std::ranges::count(cell, '\n'));
    if (!take_bare_text().empty())
      return absl::InvalidArgumentError("there is text after a closing quote");
    cell = std::string(Trim(cell));
  }
  if (cell.starts_with('\'')) cell.erase(0, 1);
  return absl::OkStatus();
}

}  // namespace gpugate
