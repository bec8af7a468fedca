// The part of Pages that shows verdicts and rollouts.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/text.h"
#include "coordinator/rollouts/rollout_text.h"
#include "coordinator/web/pages.h"
#include "formats/reports/verdict_outline.h"
#include "formats/reports/verdicts_table.h"
#include "gpugate/v1/rollout_service.pb.h"

namespace gpugate {
namespace {

Page::Tile RolloutTile(const v1::RolloutNode& node) {
  switch (node.state()) {
    case v1::ROLLOUT_NODE_STATE_ACTIVE:
      return {node.name(), "active", "in the batch"};
    case v1::ROLLOUT_NODE_STATE_BAKING:
      return {node.name(), "level", "baking"};
    case v1::ROLLOUT_NODE_STATE_UPGRADED:
      return {node.name(), "pass", "upgraded"};
    case v1::ROLLOUT_NODE_STATE_SET_ASIDE:
      return {node.name(), "fail", node.reason()};
    case v1::ROLLOUT_NODE_STATE_PENDING:
      return {node.name(), "none", "pending"};
    default:
      return {node.name(), "inconclusive", node.reason()};
  }
}

Table VerdictNodesTable(const v1::Verdict& verdict) {
  std::set<std::string> named;
  for (const v1::Remark& failure : verdict.failures()) named.insert(failure.subject().node());
  for (const v1::Remark& gap : verdict.missing_evidence()) named.insert(gap.subject().node());
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() == v1::ASSESSMENT_REGRESSED ||
        comparison.assessment() == v1::ASSESSMENT_SUSPECT)
      named.insert(comparison.subject().node());
  }
  named.erase("");
  Table table({});
  for (const std::string& node : named) table.Add({node}, NodePath(node));
  return table;
}

}  // namespace

absl::StatusOr<std::string> Pages::VerdictsPage(const HttpServer::Request& request, Page page) {
  const bool only_failed = request.Field("outcome") == "fail";
  v1::ListVerdictsRequest list;
  list.set_page_token(request.Field("page"));
  if (only_failed) list.set_outcome(v1::OUTCOME_FAIL);
  ASSIGN_OR_RETURN(const auto found, coordinator_.Call<v1::ListVerdictsResponse>(list));
  const std::vector verdicts(found.verdicts().begin(), found.verdicts().end());
  page.outline = {.reason = only_failed ? "Failed verdicts" : "Verdicts",
                  .scope = verdicts.empty() ? "There are none." : "",
                  .sections = {{"Newest first", VerdictsTable(verdicts)}}};
  page.choices = {{"All", "/verdicts"}, {"Failed", "/verdicts?outcome=fail"}};
  if (!found.next_page_token().empty()) {
    page.choices.push_back({"Older", absl::StrCat("/verdicts?page=", found.next_page_token(),
                                                  only_failed ? "&outcome=fail" : "")});
  }
  page.commands = {{"gpugate verdicts --since 7d", "lists them by time"},
                   {"gpugate gate --candidate 'driver=VERSION' --wait", "judges an upgrade"}};
  return PageHtml(page);
}

absl::StatusOr<std::string> Pages::VerdictPage(int id, Page page) {
  v1::GetVerdictRequest request;
  request.set_summary(true);
  request.set_id(id);
  ASSIGN_OR_RETURN(const auto stored, coordinator_.Call<v1::GetVerdictResponse>(request));
  const v1::Verdict& verdict = stored.verdict();
  page.outline = Outline(verdict);
  page.outline.sections.push_back({"Nodes that it names", VerdictNodesTable(verdict)});
  page.verdict = &verdict;
  page.commands = {
      {absl::StrCat("gpugate verdict ", id), "prints this, also as JSON, Markdown or JUnit"}};
  if (verdict.candidate_runs().empty() || verdict.has_qualification()) return PageHtml(page);
  const int run = *verdict.candidate_runs().rbegin();
  page.commands.push_back({absl::StrCat("gpugate results ", run), "prints what was measured"});
  if (verdict.outcome() == v1::OUTCOME_PASS) {
    page.commands.push_back(
        {absl::StrCat("gpugate baseline accept ", run), "makes that run the baseline"});
  } else if (!verdict.failures().empty()) {
    page.commands.push_back({absl::StrCat("gpugate dismiss ", run, " --reason TEXT"),
                             "sets that run's faults aside, on record"});
  }
  return PageHtml(page);
}

absl::StatusOr<std::string> Pages::RolloutsPage(Page page) {
  ASSIGN_OR_RETURN(const auto list,
                   coordinator_.Call<v1::ListRolloutsResponse>(v1::ListRolloutsRequest()));
  std::vector<v1::Rollout> rollouts;
  for (const v1::StoredRollout& stored : list.rollouts()) {
    // What a caller stored need not be a rollout at all.
    if (v1::Rollout rollout; rollout.ParseFromString(stored.progress())) {
      rollout.set_id(stored.id());
      rollouts.push_back(std::move(rollout));
    }
  }
  page.outline = {.reason = "Rollouts",
                  .scope = rollouts.empty() ? "There are none." : "",
                  .sections = {{"Newest first", RolloutsTable(rollouts)}}};
  page.commands = {
      {"gpugate rollout --driver VERSION --dry-run", "plans one, and changes nothing"}};
  return PageHtml(page);
}

absl::StatusOr<std::string> Pages::RolloutPage(int id, Page page) {
  v1::GetRolloutRequest request;
  request.set_id(id);
  ASSIGN_OR_RETURN(const auto found, coordinator_.Call<v1::GetRolloutResponse>(request));
  const v1::Rollout& rollout = found.rollout();
  page.outline = {.reason = absl::StrCat("Rollout ", id, " of driver ", rollout.spec().driver()),
                  .scope = RolloutSummary(rollout),
                  .sections = {{"Nodes", RolloutNodesTable(rollout)}}};
  if (rollout.outcome() != v1::OUTCOME_UNSPECIFIED)
    page.outline.outcome = absl::StripPrefix(v1::Outcome_Name(rollout.outcome()), "OUTCOME_");
  if (rollout.state() == v1::ROLLOUT_STATE_RUNNING)
    page.outline.caveats = absl::StrSplit(RolloutProgress(rollout), '\n', absl::SkipEmpty());

  std::map<int, std::vector<Page::Tile>> waves;
  for (const v1::RolloutNode& node : rollout.nodes()) {
    if (node.wave() > 0) waves[node.wave()].push_back(RolloutTile(node));
  }
  for (auto& [wave, tiles] : waves) {
    const auto done = std::ranges::count(tiles, "pass", &Page::Tile::shade);
    page.tile_groups.push_back({absl::StrCat("Wave ", wave, ": ", done, " of ",
                                             Counted(tiles.size(), "node"), " upgraded"),
                                std::move(tiles)});
  }
  page.legend = {{"pending", "none"},   {"in the batch", "active"},
                 {"baking", "level"},   {"upgraded", "pass"},
                 {"set aside", "fail"}, {"deferred, restored or released", "inconclusive"}};
  if (rollout.verdict() != 0)
    page.choices = {{absl::StrCat("Verdict ", rollout.verdict(), ", which stopped it"),
                     VerdictPath(rollout.verdict())}};
  page.commands = NextSteps(rollout);
  page.commands.push_back({absl::StrCat("gpugate rollout status ", id), "prints this"});
  return PageHtml(page);
}

}  // namespace gpugate
