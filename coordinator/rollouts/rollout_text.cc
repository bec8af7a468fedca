#include "coordinator/rollouts/rollout_text.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "coordinator/rollouts/rollout.h"
#include "formats/reports/findings_text.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;

std::string StateWords(std::string_view name, std::string_view prefix) {
  return absl::StrReplaceAll(EnumWord(name, prefix), {{"_", " "}});
}

std::string StateOf(const Node& node) {
  return StateWords(v1::RolloutNodeState_Name(node.state()), "ROLLOUT_NODE_STATE_");
}

std::string StateOf(const v1::Rollout& rollout) {
  std::string state = StateWords(v1::RolloutState_Name(rollout.state()), "ROLLOUT_STATE_");
  if (!rollout.rolling_back() || rollout.state() == v1::ROLLOUT_STATE_ROLLED_BACK) return state;
  return "rollback " + state;
}

std::string_view BackendOf(const v1::Rollout& rollout) {
  if (rollout.backend() == v1::ROLLOUT_BACKEND_COMMANDS) return "the site's commands";
  return rollout.backend() == v1::ROLLOUT_BACKEND_CLUSTER_POLICY
             ? "the GPU Operator's ClusterPolicy"
             : "the GPU Operator's NVIDIADrivers";
}

std::string_view Activity(v1::RolloutStep step) {
  switch (step) {
    case v1::ROLLOUT_STEP_DRAIN:
      return "draining";
    case v1::ROLLOUT_STEP_BASELINE:
      return "measuring the baseline of";
    case v1::ROLLOUT_STEP_PAIR_BASELINE:
      return "measuring the baseline of pairs among";
    case v1::ROLLOUT_STEP_CHANGE_DRIVER:
      return "changing the driver of";
    case v1::ROLLOUT_STEP_AWAIT_DRIVER:
      return "waiting for the driver on";
    case v1::ROLLOUT_STEP_PAIR_GATE:
      return "gating pairs among";
    case v1::ROLLOUT_STEP_NEW_PAIR_GATE:
      return "gating a new pair for";
    default:
      return "gating";
  }
}

// Empty between batches, and for a step that has no run and may turn out to need none.
std::string BatchLine(const v1::Rollout& rollout) {
  const v1::RolloutBatch& batch = rollout.batch();
  std::vector<std::string> names;
  for (const Node& node : rollout.nodes()) {
    if (node.state() == v1::ROLLOUT_NODE_STATE_ACTIVE) names.push_back(node.name());
  }
  const bool needs_run = batch.step() != v1::ROLLOUT_STEP_DRAIN &&
                         batch.step() != v1::ROLLOUT_STEP_CHANGE_DRIVER &&
                         batch.step() != v1::ROLLOUT_STEP_AWAIT_DRIVER;
  if (names.empty() || (needs_run && batch.run() == 0)) return "";
  return absl::StrCat(
      "wave ", batch.wave(), batch.bake() ? ", after its bake" : "", ": ", Activity(batch.step()),
      " ", FormatFirst(names, 4), needs_run ? absl::StrCat(" in run ", batch.run()) : "",
      batch.control_run() == 0 ? "" : absl::StrCat(", with controls in run ", batch.control_run()));
}

std::string ServiceOf(const Node& node) {
  if (node.service() != v1::SERVICE_IN) return "out";
  return node.was_cordoned() ? "cordoned before" : "in";
}

// Nodes with the same finding and fix share an entry, which leaves out each node's own evidence.
std::string DryRunFindings(const v1::Rollout& rollout) {
  if (rollout.state() != v1::ROLLOUT_STATE_PLANNED) return "";
  std::map<std::string, std::set<std::string>> nodes_by_text;  // Errors sort before warnings.
  for (const Node& node : rollout.nodes()) {
    for (v1::Finding finding : node.findings()) {
      finding.clear_evidence();
      nodes_by_text[FindingText(finding)].insert(node.name());
    }
  }
  if (nodes_by_text.empty()) return "\nThe doctor found nothing that this driver would break.\n";
  std::string text = "\nWhat this driver would break:\n";
  for (const auto& [finding, names] : nodes_by_text) {
    absl::StrAppend(&text, "\n", finding, "  on: ", Printable(FormatSome(names, 8)), "\n");
  }
  return text;
}

size_t CountOut(const v1::Rollout& rollout) {
  return rollout.nodes_size() - std::ranges::count(rollout.nodes(), v1::SERVICE_IN, &Node::service);
}

// What the passes rest on, and every slowdown that they let through.
std::string ReportText(const v1::Verdict& report) {
  Table waived({"BENCHMARK", "WHERE", "SLOWDOWN", "WAIVER"});
  Table tolerated({"BENCHMARK", "WHERE", "SLOWDOWN", "TOLERANCE"});
  for (const v1::Comparison& one : report.comparisons()) {
    const Table::Row row = {one.benchmark().name(), WhereOf(one), FormatSlowdown(one)};
    if (one.assessment() == v1::ASSESSMENT_WAIVED) {
      waived.Add({row[0], row[1], row[2], one.waiver()});
    } else if (one.assessment() == v1::ASSESSMENT_TOLERATED) {
      tolerated.Add({row[0], row[1], row[2], FormatTolerance(one.benchmark().tolerance())});
    }
  }
  Table caveats({});
  for (const v1::Remark& caveat : report.caveats()) {
    // The lines above and the tables below say these more fully.
    const std::string& kind = caveat.kind();
    const bool is_table =
        (kind == "waiver" && caveat.benchmark().empty()) || kind.ends_with("_tolerance");
    if (!kind.starts_with("rollout") && !is_table) caveats.Add({caveat.message()});
  }
  const auto section = [](std::string_view title, const Table& table) {
    return table.empty() ? "" : absl::StrCat("\n", title, "\n", table.Text("  "));
  };
  return absl::StrCat(section("Waived, in the worst batch:", waived),
                      section("Slower but tolerated, in the worst batch:", tolerated),
                      section("What the verdicts rest on:", caveats));
}

}  // namespace

std::string NoteOn(const v1::Rollout& rollout, const Node& node) {
  const bool passed = node.verdict() != 0 && node.reason().empty() &&
                      node.state() != v1::ROLLOUT_NODE_STATE_RELEASED;
  if (passed && rollout.spec().pairs() && node.pair_verdict() == 0) return "gated with no partner";
  return node.reason();
}

Table RolloutNodesTable(const v1::Rollout& rollout) {
  std::map<std::pair<unsigned, Table::Row>, std::set<std::string>> groups;
  for (const Node& node : rollout.nodes()) {
    std::vector<int> verdicts = {node.verdict(), node.pair_verdict()};
    std::erase(verdicts, 0);
    const Table::Row row = {node.wave() == 0 ? "-" : absl::StrCat(node.wave()),
                            node.gpus(),
                            node.from_driver(),
                            StateOf(node),
                            ServiceOf(node),
                            absl::StrJoin(verdicts, ", "),
                            NoteOn(rollout, node)};
    groups[{node.wave() - 1, row}].insert(node.name());  // Wave 0 wraps round, and comes last.
  }
  Table table({"WAVE", "NODES", "GPUS", "FROM", "STATE", "SERVICE", "VERDICTS", "NOTE"});
  for (const auto& [key, names] : groups) {
    Table::Row row = key.second;
    row.insert(row.begin() + 1, FormatSome(names, 4));
    table.Add(row);
  }
  return table;
}

std::vector<Page::Command> NextSteps(const v1::Rollout& rollout) {
  const v1::RolloutState state = rollout.state();
  const bool stopped = state == v1::ROLLOUT_STATE_STOPPED;
  std::vector<Page::Command> steps;
  const auto offer = [&](std::string_view action, std::string_view rest, const std::string& job) {
    steps.push_back({absl::StrCat("gpugate rollout ", action, " ", rollout.id(), rest), job});
  };
  const bool needs_file = rollout.backend() == v1::ROLLOUT_BACKEND_COMMANDS &&
                          !rollout.driven_by().starts_with(kCoordinatorHolder);
  const std::string flags = needs_file ? " --commands FILE" : "";
  if (rollout.verdict() != 0) {
    steps.push_back({absl::StrCat("gpugate verdict ", rollout.verdict()), "shows the evidence"});
  }
  if (stopped) offer("resume", flags, "tries again");
  if ((!rollout.rolling_back() || rollout.has_undo()) &&
      (stopped || state == v1::ROLLOUT_STATE_ABORTED)) {
    offer("rollback", flags, "restores the old driver");
  }
  if (state != v1::ROLLOUT_STATE_ABORTED &&
      std::ranges::count(rollout.nodes(), v1::ROLLOUT_NODE_STATE_SET_ASIDE, &Node::state) > 0) {
    offer("resume", " NODE" + flags, "gates a repaired node, and returns it if it passes");
  }
  if (state != v1::ROLLOUT_STATE_RUNNING && CountOut(rollout) > 0) {
    offer("release", " NODE" + flags, "returns a node to service as it is");
  }
  if (state == v1::ROLLOUT_STATE_DONE) {
    offer("accept", "", "makes the runs that passed the nodes' baselines");
    if (!rollout.kept_waivers().empty()) {
      offer("drop-waivers", "", "stops schedules from honouring its waivers");
    } else if (std::ranges::count(rollout.report().comparisons(), v1::ASSESSMENT_WAIVED,
                                  &v1::Comparison::assessment) > 0) {
      offer("keep-waivers", "", "has schedules honour its waivers too");
    }
  }
  return steps;
}

std::string RolloutProgress(const v1::Rollout& rollout) {
  std::string text = absl::StrCat("Last moved at ", FormatTime(rollout.update_time()), " by ",
                                  Printable(rollout.driven_by()), ".\n");
  if (!rollout.has_lease()) {
    text += "That is gpugate 0.1, which holds no lease; if it has died, resume takes over.\n";
  }
  if (const std::string line = BatchLine(rollout); !line.empty()) {
    absl::StrAppend(&text, "In ", Printable(line), ".\n");
  } else if (rollout.has_bake_end_time()) {
    absl::StrAppend(&text, "Baking until ", FormatTime(rollout.bake_end_time()), ".\n");
    return text;
  }
  if (!rollout.waiting_for().empty()) {
    absl::StrAppend(&text, "Waiting for ", Printable(rollout.waiting_for()), ".\n");
  }
  return text;
}

std::string RolloutSummary(const v1::Rollout& rollout) {
  std::map<std::string, int> counts;
  for (const Node& node : rollout.nodes()) ++counts[StateOf(node)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) parts.push_back(absl::StrCat(count, " ", state));
  return absl::StrCat("Rollout ", rollout.id(), " of driver ", rollout.spec().driver(), ": ",
                      StateOf(rollout), rollout.reason().empty() ? "" : ": ", rollout.reason(),
                      ". Nodes: ", absl::StrJoin(parts, ", "), ".");
}

std::string RolloutText(const v1::Rollout& rollout) {
  const v1::RolloutSpec& spec = rollout.spec();
  std::string text = absl::StrCat(
      rollout.id() == 0 ? "Rollout" : absl::StrCat("Rollout ", rollout.id()), " of driver ",
      Printable(spec.driver()), ": ", StateOf(rollout), rollout.reason().empty() ? "" : ": ",
      Printable(rollout.reason()), "\nThrough ", BackendOf(rollout), ", with at most ",
      Counted(spec.max_unavailable(), "node"), " out at once. The gate is the suite ",
      Printable(spec.suite()), spec.pairs() ? ", and all-reduce across pairs" : "", ".\n");
  if (rollout.state() == v1::ROLLOUT_STATE_RUNNING) {
    text += RolloutProgress(rollout);
  } else if (rollout.has_action()) {
    absl::StrAppend(&text, "What ", Printable(rollout.action().holder()),
                    " began may still be acting.\n");
  }
  if (!rollout.action_error().empty()) {
    absl::StrAppend(&text, "The back end has yet to be told: ", Printable(rollout.action_error()),
                    ".\n");
  }
  Table steps({});
  for (const auto& [line, job] : NextSteps(rollout)) steps.Add({line, job});
  return absl::StrCat(text, "\n", RolloutNodesTable(rollout).Text(), DryRunFindings(rollout),
                      ReportText(rollout.report()), steps.empty() ? "" : "\n" + steps.Text("  "));
}

Table RolloutsTable(const std::vector<v1::Rollout>& rollouts) {
  Table table({"ROLLOUT", "STARTED", "DRIVER", "STATE", "NODES", "OUT", "REASON"});
  for (const v1::Rollout& rollout : rollouts) {
    const auto nodes = rollout.nodes_size() - std::ranges::count(rollout.nodes(), 0, &Node::wave);
    table.Add(
        {absl::StrCat(rollout.id()), FormatTime(rollout.create_time()), rollout.spec().driver(),
         StateOf(rollout), absl::StrCat(nodes), absl::StrCat(CountOut(rollout)), rollout.reason()},
        RolloutPath(rollout.id()));
  }
  return table;
}

std::vector<std::string> RolloutNews(const v1::Rollout& before, const v1::Rollout& after) {
  std::map<std::string, std::vector<std::string>> events;
  for (int i = 0; i < std::min(before.nodes_size(), after.nodes_size()); ++i) {
    const Node& node = after.nodes(i);
    if (before.nodes(i).state() == v1::ROLLOUT_NODE_STATE_ACTIVE &&
        node.state() != v1::ROLLOUT_NODE_STATE_ACTIVE) {
      events[node.reason().empty() ? "passed" : node.reason()].push_back(node.name());
    }
  }
  std::vector<std::string> news;
  news.reserve(events.size() + 1);
  for (const auto& [event, names] : events) news.push_back(FormatFirst(names, 4) + ": " + event);
  if (const std::string line = BatchLine(after); !line.empty() && line != BatchLine(before)) {
    news.push_back(line);
  }
  if (after.has_undo() && !before.has_undo())
    news.push_back("rolling the batch back: " + after.undo().reason());
  return news;
}

}  // namespace gpugate
