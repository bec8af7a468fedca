#ifndef GPUGATE_FORMATS_READERS_LOG_LINES_H_
#define GPUGATE_FORMATS_READERS_LOG_LINES_H_

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gpugate {

// A lazy range of views into `text`.
inline auto LinesOfLog(std::string_view text) {
  const char newline = absl::StrContains(text, '\n') ? '\n' : '\r';
  return absl::StrSplit(absl::StripSuffix(text, {&newline, 1}), newline);
}

// Removes what terminals, Open MPI and Markdown add to a line. Other launchers' labels stay.
std::string WithoutDecoration(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_LOG_LINES_H_
