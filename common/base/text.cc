#include "common/base/text.h"

#include <cstdint>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "utf8_validity.h"

namespace gpugate {

std::string Printable(std::string_view text) {
  std::string printable;
  size_t valid = 0;  // How many bytes at the front of `text` are known to be UTF-8.
  while (!text.empty()) {
    if (valid == 0) valid = utf8_range::SpanStructurallyValid(text);
    const auto byte = static_cast<unsigned char>(text.front());
    // U+0080 to U+009F are control characters too. Once the first byte is escaped, the second is
    // invalid UTF-8, and so is escaped as well.
    const bool c1_control = valid > 1 && byte == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
    if (valid == 0 || c1_control || absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&printable, "\\x%02x", byte);
    } else {
      printable += text.front();
    }
    valid = valid == 0 || c1_control ? 0 : valid - 1;
    text.remove_prefix(1);
  }
  return printable;
}

std::string EnumWord(std::string_view name, std::string_view prefix) {
  return absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
}

std::string Counted(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::vector<std::string> LinesOf(std::string_view text) {
  return absl::StrSplit(absl::StrReplaceAll(WithoutByteOrderMark(text), {{"\r\n", "\n"}}),
                        absl::ByAnyChar("\r\n"));
}

std::string RandomId() {
  absl::BitGen random;
  return absl::StrFormat("%016x%016x", absl::Uniform<uint64_t>(random),
                         absl::Uniform<uint64_t>(random));
}

}  // namespace gpugate
