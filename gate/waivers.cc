#include "gate/waivers.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/phrases.h"
#include "common/base/timestamps.h"
#include "common/model/selectors.h"
#include "gate/error_rates.h"

namespace gpugate {
namespace {

std::string LastDayOf(const v1::Waiver& waiver) {
  return absl::FormatTime("%Y-%m-%d", FromTimestamp(waiver.expire_time()) - absl::Seconds(1),
                          absl::UTCTimeZone());
}

bool HasEnded(const v1::Waiver& waiver, const Policy& policy) {
  return policy.now >= FromTimestamp(waiver.expire_time());
}

bool CoversStack(const v1::Waiver& waiver, const Sides& sides, const std::string& node) {
  if (waiver.stack().empty()) return true;
  const absl::StatusOr<TrialSelector> selector = TrialSelector::Parse(waiver.stack());
  return selector.ok() && selector->Matches({.stack = &sides.candidate.nodes().at(node).stack});
}

// Null if none `covers` the case.
const v1::Waiver* WidestWaiver(const Policy& policy, const auto& covers) {
  const v1::Waiver* widest = nullptr;
  for (const v1::Waiver& waiver : policy.rules.waivers()) {
    if (HasEnded(waiver, policy) || !covers(waiver)) continue;
    if (widest == nullptr || CeilingOf(waiver) > CeilingOf(*widest)) widest = &waiver;
  }
  return widest;
}

}  // namespace

double CeilingOf(const v1::Waiver& waiver) {
  return waiver.has_up_to() ? std::log1p(waiver.up_to()) : INFINITY;
}

std::string ExcuseOf(const v1::Waiver& waiver) {
  return absl::StrCat(waiver.reason(), " (",
                      waiver.has_up_to() ? "up to " + FormatTolerance(waiver.up_to()) + ", " : "",
                      "until ", LastDayOf(waiver), ")");
}

void AttachWaivers(const Policy& policy, Cohort& cohort) {
  const auto covers = [&](const v1::Waiver& waiver, const Pair& pair) {
    return Matches(waiver.target(), cohort.benchmark.name(), cohort.model, pair.place->node) &&
           CoversStack(waiver, *cohort.sides, pair.place->node);
  };
  for (Pair& pair : cohort.pairs)
    pair.waiver =
        WidestWaiver(policy, [&](const v1::Waiver& waiver) { return covers(waiver, pair); });
  cohort.waiver = WidestWaiver(policy, [&](const v1::Waiver& waiver) {
    return std::ranges::all_of(cohort.pairs,
                               [&](const Pair& pair) { return covers(waiver, pair); });
  });
}

bool Waive(const Evidence& evidence, const Policy& policy, const v1::Remark& remark,
           double shortfall, v1::Verdict& verdict) {
  const v1::Subject& subject = remark.subject();
  const v1::Waiver* waiver = WidestWaiver(policy, [&](const v1::Waiver& each) {
    // A waiver for a node's slowdowns is none for its hardware.
    if (IsHardwareWear(remark) && !each.target().benchmark().starts_with("health/")) return false;
    return shortfall <= CeilingOf(each) && Matches(each.target(), remark.benchmark(), subject) &&
           CoversStack(each, evidence.stacks.at(subject.stack()), subject.node());
  });
  if (waiver == nullptr) return false;
  v1::Remark& waived = *verdict.add_not_covered() = remark;
  waived.set_message(absl::StrCat(remark.message(), "; waived: ", ExcuseOf(*waiver)));
  const auto is_said = [&](const v1::Remark& caveat) {
    return caveat.kind() == "waiver" && caveat.benchmark() == remark.benchmark();
  };
  if (std::ranges::none_of(verdict.caveats(), is_said)) {
    const char* what = remark.kind() == "floor" ? " misses its floor: " : " is now skipped: ";
    if (IsHardwareWear(remark)) what = " fails: ";
    *verdict.add_caveats() = MakeRemark(
        "waiver", {}, remark.benchmark(),
        absl::StrCat("A waiver excuses that ", remark.benchmark(), what, ExcuseOf(*waiver), "."));
  }
  return true;
}

void FinishWaivers(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  RemarkList waived;
  MoveIf(*verdict.mutable_failures(), waived, [&](const v1::Remark& failure) {
    return (failure.kind() == "lost_benchmark" || IsHardwareWear(failure)) &&
           Waive(evidence, policy, failure, INFINITY, verdict);
  });
  for (const v1::Waiver& waiver : policy.rules.waivers()) {
    const std::string& origin = waiver.target().origin();
    if (HasEnded(waiver, policy)) {
      verdict.add_policy_notes(absl::StrCat(origin, ": this waiver ended on ", LastDayOf(waiver)));
    } else if (!waiver.has_up_to()) {
      verdict.add_policy_notes(
          origin +
          ": this waiver has no ceiling, and excuses any slowdown; add one, such as up_to: 10%");
    }
  }
}

}  // namespace gpugate
