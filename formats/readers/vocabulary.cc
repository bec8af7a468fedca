#include "formats/readers/vocabulary.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace gpugate {
namespace {

std::string Normalized(std::string_view name, const icu::Normalizer2* (*form)(UErrorCode&)) {
  UErrorCode error = U_ZERO_ERROR;
  std::string normalized;
  icu::StringByteSink<std::string> sink(&normalized);
  if (const icu::Normalizer2* normalizer = form(error))
    normalizer->normalizeUTF8(0, name, sink, nullptr, error);
  if (error > U_ZERO_ERROR) normalized = name;
  absl::StrReplaceAll({{"\u00a0", " "}}, &normalized);
  absl::StripAsciiWhitespace(&normalized);
  return normalized;
}

}  // namespace

std::string FoldedName(std::string_view name) {
  return Normalized(name, icu::Normalizer2::getNFKCCasefoldInstance);
}

const std::string& Vocabulary::Spelling(std::string_view name) {
  const std::string*& spelling = by_written_name_[name];
  // The composed form is kept, so that separate imports agree.
  if (spelling == nullptr) {
    spelling =
        &by_folded_name_
             .try_emplace(FoldedName(name), Normalized(name, icu::Normalizer2::getNFCInstance))
             .first->second;
  }
  return *spelling;
}

absl::Status Vocabulary::CheckUnit(const v1::Benchmark& benchmark) {
  const auto& [unit, better] = units_
                                   .try_emplace({benchmark.name(), benchmark.revision()},
                                                benchmark.unit(), benchmark.better())
                                   .first->second;
  if (unit != benchmark.unit()) {
    return absl::InvalidArgumentError(absl::StrFormat("\"%s\" is in %s here, and in %s elsewhere",
                                                      benchmark.name(), benchmark.unit(), unit));
  }
  if (better == benchmark.better()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "\"%s\" is better when higher in one place, and when lower in another", benchmark.name()));
}

}  // namespace gpugate
