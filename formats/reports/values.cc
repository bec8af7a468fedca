#include "formats/reports/values.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"

namespace gpugate {

std::string FormatTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", FromTimestamp(time), absl::LocalTimeZone());
}

std::string FormatGpus(const google::protobuf::RepeatedPtrField<v1::Gpu>& gpus) {
  std::map<std::string, int> counts;
  for (const v1::Gpu& gpu : gpus) ++counts[gpu.model() + (gpu.hidden() ? " (hidden)" : "")];
  if (counts.empty()) return "none";
  return absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " x ", entry.first);
  });
}

std::string FormatFacts(const google::protobuf::Map<std::string, std::string>& facts,
                        std::string_view equals, std::string_view separator) {
  return absl::StrJoin(std::map(facts.begin(), facts.end()), separator,
                       absl::PairFormatter(equals));
}

std::string ShortUuid(std::string_view uuid) {
  constexpr size_t kFullLength = 40;
  constexpr size_t kShortLength = 12;
  // A MIG instance has more after its parent's.
  const bool is_nvidias =
      uuid.substr(0, uuid.find('/')).size() == kFullLength && uuid.starts_with("GPU-");
  return is_nvidias ? absl::StrCat(uuid.substr(0, kShortLength), uuid.substr(kFullLength))
                    : std::string(uuid);
}

std::string FormatPlace(const v1::Subject& subject) {
  std::vector<std::string> words;
  if (!subject.node().empty()) words.push_back(subject.node());
  if (subject.gpus_size() == 1) words.push_back(ShortUuid(subject.gpus(0)));
  if (subject.gpus_size() == 2)
    words.push_back(ShortUuid(subject.gpus(0)) + "+" + ShortUuid(subject.gpus(1)));
  if (subject.gpus_size() > 2) words.push_back(Counted(subject.gpus_size(), "GPU"));
  return absl::StrJoin(words, " ");
}

std::string OrNone(const std::string& value) { return value.empty() ? "(none)" : value; }

}  // namespace gpugate
