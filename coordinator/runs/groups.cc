#include "coordinator/runs/groups.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

constexpr std::string_view kByLabel = "label:";

// Nodes can share a group only if they agree on this.
absl::StatusOr<std::string> KindOf(const v1::RunSpec& spec, const v1::Node& node) {
  if (spec.group() == "all") return "";
  if (spec.group().starts_with(kByLabel)) {
    const auto label = node.labels().find(spec.group().substr(kByLabel.size()));
    if (label != node.labels().end()) return label->second;
    return absl::FailedPreconditionError(absl::StrCat(
        node.name(), " has no ", spec.group(), "; give it one, or leave it out with --nodes"));
  }
  std::multiset<std::string_view> models;
  for (const v1::Gpu& gpu : node.inventory().gpus()) {
    if (!gpu.hidden()) models.insert(gpu.model());
  }
  return absl::StrJoin(models, "\n");
}

}  // namespace

bool SpansNodes(const v1::RunSpec& spec) {
  return spec.suite() == kLinksSuite || (!spec.group().empty() && spec.group() != "node");
}

absl::Status CheckGrouping(const v1::RunSpec& spec) {
  const std::string& group = spec.group();
  if (spec.suite() == kLinksSuite) {
    if (group.empty() && spec.against().empty() && spec.benchmarks().empty())
      return absl::OkStatus();
    return absl::InvalidArgumentError("the suite links chooses its own pairs and benchmark");
  }
  if (spec.exhaustive()) return absl::InvalidArgumentError("--exhaustive is for the suite links");
  if (group.empty() || group == "node" || group == "all" || group == "pairs" ||
      (group.starts_with(kByLabel) && group.size() > kByLabel.size())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the group \"", group, "\" is not node, all, pairs or label:KEY"));
}

absl::StatusOr<std::vector<v1::Task>> FormTasks(const v1::RunSpec& spec,
                                                const std::vector<v1::Node>& nodes) {
  std::vector<v1::Task> tasks(nodes.size());
  std::map<std::string, std::vector<v1::Task*>> kinds;
  for (size_t i = 0; i < nodes.size(); ++i) {
    tasks[i].set_node(nodes[i].name());
    tasks[i].set_state(v1::RUN_STATE_QUEUED);
    if (!SpansNodes(spec)) continue;
    ASSIGN_OR_RETURN(const std::string kind, KindOf(spec, nodes[i]));
    kinds[kind].push_back(&tasks[i]);
  }
  const bool pairs = spec.group() == "pairs";
  int group = 0;
  for (const auto& [kind, members] : kinds) {
    if (members.size() == 1 && (pairs || spec.suite() == kLinksSuite)) {
      members[0]->set_state(v1::RUN_STATE_INCOMPLETE);
      members[0]->set_error("no other chosen node has the same GPUs");
      continue;
    }
    for (size_t i = 0; i < members.size(); ++i) {
      // An odd one joins the last pair.
      if (i == 0 || (pairs && i % 2 == 0 && i + 1 < members.size())) ++group;
      members[i]->set_group(group);
    }
  }
  if (SpansNodes(spec) && group == 0) {
    return absl::FailedPreconditionError("a pair needs two chosen nodes with the same GPUs");
  }
  return tasks;
}

}  // namespace gpugate
