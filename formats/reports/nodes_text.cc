#include "formats/reports/nodes_text.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/node_facts.h"
#include "formats/reports/findings_text.h"
#include "formats/reports/page_html.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string ValueIn(const auto& facts, const std::string& name) {
  return facts.contains(name) ? facts.at(name) : "";
}

const v1::InstalledStack& DefaultStackOf(const v1::Node& node) {
  const auto& stacks = node.inventory().stacks();
  return stacks.empty() ? v1::InstalledStack::default_instance() : stacks[0];
}

std::string StateOf(const v1::Node& node) {
  if (node.held_by() != 0) {
    return absl::StrCat(node.online() ? "online" : "offline", " (rollout ", node.held_by(), ")");
  }
  if (node.online()) return node.busy().empty() ? "online" : "online (busy)";
  return node.has_last_seen_time() ? "offline since " + FormatTime(node.last_seen_time())
                                   : "imported";
}

}  // namespace

std::string VerdictOf(const v1::Node& node, absl::Time now) {
  if (!node.has_verdict()) return "none";
  const v1::NodeVerdict& verdict = node.verdict();
  return absl::StrCat(verdict.outcome() == v1::OUTCOME_UNSPECIFIED
                          ? "others failed"
                          : EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_"),
                      ", ", FormatAge(now - FromTimestamp(verdict.time())), " ago");
}

Table NodesTable(std::span<const v1::Node> nodes, absl::Time now) {
  Table table({"NODE", "STATE", "GPUS", "DRIVER", "CUDA", "CUBLAS", "NCCL", "DOCTOR", "VERDICT",
               "STACKS", "LABELS"});
  for (const v1::Node& node : nodes) {
    const v1::Inventory& inventory = node.inventory();
    const auto& versions = inventory.default_stack().versions();
    std::set<std::string> stacks;
    for (const v1::InstalledStack& stack : inventory.stacks() | std::views::drop(1))
      stacks.insert(stack.name());
    table.Add({node.name(), StateOf(node), FormatGpus(inventory.gpus()),
               ValueIn(versions, "driver"), ValueIn(versions, "cuda"), ValueIn(versions, "cublas"),
               ValueIn(versions, "nccl"), CountFindings(DefaultStackOf(node).findings()),
               VerdictOf(node, now), FormatSome(stacks), FormatFacts(node.labels(), "=", ",")},
              NodePath(node.name()));
  }
  return table;
}

Table NodeFindingsTable(std::span<const v1::Node> nodes) {
  std::map<Table::Row, std::set<std::string>> nodes_by_finding;
  for (const v1::Node& node : nodes) {
    for (const v1::Finding& finding : DefaultStackOf(node).findings()) {
      nodes_by_finding[{SeverityName(finding.severity()), finding.id(), finding.summary()}].insert(
          node.name());
    }
  }
  Table table({"SEVERITY", "FINDING", "ON", "SUMMARY"});
  for (const auto& [finding, names] : nodes_by_finding)
    table.Add({finding[0], finding[1], FormatSome(names), finding[2]});
  return table;
}

std::string NodesText(std::span<const v1::Node> nodes) {
  if (nodes.empty()) return "No nodes.\n";
  const Table findings = NodeFindingsTable(nodes);
  return NodesTable(nodes, absl::Now()).Text() + (findings.empty() ? "" : "\n" + findings.Text());
}

v1::NodeDifferences DiffNodes(std::span<const v1::Node> nodes) {
  std::map<std::string, NodeFacts> facts_by_node;
  std::set<std::string> names;
  for (const v1::Node& node : nodes) {
    for (const auto& [name, value] : facts_by_node[node.name()] = FactsOf(node.inventory()))
      names.insert(name);
  }
  v1::NodeDifferences differences;
  for (const std::string& name : names) {
    std::map<std::string, v1::NodeGroup> groups;
    for (const auto& [node, facts] : facts_by_node) groups[ValueIn(facts, name)].add_nodes(node);
    if (groups.size() < 2) continue;
    v1::NodeDifference& difference = *differences.add_differences();
    difference.set_fact(name);
    for (auto& [value, group] : groups) {
      group.set_value(value);
      *difference.add_groups() = std::move(group);
    }
    std::ranges::stable_sort(*difference.mutable_groups(), std::greater(),
                             &v1::NodeGroup::nodes_size);
  }
  return differences;
}

std::string DifferencesText(const v1::NodeDifferences& differences) {
  if (differences.differences().empty()) return "The nodes do not differ.\n";
  Table table({"FACT", "MAJORITY", "DIFFERS", "ON"});
  for (const v1::NodeDifference& difference : differences.differences()) {
    const v1::NodeGroup& largest = difference.groups(0);
    const bool tied = difference.groups(1).nodes_size() == largest.nodes_size();
    const std::string majority = tied ? "no majority"
                                      : absl::StrCat(OrNone(largest.value()), " (",
                                                     Counted(largest.nodes_size(), "node"), ")");
    for (const v1::NodeGroup& group : difference.groups()) {
      if (&group == &largest && !tied) continue;
      table.Add({difference.fact(), majority, OrNone(group.value()),
                 FormatSome({group.nodes().begin(), group.nodes().end()}, 8)});
    }
  }
  return table.Text();
}

Table StackHistoryTable(std::span<const v1::StackRecord> records) {
  Table table({"NODE", "TIME", "FACT", "CHANGE"});
  const v1::StackRecord* previous = nullptr;
  for (const v1::StackRecord& record : records) {
    const std::string time = FormatTime(record.time());
    if (previous == nullptr || previous->node() != record.node()) {
      table.Add({record.node(), time, "first seen",
                 "driver " + OrNone(ValueIn(record.facts(), "driver"))});
    } else {
      for (const auto& [name, before, after] : DiffFacts(previous->facts(), record.facts()))
        table.Add({record.node(), time, name, OrNone(before) + " -> " + OrNone(after)});
    }
    previous = &record;
  }
  return table;
}

}  // namespace gpugate
