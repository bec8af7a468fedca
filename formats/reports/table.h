#ifndef GPUGATE_FORMATS_REPORTS_TABLE_H_
#define GPUGATE_FORMATS_REPORTS_TABLE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gpugate {

// Rows of text. Whatever a cell holds, it stays text in each rendering.
class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(Row header) : header_(std::move(header)) {}

  // On a page, the row's first cell leads to `link`.
  void Add(Row row, std::string link = "") {
    rows_.push_back(std::move(row));
    links_.push_back(std::move(link));
  }
  const std::vector<std::string>& links() const { return links_; }
  bool empty() const { return rows_.empty(); }

  // Aligned for a terminal. Columns with nothing in them are left out, and so is an empty header.
  // Rows past `most_rows` are only counted.
  std::string Text(std::string_view indent = "", size_t most_rows = std::string::npos) const;

  std::string Markdown(size_t most_rows) const;
  std::string Csv() const;

  // The header, which may be blank, then the rows that are shown, without the empty columns.
  std::vector<Row> Grid(size_t most_rows) const;
  // A line that counts the rows that are not, or nothing.
  std::string Omitted(size_t most_rows) const;

 private:
  Row header_;
  std::vector<Row> rows_;
  std::vector<std::string> links_;
};

// One line of RFC 4180. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
std::string CsvLine(const Table::Row& cells);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_TABLE_H_
