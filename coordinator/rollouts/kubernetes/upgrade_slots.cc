#include "coordinator/rollouts/kubernetes/upgrade_slots.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "formats/reports/values.h"

namespace gpugate::kubernetes {
namespace {

bool IsUnavailableNode(const Object& node) {
  return Field(node, {"spec", "unschedulable"}).bool_value() ||
         std::ranges::any_of(Items(node, {"status", "conditions"}), [](const Object& condition) {
           return Text(condition, {"type"}) == "Ready" && Text(condition, {"status"}) != "True";
         });
}

// A number, or a percentage that is rounded up. The server fills in the default, and so a policy
// without one has no limit.
size_t MostUnavailable(const Object& limit, size_t nodes) {
  if (limit.has_number_value()) return static_cast<size_t>(std::max(limit.number_value(), 0.0));
  size_t percent = 0;
  if (!absl::SimpleAtoi(absl::StripSuffix(limit.string_value(), "%"), &percent)) return nodes;
  return ((percent * nodes) + 99) / 100;
}

}  // namespace

absl::Status CheckUpgradeSlots(const Object& policy, const Objects& nodes) {
  std::vector<std::string> failed;
  std::vector<std::string> unavailable;
  size_t managed = 0;
  for (const Object& node : nodes) {
    const std::string& state = Text(node, {"metadata", "labels", kUpgradeStateLabel});
    // The operator labels every node that has one of its driver pods.
    if (state.empty()) continue;
    ++managed;
    if (state == "upgrade-failed") {
      failed.push_back(NameOf(node));
    } else if (state != "upgrade-done" && state != "upgrade-required") {
      return absl::OkStatus();  // It is at work, and that slot may come free.
    }
    if (IsUnavailableNode(node)) unavailable.push_back(NameOf(node));
  }

  const Object& limits = Field(policy, {"spec", "driver", "upgradePolicy"});
  const double parallel = Field(limits, {"maxParallelUpgrades"}).number_value();
  if (parallel > 0 && static_cast<double>(failed.size()) >= parallel) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the GPU Operator will upgrade no other node while it reports upgrade-failed on ",
        FormatFirst(failed),
        "; repair that, or raise spec.driver.upgradePolicy.maxParallelUpgrades from ", parallel,
        " in the ClusterPolicy ", NameOf(policy)));
  }
  const size_t most = MostUnavailable(Field(limits, {"maxUnavailable"}), managed);
  if (managed > 0 && unavailable.size() >= most) {
    return absl::UnavailableError(
        absl::StrCat("the GPU Operator will upgrade no node, since it lets only ", most,
                     " be cordoned or not ready (now: ", OrNone(FormatFirst(unavailable)),
                     "); return some to service, or raise spec.driver.upgradePolicy.maxUnavailable "
                     "in the ClusterPolicy ",
                     NameOf(policy)));
  }
  return absl::OkStatus();
}

}  // namespace gpugate::kubernetes
