#ifndef GPUGATE_COMMON_BASE_TEXT_H_
#define GPUGATE_COMMON_BASE_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gpugate {

// One line of valid UTF-8 that a terminal will show rather than obey: control characters and stray
// bytes become escapes such as \x1b. Protobuf refuses strings that are not UTF-8, so text from
// libraries, files and the environment passes through here.
std::string Printable(std::string_view text);

// "RUN_STATE_DONE" with the prefix "RUN_STATE_" is "done".
std::string EnumWord(std::string_view name, std::string_view prefix);

// "1 node", "2 nodes".
std::string Counted(size_t count, std::string_view noun);

// Without the mark that some editors put at the start of a UTF-8 file.
inline std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// The lines of a user's file, whichever way they end.
std::vector<std::string> LinesOf(std::string_view text);

// 32 random hexadecimal digits.
std::string RandomId();

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_TEXT_H_
