#include "common/model/suite_key.h"

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

constexpr std::string_view kBeforeSettings = ", with ";

std::string Shortened(const std::string& list) {
  constexpr size_t kLongestList = 60;
  return list.size() <= kLongestList ? list : Digest(list).substr(0, 8);
}

}  // namespace

std::string SuiteKey(const v1::RunSpec& spec) {
  std::string key = spec.suite();
  if (!spec.benchmarks().empty())
    absl::StrAppend(&key, ", only ", Shortened(absl::StrJoin(spec.benchmarks(), " ")));
  if (!spec.group().empty() && spec.group() != "node") absl::StrAppend(&key, ", by ", spec.group());
  if (spec.gpus_per_node() > 0)
    absl::StrAppend(&key, ", on ", Counted(spec.gpus_per_node(), "GPU"));
  // A GPU is warmer, and so slower, in a longer soak.
  if (const int seconds = spec.iterations().soak_seconds();
      seconds > 0 && seconds != kDefaultSoakSeconds)
    absl::StrAppend(&key, ", ", seconds, " s a trial");
  if (!spec.settings().empty()) {
    const std::map settings(spec.settings().begin(), spec.settings().end());
    absl::StrAppend(&key, kBeforeSettings,
                    Shortened(absl::StrJoin(settings, " ", absl::PairFormatter("="))));
  }
  return key;
}

bool HasOwnSettings(std::string_view suite_key) {
  return absl::StrContains(suite_key, kBeforeSettings);
}

}  // namespace gpugate
