#include "coordinator/access/tokens.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/model/names.h"

namespace gpugate {
namespace {

constexpr std::string_view kHashPrefix = "sha256:";

absl::Status AddToken(const std::vector<std::string_view>& words, Tokens& tokens) {
  if (words.size() != 3 && words.size() != 4) {
    return absl::InvalidArgumentError("the line is not NAME ROLE sha256:HEX [NODE-PATTERN]");
  }
  if (!CheckName("token", words[0]).ok()) {
    return absl::InvalidArgumentError("the name is not letters, digits and \".-_\"");
  }
  const absl::StatusOr<Role> role = ParseRole(words[1]);
  if (!role.ok()) return role.status();
  std::string_view hash = words[2];
  if (!absl::ConsumePrefix(&hash, kHashPrefix) || hash.size() != 64 ||
      !std::ranges::all_of(hash, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError("the third word is not sha256: and 64 hexadecimal digits");
  }
  Caller caller = {.name = std::string(words[0]), .role = *role};
  if (words.size() == 4) {
    if (*role != Role::kAgent)
      return absl::InvalidArgumentError("only an agent's token takes a node pattern");
    caller.nodes = words[3];
  }
  if (tokens.emplace(absl::AsciiStrToLower(hash), std::move(caller)).second)
    return absl::OkStatus();
  return absl::InvalidArgumentError("an earlier line has the same token");
}

}  // namespace

absl::StatusOr<Role> ParseRole(std::string_view word) {
  if (word == "agent") return Role::kAgent;
  if (word == "viewer") return Role::kViewer;
  if (word == "operator") return Role::kOperator;
  return absl::InvalidArgumentError("the role is not agent, operator or viewer");
}

absl::StatusOr<Tokens> ParseTokens(std::string_view text, const std::filesystem::path& file) {
  Tokens tokens;
  int number = 0;
  for (const std::string_view line : LinesOf(text)) {
    ++number;
    const std::vector<std::string_view> words =
        absl::StrSplit(line.substr(0, line.find('#')), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty()) continue;
    if (const absl::Status added = AddToken(words, tokens); !added.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(file.string(), ":", number, ": ", added.message()));
    }
  }
  if (tokens.empty()) return absl::InvalidArgumentError(file.string() + " has no tokens");
  return tokens;
}

std::string TokenLine(std::string_view name, std::string_view role, std::string_view token,
                      std::string_view nodes) {
  return absl::StrCat(name, " ", role, " ", kHashPrefix, Digest(token), nodes.empty() ? "" : " ",
                      nodes, "\n");
}

}  // namespace gpugate
