#ifndef GPUGATE_FORMATS_READERS_NUMBERS_H_
#define GPUGATE_FORMATS_READERS_NUMBERS_H_

#include <optional>
#include <string_view>

namespace gpugate {

// A number as people in any country write it: "1234.5", "1,234.5", "1.234,5", "1 234,5", "1,2E+03".
struct WrittenNumber {
  // For an ambiguous one, with `mark` taken as the decimal mark; otherwise it is 1000 times this.
  double value = 0;
  // The decimal mark that it shows the file to use, '.' or ','; or 0 if it shows neither.
  char mark = 0;
  bool ambiguous = false;  // Such as "1,234". Then `mark` is the one that it holds.
};

std::optional<WrittenNumber> ParseWrittenNumber(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NUMBERS_H_
