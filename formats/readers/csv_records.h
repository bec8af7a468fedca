#ifndef GPUGATE_FORMATS_READERS_CSV_RECORDS_H_
#define GPUGATE_FORMATS_READERS_CSV_RECORDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpugate {

// Splits RFC 4180 text into records, with any of the three line endings. Cells lose the spaces
// round them, and any leading apostrophe, which only stops a spreadsheet from running the cell.
class CsvRecords {
 public:
  // `text` must outlive this.
  CsvRecords(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  // Moves to the next record that is not blank. False at the end, and ResourceExhausted for a
  // record with too many cells.
  absl::StatusOr<bool> Next();

  const std::vector<std::string>& cells() const { return cells_; }
  int line() const { return line_; }  // On which the record starts.
  char delimiter() const { return delimiter_; }

 private:
  absl::Status ReadCell(std::string& cell);

  std::string_view rest_;
  char delimiter_;
  std::vector<std::string> cells_;
  int line_ = 0;
  int next_line_ = 1;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_CSV_RECORDS_H_
