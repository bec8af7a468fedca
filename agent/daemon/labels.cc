#include "agent/daemon/labels.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace gpugate {

absl::StatusOr<v1::Labels> LoadLabels(Environment fixed, const std::filesystem::path& file) {
  absl::StatusOr<std::string> text = file.empty() ? "" : ReadFile(file);
  if (absl::IsNotFound(text.status())) text = "";
  RETURN_IF_ERROR(text.status());
  int number = 0;
  for (std::string_view line : LinesOf(*text)) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat(file.string(), ":", number, ": the line is not KEY=VALUE"));
    }
    fixed.emplace(absl::StripAsciiWhitespace(line.substr(0, equals)),
                  absl::StripAsciiWhitespace(line.substr(equals + 1)));
  }
  v1::Labels labels;
  for (const auto& [key, value] : fixed) {
    (*labels.mutable_labels())[Printable(key)] = Printable(value);
  }
  RETURN_IF_ERROR(CheckLabels(labels.labels()));
  return labels;
}

}  // namespace gpugate
