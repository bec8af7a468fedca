// The part of Pages that shows the fleet, a node, and what changed.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/base/durations.h"
#include "common/base/period.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "coordinator/web/pages.h"
#include "formats/reports/analysis_outlines.h"
#include "formats/reports/nodes_text.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

Page::Tile HeatTile(const v1::Node& node, const v1::NodeStanding* standing) {
  if (standing == nullptr || (!standing->judged() && standing->outliers() == 0))
    return {node.name(), "none", "not compared"};
  const double slowdown = standing->slowdown();
  const std::string note = FormatChange(slowdown) + " against its peers";
  if (standing->outliers() > 0)
    return {node.name(), "fail", slowdown > 0 ? note : Counted(standing->outliers(), "outlier")};
  if (slowdown < 0.02) return {node.name(), "level", note};
  return {node.name(), slowdown < 0.035 ? "slower" : "slowest", note};
}

bool NeedsALook(const v1::Node& node) {
  const v1::Outcome outcome = node.verdict().outcome();
  return outcome == v1::OUTCOME_FAIL || outcome == v1::OUTCOME_INCONCLUSIVE ||
         node.held_by() != 0 ||
         (!node.online() && node.has_last_seen_time() && !node.left_cleanly());
}

std::string AsOf(absl::Time time) { return "Worked out at " + FormatTime(ToTimestamp(time)) + "."; }

// Without what is about other nodes.
v1::FindOutliersResponse OutliersOn(const std::string& node, const v1::FindOutliersResponse& all) {
  v1::FindOutliersResponse own;
  for (const v1::Outlier& outlier : all.outliers()) {
    if (outlier.node() == node || std::ranges::count(outlier.partners(), node) > 0)
      *own.add_outliers() = outlier;
  }
  for (const v1::Gap& gap : all.gaps()) {
    if (std::ranges::count(gap.nodes(), node) == 0) continue;
    own.add_gaps()->set_reason(gap.reason());
  }
  for (const v1::NodeStanding& standing : all.nodes()) {
    if (standing.node() == node) *own.add_nodes() = standing;
  }
  return own;
}

Table GpusTable(const v1::Inventory& inventory) {
  Table table({"GPU", "MODEL", "SLOT", "VBIOS", "POWER LIMIT", "PCIE", "NVLINKS"});
  for (const v1::Gpu& gpu : inventory.gpus()) {
    table.Add({ShortUuid(gpu.uuid()), gpu.model(), gpu.pci_bus_id(), gpu.vbios(),
               gpu.has_power_limit_watts() ? absl::StrCat(gpu.power_limit_watts(), " W") : "",
               gpu.pcie_link(), gpu.has_nvlinks() ? absl::StrCat(gpu.nvlinks()) : ""});
  }
  return table;
}

}  // namespace

absl::StatusOr<std::string> Pages::FleetPage(Page page) {
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, coordinator_.ListNodes(""));
  ASSIGN_OR_RETURN(const auto outliers, outliers_.Get());
  page.outline = OutliersOutline(outliers->response);
  if (nodes.empty()) {
    page.commands = {{"gpugate-agent --coordinator HOST:PORT", "adds the node that it runs on"},
                     {"gpugate import FILE", "stores results that you have already"}};
    return PageHtml(page);
  }
  page.outline.scope += " " + AsOf(outliers->time);

  std::map<std::string_view, const v1::NodeStanding*> standings;
  for (const v1::NodeStanding& standing : outliers->response.nodes())
    standings[standing.node()] = &standing;
  std::map<std::string, std::vector<Page::Tile>> tiles;
  for (const v1::Node& node : nodes) {
    const auto& gpus = node.inventory().gpus();
    const char* without_gpus = node.has_last_seen_time() ? "No GPU" : "Imported";
    tiles[gpus.empty() ? without_gpus : FormatGpus(gpus)].push_back(
        HeatTile(node, standings[node.name()]));
  }
  for (auto& [kind, own] : tiles)
    page.tile_groups.push_back(
        {absl::StrCat(kind, ": ", Counted(own.size(), "node")), std::move(own)});
  page.legend = {{"level with its peers", "level"},
                 {"2% slower", "slower"},
                 {"3.5% slower", "slowest"},
                 {"outlier", "fail"},
                 {"not compared", "none"}};

  const Table findings = NodeFindingsTable(nodes);
  std::erase_if(nodes, std::not_fn(NeedsALook));
  page.outline.sections.push_back(
      {"Offline, held, or not passing", NodesTable(nodes, absl::Now())});
  page.outline.sections.push_back({"What the doctor finds", findings});
  page.commands = {{"gpugate outliers", "prints the outliers; --format json has all of them"},
                   {"gpugate run --wait", "measures every node again"}};
  return PageHtml(page);
}

absl::StatusOr<std::string> Pages::NodePage(const std::string& name, Page page) {
  // It is then safe as a selector, and as a word of a command.
  RETURN_IF_ERROR(CheckName("node", name));
  const absl::StatusOr<std::vector<v1::Node>> nodes = coordinator_.ListNodes(name);
  if (absl::IsInvalidArgument(nodes.status())) return absl::NotFoundError(nodes.status().message());
  RETURN_IF_ERROR(nodes.status());
  if (nodes->empty()) return absl::NotFoundError("there is no node " + name);
  const v1::Node& node = nodes->front();

  v1::ListStackHistoryRequest of_stack;
  of_stack.set_nodes(name);
  ASSIGN_OR_RETURN(
      const auto records,
      coordinator_.CallPages(of_stack, &v1::ListStackHistoryResponse::mutable_records));
  v1::ListHistoryRequest of_results;
  of_results.set_nodes(name);
  of_results.set_benchmark("*");
  ASSIGN_OR_RETURN(const auto history,
                   coordinator_.CallPages(of_results, &v1::ListHistoryResponse::mutable_series));
  ASSIGN_OR_RETURN(const auto outliers, outliers_.Get());
  const v1::FindOutliersResponse own = OutliersOn(name, outliers->response);

  page.outline = OutliersOutline(own);
  page.outline.scope =
      OutcomeOfOutliers(own) == v1::OUTCOME_PASS ? "It is level with its peers." : "";
  if (own.nodes().empty()) page.outline.scope = "It has not been compared with its peers yet.";
  page.outline.reason = name;
  auto& sections = page.outline.sections;
  sections.insert(sections.begin(), {"Now", NodesTable(*nodes, absl::Now())});
  sections.push_back({"What the doctor finds", NodeFindingsTable(*nodes)});
  sections.push_back({"GPUs", GpusTable(node.inventory())});
  sections.push_back({"Changes of stack", StackHistoryTable(records)});
  page.history = history;
  if (node.has_verdict()) {
    const int id = node.verdict().id();
    page.choices.push_back(
        {absl::StrCat("Verdict ", id, ": ", VerdictOf(node, absl::Now())), VerdictPath(id)});
  }
  if (node.held_by() != 0)
    page.choices.push_back({absl::StrCat("Rollout ", node.held_by()), RolloutPath(node.held_by())});
  page.commands = {
      {"gpugate changes --since 30d --nodes=" + name, "finds when its results stepped"},
      {"gpugate run --wait --nodes=" + name, "measures it again"},
      {"gpugate qualify --nodes=" + name, "tests it in full, as after a repair"}};
  return PageHtml(page);
}

absl::StatusOr<v1::FindChangesResponse> Pages::ChangesSince(const std::string& since) {
  ASSIGN_OR_RETURN(const Period period, ParseWhen(since, absl::Now()));
  v1::FindChangesRequest request;
  *request.mutable_since() = ToTimestamp(period.since);
  return coordinator_.Call<v1::FindChangesResponse>(request);
}

absl::StatusOr<std::string> Pages::ChangesPage(const std::string& since, Page page) {
  const std::string span = since.empty() ? "7d" : since;
  if (changes_.contains(span)) {
    ASSIGN_OR_RETURN(const auto changes, changes_.at(span).Get());
    page.outline = ChangesOutline(changes->response);
    page.outline.scope += " " + AsOf(changes->time);
  } else {
    ASSIGN_OR_RETURN(const v1::FindChangesResponse changes, ChangesSince(span));
    page.outline = ChangesOutline(changes);
  }
  page.outline.reason += ", since " + span + (ParseDuration(span) ? " ago" : "");
  page.choices = {{"1 day", "/changes?since=1d"},
                  {"7 days", "/changes"},
                  {"30 days", "/changes?since=30d"},
                  {"90 days", "/changes?since=90d"}};
  // It has been read as a time, so it holds no quote.
  page.commands = {
      {"gpugate changes --since '" + span + "'", "prints this; --format json has all of it"},
      {"gpugate history BENCHMARK --nodes NODE", "plots one of these series"}};
  return PageHtml(page);
}

}  // namespace gpugate
