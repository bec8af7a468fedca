#include "common/base/environment.h"

#include <unistd.h>

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {

Environment CurrentEnvironment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    environment.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  return environment;
}

absl::StatusOr<Environment> ParseAssignments(const std::vector<std::string>& words,
                                             std::string_view flag) {
  Environment assignments;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " \"", word, "\" is not KEY=VALUE"));
    }
    assignments[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return assignments;
}

}  // namespace gpugate
