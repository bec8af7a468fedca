#ifndef GPUGATE_FORMATS_READERS_NUMBERS_H_
#define GPUGATE_FORMATS_READERS_NUMBERS_H_

#include <optional>
#include <string_view>

namespace gpugate {

// A number as people in any country write it: "1234.5", "1,234.5", "1.234,5", "1 234,5", "1,2E+03".
struct WrittenNumber {
  // An ambiguous number has this value if `mark` is a decimal mark, and otherwise 1000 times it.
  double value = 0;
  // The decimal mark that the number shows its file to use: '.' or ',', or 0 if it shows neither.
  char mark = 0;
  bool ambiguous = false;  // Such as "1,234". Then `mark` is the one that it holds.
};

std::optional<WrittenNumber> ParseWrittenNumber(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NUMBERS_H_
