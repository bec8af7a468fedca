#ifndef GPUGATE_FORMATS_READERS_INVALID_H_
#define GPUGATE_FORMATS_READERS_INVALID_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace gpugate {

absl::Status Invalid(const auto&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_INVALID_H_
