#include "common/base/secrets.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// "tokens" are a language model's, and so is a "tokenizer".
constexpr const char* kSecretName =
    R"((?i:[\w-]*(?:token|secret|passw(?:or)?d|credentials?|(?:api|access|private)[_-]?key|_key)))";
constexpr const char* kMasked = "***";

}  // namespace

SecretMask::SecretMask(const Environment& environment, const std::vector<std::string>& command) {
  const RE2 name(kSecretName);
  const RE2 assignment(absl::StrCat(kSecretName, "=(.+)"));
  for (const auto& [variable, value] : environment) {
    if (RE2::FullMatch(variable, name)) secrets_.push_back(value);
  }
  for (size_t i = 0; i < command.size(); ++i) {
    if (std::string value; RE2::FullMatch(command[i], assignment, &value))
      secrets_.push_back(value);
    if (i + 1 < command.size() && command[i].starts_with('-') && RE2::FullMatch(command[i], name))
      secrets_.push_back(command[i + 1]);
  }
  // A shorter one would be found in every other word.
  constexpr size_t kShortest = 4;
  std::erase_if(secrets_, [](const std::string& secret) { return secret.size() < kShortest; });
  std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

std::string SecretMask::Apply(std::string text) const {
  for (const std::string& secret : secrets_) absl::StrReplaceAll({{secret, kMasked}}, &text);
  const std::string keep_first = absl::StrCat("\\1", kMasked);
  RE2::GlobalReplace(
      &text, absl::StrCat("(", kSecretName, R"(["']?\s*[=:]\s*["']?|(?i:bearer) )[^\s"']{4,})"),
      keep_first);
  RE2::GlobalReplace(&text, R"((://[^/\s:@]*:)[^/\s@]+@)", keep_first + "@");
  RE2::GlobalReplace(&text, R"(\b(hf_|gh[pousr]_|sk-|xox[a-z]-|AKIA|nvapi-)[\w-]{16,})",
                     keep_first);
  return text;
}

}  // namespace gpugate
