#ifndef GPUGATE_TESTS_FUZZ_PARSERS_H_
#define GPUGATE_TESTS_FUZZ_PARSERS_H_

#include <span>
#include <string>
#include <string_view>

namespace gpugate {

struct FuzzedParser {
  std::string_view name;  // Also of its folder in tests/fuzz/corpus.
  // Whether the input was accepted. Crashes if what comes out breaks the parser's promises.
  bool (*parse)(const std::string& input);
};

std::span<const FuzzedParser> FuzzedParsers();

}  // namespace gpugate

#endif  // GPUGATE_TESTS_FUZZ_PARSERS_H_
