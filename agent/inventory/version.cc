#include "agent/inventory/version.h"

#include <algorithm>
#include <charconv>
#include <system_error>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace gpugate {

DottedVersion::DottedVersion(std::string_view text) {
  do {
    int part = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), part);
    if (error != std::errc() || part < 0) return;
    parts_.push_back(part);
    text.remove_prefix(end - text.begin());
  } while (absl::ConsumePrefix(&text, "."));
}

DottedVersion DottedVersion::Release() const {
  DottedVersion release = *this;
  release.parts_.resize(std::min<size_t>(size(), 2));
  return release;
}

std::string DottedVersion::Text() const { return absl::StrJoin(parts_, "."); }

bool DottedVersion::Contradicts(const DottedVersion& other) const {
  const auto [mine, theirs] = std::ranges::mismatch(parts_, other.parts_);
  return mine != parts_.end() && theirs != other.parts_.end();
}

}  // namespace gpugate
