#ifndef GPUGATE_COMMON_RPC_PEM_H_
#define GPUGATE_COMMON_RPC_PEM_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"

namespace gpugate {

// A file that holds a `kind`, such as "CERTIFICATE". TLS would report the wrong file only as a
// failed handshake.
inline absl::StatusOr<std::string> ReadPem(const std::string& file, std::string_view kind) {
  absl::StatusOr<std::string> text = ReadFile(file, size_t{16} << 20U);
  if (!text.ok() || absl::StrContains(*text, absl::StrCat(kind, "-----"))) return text;
  return absl::InvalidArgumentError(absl::StrCat(file, " holds no ", kind, " in PEM format"));
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_PEM_H_
