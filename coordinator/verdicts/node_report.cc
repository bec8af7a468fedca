#include "coordinator/verdicts/node_report.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/timestamps.h"
#include "common/model/suites.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

// A file's name and the library itself give a version in different detail: 12.9.2.10 and 12.9.2.
bool AreOneVersion(const std::string& a, const std::string& b) {
  return (a + ".").starts_with(b + ".") || (b + ".").starts_with(a + ".");
}

// Only the default stack is probed between runs. Of another, the inventory has the files.
void UpdateFromFiles(const v1::InstalledStack& installed, v1::Stack& stack) {
  for (const v1::Library& library : installed.libraries()) {
    const std::string measured = VersionIn(stack, library.component());
    const std::string& now = library.version().value();
    if (library.picked() && !measured.empty() && !now.empty() && !AreOneVersion(measured, now))
      (*stack.mutable_versions())[library.component()] = now;
  }
  for (const auto& [name, value] : installed.settings()) {
    if (stack.settings().contains(name)) (*stack.mutable_settings())[name] = value;
  }
}

}  // namespace

absl::Status ReadNodeReport(const v1::Node& node, const TrialSet& measured, bool keep_settings,
                            Store& store, NodeReport& report) {
  const v1::Inventory& summary = node.inventory();
  report.online = node.online();
  report.left_cleanly = node.left_cleanly();
  report.time = FromTimestamp(node.last_seen_time());
  report.cuda_error = summary.cuda_error();

  v1::Stack now = *measured.stack;
  if (measured.suite == kImportedSuite) {
    // A file names only some components.
    for (auto& [component, version] : *now.mutable_versions())
      version = VersionIn(summary.default_stack(), component);
    report.stacks[now.name()] = now;
    return absl::OkStatus();
  }
  report.gpus.emplace(summary.gpus().begin(), summary.gpus().end());
  if (now.name() == kDefaultStack) {
    now = summary.default_stack();
  } else {
    ASSIGN_OR_RETURN(const v1::Inventory inventory, store.GetInventory(node.name()));
    const auto installed =
        std::ranges::find(inventory.stacks(), now.name(), &v1::InstalledStack::name);
    if (installed == inventory.stacks().end()) return absl::OkStatus();
    UpdateFromFiles(*installed, now);
    (*now.mutable_versions())["driver"] = VersionIn(summary.default_stack(), "driver");
  }
  if (keep_settings) *now.mutable_settings() = measured.stack->settings();
  report.stacks[measured.stack->name()] = std::move(now);
  return absl::OkStatus();
}

}  // namespace gpugate
