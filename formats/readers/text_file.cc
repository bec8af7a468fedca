#include "formats/readers/text_file.h"

#include <iconv.h>

#include <cstdint>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "utf8_validity.h"

namespace gpugate {
namespace {

std::optional<std::string> ToUtf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return in_left == 0 ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, size_t limit) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(file, limit + 1));
  if (bytes.size() > limit) {
    return absl::ResourceExhaustedError(
        absl::StrCat(file.string(), " is over the limit of ", limit >> 20U, " MiB"));
  }
  std::optional<std::string> text;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text = ToUtf8(bytes, "UTF-16");
  } else if (utf8_range::IsStructurallyValid(bytes)) {
    text = std::move(bytes);
  } else {
    text = ToUtf8(bytes, "WINDOWS-1252");
  }
  if (!text || text->find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        file.string() + " is not a text file; save it as CSV or plain text, in UTF-8");
  }
  if (text->starts_with("\ufeff")) text->erase(0, 3);
  return *std::move(text);
}

}  // namespace gpugate
