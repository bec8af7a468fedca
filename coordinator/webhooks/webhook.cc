#include "coordinator/webhooks/webhook.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

absl::StatusOr<std::string> ReadOneValue(const std::filesystem::path& file) {
  constexpr size_t kLongest = 8192;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kLongest + 1));
  if (text.size() > kLongest) return absl::InvalidArgumentError(file.string() + " is over 8 KiB");
  const std::string_view value = absl::StripAsciiWhitespace(WithoutByteOrderMark(text));
  if (value.empty()) return absl::InvalidArgumentError(file.string() + " is empty");
  return std::string(value);
}

}  // namespace

absl::StatusOr<std::string> Webhook::ReadUrl() const {
  static constexpr LazyRE2 kHttpUrl = {R"((?i)https?://[^\x00-\x20/?#:][^\x00-\x20]*)"};
  std::string text = url;
  if (!url_file.empty()) {
    ASSIGN_OR_RETURN(text, ReadOneValue(url_file));
  }
  if (RE2::FullMatch(text, *kHttpUrl)) return text;
  return absl::InvalidArgumentError(
      (url_file.empty() ? "the url" : "the text in " + url_file.string()) +
      " is not one http:// or https:// address without spaces");
}

absl::StatusOr<std::string> Webhook::ReadSecret() const {
  if (secret_file.empty()) return secret;
  return ReadOneValue(secret_file);
}

}  // namespace gpugate
