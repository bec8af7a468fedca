#include "formats/readers/text_file.h"

#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/unistr.h>

#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"

namespace gpugate {
namespace {

// ICU calls this for bytes that are not valid Unicode. Its own handlers would lose the "µ" of "µs",
// and make one name of "größe" and "grüße", in a file that Excel saved.
void DecodeStrayBytes(const void* /*context*/, UConverterToUnicodeArgs* output, const char* bytes,
                      int32_t size, UConverterCallbackReason reason, UErrorCode* error) {
  if (reason > UCNV_IRREGULAR) return;
  const icu::UnicodeString text(bytes, size, "windows-1252");
  *error = U_ZERO_ERROR;
  ucnv_cbToUWriteUChars(output, text.getBuffer(), text.length(), 0, error);
}

std::string Decode(std::string_view bytes, UErrorCode& error) {
  const char* marked = ucnv_detectUnicodeSignature(bytes.data(), bytes.size(), nullptr, &error);
  const icu::LocalUConverterPointer converter(
      ucnv_open(marked != nullptr ? marked : "UTF-8", &error));
  ucnv_setToUCallBack(converter.getAlias(), DecodeStrayBytes, nullptr, nullptr, nullptr, &error);
  // The first call measures the text, so that a large file takes no more memory than it needs.
  std::string text;
  const auto convert = [&](UErrorCode& status) {
    return ucnv_toAlgorithmic(UCNV_UTF8, converter.getAlias(), text.data(), text.size(),
                              bytes.data(), bytes.size(), &status);
  };
  UErrorCode too_small = error;
  text.resize(convert(too_small));
  convert(error);
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, size_t limit) {
  absl::Status too_large = absl::ResourceExhaustedError(
      absl::StrCat(file.string(), " is over the limit of ", limit >> 20U, " MiB"));
  // A pipe has no size until it has been read.
  if (std::error_code no_size; std::filesystem::file_size(file, no_size) > limit && !no_size)
    return too_large;
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, limit + 1));
  if (bytes.size() > limit) return too_large;
  UErrorCode error = U_ZERO_ERROR;
  std::string text = Decode(bytes, error);
  if (error > U_ZERO_ERROR || text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        file.string() + " is not a text file; save it as CSV or plain text, in UTF-8");
  }
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return text;
}

}  // namespace gpugate
