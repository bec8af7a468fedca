#ifndef GPUGATE_FORMATS_READERS_NOTES_H_
#define GPUGATE_FORMATS_READERS_NOTES_H_

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpugate {

// "a, b, c and 5 more", so that a note stays one line however many things it is about.
inline std::string ListOfSome(const std::vector<std::string>& names, size_t most = 3) {
  const size_t shown = std::min(names.size(), most);
  return absl::StrCat(
      absl::StrJoin(names.begin(), names.begin() + shown, ", "),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NOTES_H_
