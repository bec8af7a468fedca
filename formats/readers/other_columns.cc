#include "formats/readers/other_columns.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "formats/readers/limits.h"
#include "formats/readers/numbers.h"
#include "formats/readers/vocabulary.h"

namespace gpugate {
namespace {

// A spreadsheet, or pandas, may write 1024 as "1,024" or "1024.0".
std::string SpellingOfValue(std::string_view text) {
  const std::optional<WrittenNumber> number = ParseWrittenNumber(text);
  if (!number || std::abs(number->value) > 1e15) return FoldedName(text);
  if (number->value == std::floor(number->value) && !number->ambiguous)
    return absl::StrFormat("%.0f", number->value);
  if (number->ambiguous && number->mark == ',')
    return absl::StrFormat("%.0f", 1000 * number->value);
  return absl::StrReplaceAll(text, {{",", "."}});
}

}  // namespace

std::string OtherColumns::Spelling(std::string_view column) {
  return absl::StrReplaceAll(FoldedName(column), {{" ", "_"}, {"-", "_"}});
}

absl::Status OtherColumns::Add(size_t row, std::span<const Cell> cells) {
  for (const auto& [name, text] : cells) {
    if (name.empty() || text.empty() || name.size() + text.size() > kLongestName) continue;
    const auto [written, is_new] = by_written_name_.try_emplace(name);
    if (is_new) {
      if (by_written_name_.size() > kMostColumns)
        return absl::ResourceExhaustedError(
            absl::StrCat("the limit is ", kMostColumns, " columns"));
      const auto [folded, is_first] = by_spelling_.try_emplace(Spelling(name), columns_.size());
      if (is_first) columns_.emplace_back().column = folded->first;
      written->second = folded->second;
    }
    Values& values = columns_[written->second];
    if (values.texts.size() > kMostSeries) values = {.column = values.column, .too_many = true};
    if (values.too_many) continue;
    const auto [id, is_unseen] = values.ids.try_emplace(text, values.texts.size());
    if (is_unseen) values.texts.push_back(SpellingOfValue(text));
    starts_.resize(row + 1, cells_.size());
    cells_.push_back({.column = written->second, .value = id->second});
  }
  return absl::OkStatus();
}

std::vector<OtherColumns::Cell> OtherColumns::Of(size_t row) const {
  std::vector<Cell> cells;
  if (row >= starts_.size()) return cells;
  const size_t end = row + 1 < starts_.size() ? starts_[row + 1] : cells_.size();
  for (size_t i = starts_[row]; i < end; ++i) {
    const Values& values = columns_[cells_[i].column];
    if (!values.too_many)
      cells.push_back({.column = values.column, .value = values.texts[cells_[i].value]});
  }
  return cells;
}

std::string_view OtherColumns::Find(size_t row, std::string_view column) const {
  for (const Cell& cell : Of(row)) {
    if (cell.column == column) return cell.value;
  }
  return "";
}

}  // namespace gpugate
