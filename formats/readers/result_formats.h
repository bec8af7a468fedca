#ifndef GPUGATE_FORMATS_READERS_RESULT_FORMATS_H_
#define GPUGATE_FORMATS_READERS_RESULT_FORMATS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// A clause for messages: "gpugate reads ...".
std::string FormatsThatAreRead();

// Tells the format from the text, which is in UTF-8, and adds its results to `rows`. NotFound, with
// the list of formats, if it is in none of them, and FailedPrecondition if it has only the makings
// of a CSV header. Every error starts with `file` and a colon.
absl::Status ReadResultsText(std::string_view text, const std::string& file,
                             const ReadOptions& options, ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_FORMATS_H_
