#include "gate/error_rates.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/phrases.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

std::string BenchmarkOf(const v1::CorrectedErrors& errors) {
  return absl::StrCat("health/", errors.source(), "/corrected");
}

// The highest in any trial of the baseline.
double RateBefore(const Sides& sides, const std::string& node, const v1::CorrectedErrors& errors) {
  const auto before = sides.baseline.nodes().find(node);
  if (before == sides.baseline.nodes().end()) return 0;
  double highest = 0;
  for (const auto& [old, rate] : before->second.corrected_errors) {
    if (old.gpu() == errors.gpu() && old.kind() == errors.kind()) highest = std::max(highest, rate);
  }
  return highest;
}

bool WasAsHighBefore(const Sides& sides, const v1::Remark& failure) {
  const std::string& node = failure.subject().node();
  std::vector looks = {&sides.candidate, &sides.remembered};
  for (const Side& look : sides.rechecks) looks.push_back(&look);
  bool is_known = false;
  for (const Side* look : looks) {
    if (!look->nodes().contains(node)) continue;
    for (const auto& [errors, rate] : look->nodes().at(node).corrected_errors) {
      // A MIG instance's name starts with its GPU's.
      const auto is_its_gpu = [&](const std::string& gpu) { return gpu.starts_with(errors.gpu()); };
      if (rate < errors.faulty_rate() || BenchmarkOf(errors) != failure.benchmark() ||
          std::ranges::none_of(failure.subject().gpus(), is_its_gpu))
        continue;
      if (rate > 2 * RateBefore(sides, node, errors)) return false;
      is_known = true;
    }
  }
  return is_known;
}

void SayRisingRates(const Evidence& evidence, v1::Verdict& verdict) {
  constexpr uint64_t kFewestForARate = 10;
  std::set<std::string> rising;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      for (const auto& [errors, rate] : after.corrected_errors) {
        if (errors.count() >= kFewestForARate && rate < errors.faulty_rate() &&
            rate > 4 * RateBefore(sides, node, errors))
          rising.insert(absl::StrCat(errors.kind(), " on ", node, " ", errors.gpu()));
      }
    }
  }
  if (rising.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "more_errors", "Over four times as frequent as in the baseline, though under their limit: " +
                         FormatSome(rising) + ".");
}

}  // namespace

bool IsHardwareWear(const v1::Remark& failure) {
  const std::string& name = failure.benchmark();
  return failure.kind() == "lost_link" ||
         (name.starts_with("health/") && name.ends_with("/corrected"));
}

void CompareErrorRates(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> nodes;
  MoveIf(*verdict.mutable_failures(), *verdict.mutable_not_covered(), [&](v1::Remark& failure) {
    if (!IsHardwareWear(failure) ||
        !WasAsHighBefore(evidence.stacks.at(failure.subject().stack()), failure))
      return false;
    failure.mutable_message()->append("; the baseline had at least half that rate");
    nodes.insert(failure.subject().node());
    return true;
  });
  if (!nodes.empty()) {
    *verdict.add_caveats() = MakeRemark(
        "old_errors", "Corrected errors are past their limit, as they were in the baseline, on " +
                          FormatSome(nodes) + ".");
  }
  SayRisingRates(evidence, verdict);
}

}  // namespace gpugate
