#ifndef GPUGATE_FORMATS_READERS_RESULTS_CSV_H_
#define GPUGATE_FORMATS_READERS_RESULTS_CSV_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// Whether the text has a header with the required columns, at or near its top.
bool HasResultsHeader(std::string_view text);

// Reads the CSV of docs/results.md, as people really save it. `decimal_mark` is '.', ',' or 0 to go
// by the file. Every error starts "FILE:LINE: ".
absl::Status ReadResultsCsv(std::string_view text, const std::string& file, char decimal_mark,
                            ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULTS_CSV_H_
