#ifndef GPUGATE_COORDINATOR_ACCESS_TOKENS_H_
#define GPUGATE_COORDINATOR_ACCESS_TOKENS_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpugate {

enum class Role {
  kAgent,     // Attaches, and does nothing else.
  kViewer,    // Reads.
  kOperator,  // Reads, and starts, accepts and judges.
  kAnybody,   // All of those, where the coordinator has no tokens.
};

struct Caller {
  std::string name;
  Role role = Role::kAnybody;
  std::string nodes = "*";  // The pattern of the names that an agent may take.
};

// By the SHA-256 of the token, which is all that the coordinator knows of it.
using Tokens = std::map<std::string, Caller, std::less<>>;

absl::StatusOr<Role> ParseRole(std::string_view word);

// Lines of "NAME ROLE sha256:HEX [NODE-PATTERN]". Errors start "FILE:LINE: ", and quote nothing:
// the mistake may be a token that was pasted in.
absl::StatusOr<Tokens> ParseTokens(std::string_view text, const std::filesystem::path& file);

// The line for a new token.
std::string TokenLine(std::string_view name, std::string_view role, std::string_view token,
                      std::string_view nodes);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ACCESS_TOKENS_H_
