#include "coordinator/rollouts/culprits.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

// A few very slow nodes drag their model's average past the tolerance too.
bool IsDueToFewNodes(const v1::Comparison& model, const v1::Verdict& verdict) {
  std::set<std::string_view> nodes;
  for (const v1::Comparison& one : verdict.comparisons()) {
    if (one.assessment() == v1::ASSESSMENT_REGRESSED && !one.subject().node().empty() &&
        one.subject().model() == model.subject().model() &&
        one.benchmark().name() == model.benchmark().name()) {
      nodes.insert(one.subject().node());
    }
  }
  return !nodes.empty() && 2 * std::ssize(nodes) <= model.nodes();
}

}  // namespace

Reasons Culprits(const v1::Verdict& verdict) {
  Reasons culprits;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != v1::ASSESSMENT_REGRESSED) continue;
    if (comparison.subject().node().empty() && IsDueToFewNodes(comparison, verdict)) continue;
    culprits.emplace(comparison.subject().node(),
                     absl::StrCat(comparison.benchmark().name(), " regressed by ",
                                  FormatChange(comparison.slowdown())));
  }
  for (const v1::Remark& failure : verdict.failures()) {
    const std::string& benchmark = failure.benchmark();
    culprits.emplace(failure.subject().node(),
                     absl::StrCat(benchmark, benchmark.empty() ? "" : ": ", failure.message()));
  }
  return culprits.contains("") ? Reasons() : culprits;
}

std::string WayPast(const v1::Verdict& verdict) {
  if (verdict.outcome() != v1::OUTCOME_FAIL) {
    return "resume measures again, and takes a wider --tolerance or a --policy";
  }
  if (verdict.failures().empty()) return "to accept the slowdown, resume with a waiver in --policy";
  for (const v1::Remark& failure : verdict.failures()) {
    if (failure.runs().empty()) continue;
    return absl::StrCat("once the fault is explained, gpugate dismiss ", failure.runs(0),
                        " --reason TEXT, and resume");
  }
  return "mend the fault, and resume";
}

}  // namespace gpugate
