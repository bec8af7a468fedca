#include "common/model/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gpugate {

absl::Status CheckName(std::string_view what, std::string_view name) {
  constexpr size_t kLongestName = 253;  // As in DNS and Kubernetes.
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the ", what, " name \"", name, "\" is not 1 to ",
                                                 kLongestName, " letters, digits and \".-_\""));
}

}  // namespace gpugate
