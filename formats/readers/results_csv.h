#ifndef GPUGATE_FORMATS_READERS_RESULTS_CSV_H_
#define GPUGATE_FORMATS_READERS_RESULTS_CSV_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// OK if the text has a header with the required columns at or near its top, and NotFound if nothing
// there resembles one. FailedPrecondition says what is wrong with the header.
absl::Status CheckResultsHeader(std::string_view text, const std::string& file);

// Reads the CSV of docs/results.md, as people really save it. Every error starts "FILE:LINE: ".
absl::Status ReadResultsCsv(std::string_view text, const std::string& file,
                            const ReadOptions& options, ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULTS_CSV_H_
