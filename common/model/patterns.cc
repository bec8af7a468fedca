#include "common/model/patterns.h"

#include <fnmatch.h>

#include "absl/strings/match.h"

namespace gpugate {

bool MatchesGlob(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool MatchesBenchmark(const std::string& pattern, const std::string& name) {
  return MatchesGlob(pattern, name) || MatchesGlob(pattern + "/*", name) ||
         (absl::StrContains(name, '@') && MatchesGlob(pattern, WithoutSmallerSize(name)));
}

}  // namespace gpugate
