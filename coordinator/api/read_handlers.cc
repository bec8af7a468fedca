// The part of Coordinator that answers viewers.

#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/model/results.h"
#include "coordinator/api/coordinator.h"
#include "coordinator/fleet/analyses.h"
#include "coordinator/fleet/history.h"
#include "coordinator/runs/groups.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

constexpr size_t kNodesPerPage = 200;
constexpr size_t kHistoriesPerPage = 8;  // Of nodes. Each is many runs to read.
constexpr int kRunsPerPage = 20;
constexpr int kEntriesPerPage = 200;
// gRPC's clients take 4 MB unless they are told otherwise.
constexpr size_t kPageBytes = size_t{2} << 20U;
constexpr int kNewest = std::numeric_limits<int>::max();

absl::StatusOr<int> ParseToken(std::string_view token, int first_page) {
  int number = first_page;
  if (token.empty() || (absl::SimpleAtoi(token, &number) && number > 0)) return number;
  return absl::InvalidArgumentError("the page token is not one that this list gave out");
}

// A page of a list that `items_of` gives one node's part of.
template <typename Response, typename Item>
absl::StatusOr<Response> ListByNode(const Registry& registry, const auto& request,
                                    google::protobuf::RepeatedPtrField<Item>* (Response::*list)(),
                                    const auto& items_of, size_t most_nodes = kNodesPerPage) {
  ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes,
                   registry.Select(request.nodes(), request.page_token(), most_nodes + 1));
  Response response;
  size_t bytes = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i == most_nodes || bytes > kPageBytes) {
      response.set_next_page_token(nodes[i - 1].name());
      break;
    }
    ASSIGN_OR_RETURN(std::vector<Item> items, items_of(nodes[i]));
    for (Item& item : items) {
      bytes += item.ByteSizeLong();
      (response.*list)()->Add(std::move(item));
    }
  }
  return response;
}

// A page of a list that runs from the newest id down. `items` are the next kRunsPerPage.
template <typename Response, typename Item>
Response PageById(std::vector<Item> items,
                  google::protobuf::RepeatedPtrField<Item>* (Response::*list)()) {
  Response response;
  size_t bytes = 0;
  for (Item& item : items) {
    const int id = item.id();
    bytes += item.ByteSizeLong();
    (response.*list)()->Add(std::move(item));
    if (bytes <= kPageBytes && (response.*list)()->size() < kRunsPerPage) continue;
    response.set_next_page_token(absl::StrCat(id));
    break;
  }
  return response;
}

v1::VerdictSummary SummaryOf(const v1::GetVerdictResponse& stored, bool by_schedule) {
  const v1::Verdict& verdict = stored.verdict();
  v1::VerdictSummary summary;
  summary.set_id(verdict.id());
  *summary.mutable_create_time() = stored.create_time();
  summary.set_outcome(verdict.outcome());
  summary.set_reason(Headline(verdict));
  summary.set_baseline(stored.request().baseline());
  summary.set_candidate(stored.request().candidate());
  summary.set_nodes(stored.request().nodes());
  *summary.mutable_baseline_runs() = verdict.baseline_runs();
  *summary.mutable_candidate_runs() = verdict.candidate_runs();
  if (verdict.has_baseline_time()) *summary.mutable_baseline_time() = verdict.baseline_time();
  summary.set_by_schedule(by_schedule);
  return summary;
}

}  // namespace

absl::StatusOr<v1::ListNodesResponse> Coordinator::ListNodes(const v1::ListNodesRequest& request) {
  return ListByNode(*registry_, request, &v1::ListNodesResponse::mutable_nodes,
                    [this](v1::Node node) -> absl::StatusOr<std::vector<v1::Node>> {
                      ASSIGN_OR_RETURN(*node.mutable_inventory(),
                                       store_->GetInventory(node.name()));
                      ASSIGN_OR_RETURN(const auto verdict, store_->VerdictOfNode(node.name()));
                      if (verdict) *node.mutable_verdict() = *verdict;
                      return std::vector{std::move(node)};
                    });
}

absl::StatusOr<v1::ListStackHistoryResponse> Coordinator::ListStackHistory(
    const v1::ListStackHistoryRequest& request) {
  return ListByNode(*registry_, request, &v1::ListStackHistoryResponse::mutable_records,
                    [this](const v1::Node& node) { return store_->StackHistory(node.name()); });
}

absl::StatusOr<v1::GetRunResponse> Coordinator::GetRun(const v1::GetRunRequest& request) {
  v1::GetRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(), store_->GetRun(request.id()));
  return response;
}

absl::StatusOr<v1::ListRunsResponse> Coordinator::ListRuns(const v1::ListRunsRequest& request) {
  ASSIGN_OR_RETURN(const int before, ParseToken(request.page_token(), kNewest));
  ASSIGN_OR_RETURN(std::vector<v1::Run> runs,
                   store_->ListRuns(before, kRunsPerPage, PeriodOf(request)));
  return PageById(std::move(runs), &v1::ListRunsResponse::mutable_runs);
}

absl::StatusOr<v1::ListTrialsResponse> Coordinator::ListTrials(
    const v1::ListTrialsRequest& request) {
  const std::pair<std::string, std::string> token = absl::StrSplit(request.page_token(), '/');
  ASSIGN_OR_RETURN(const int number, ParseToken(token.second, 0));
  Store::TrialCursor after = {.node = token.first, .number = number};
  v1::Run run;
  run.set_id(request.run());
  if (run.id() == 0 || request.page_token().empty() || !request.nodes().empty()) {
    ASSIGN_OR_RETURN(run, store_->GetRun(run.id()));
  }
  v1::ListTrialsResponse response;
  std::set<std::string> chosen;
  if (!request.nodes().empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, registry_->Select(request.nodes()));
    for (const v1::Node& node : nodes) chosen.insert(node.name());
    // A group's trials are kept as its first node's, so none of them can be skipped unread.
    if (!SpansNodes(run.spec()) && !chosen.contains(after.node)) {
      const auto next = chosen.upper_bound(after.node);
      if (next == chosen.end()) return response;
      after = {.node = *next};
    }
  }
  ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, store_->ListTrials(run.id(), after));
  if (!trials.empty())
    response.set_next_page_token(absl::StrCat(trials.back().node(), "/", trials.back().number()));
  for (v1::Trial& trial : trials) {
    if (request.nodes().empty() || Involves(trial, chosen))
      *response.add_trials() = std::move(trial);
  }
  return response;
}

absl::StatusOr<v1::ListBaselinesResponse> Coordinator::ListBaselines(
    const v1::ListBaselinesRequest& request) {
  return ListByNode(*registry_, request, &v1::ListBaselinesResponse::mutable_baselines,
                    [this](const v1::Node& node) { return store_->ListBaselines(node.name()); });
}

absl::StatusOr<v1::ListHistoryResponse> Coordinator::ListHistory(
    const v1::ListHistoryRequest& request) {
  const int runs = request.runs() > 0 ? request.runs() : 30;
  return ListByNode(
      *registry_, request, &v1::ListHistoryResponse::mutable_series,
      [&](const v1::Node& node) {
        return ReadHistory(*store_, node.name(), request.benchmark(), PeriodOf(request), runs);
      },
      kHistoriesPerPage);
}

absl::StatusOr<v1::FindOutliersResponse> Coordinator::FindOutliers(
    const v1::FindOutliersRequest& request) {
  return FindStoredOutliers(request, *store_, *registry_);
}

absl::StatusOr<v1::FindChangesResponse> Coordinator::FindChanges(
    const v1::FindChangesRequest& request) {
  return FindStoredChanges(request, *store_, *registry_);
}

absl::StatusOr<v1::GetVerdictResponse> Coordinator::GetVerdict(
    const v1::GetVerdictRequest& request) {
  return store_->GetVerdict(request);
}

absl::StatusOr<v1::ListVerdictPartsResponse> Coordinator::ListVerdictParts(
    const v1::ListVerdictPartsRequest& request) {
  ASSIGN_OR_RETURN(const int number, ParseToken(request.page_token(), 1));
  ASSIGN_OR_RETURN(std::optional<v1::Verdict> part, store_->GetVerdictPart(request.id(), number));
  v1::ListVerdictPartsResponse response;
  if (!part) return response;
  *response.mutable_part() = *std::move(part);
  response.set_next_page_token(absl::StrCat(int64_t{number} + 1));
  return response;
}

absl::StatusOr<v1::ListVerdictsResponse> Coordinator::ListVerdicts(
    const v1::ListVerdictsRequest& request) {
  ASSIGN_OR_RETURN(const int before, ParseToken(request.page_token(), kNewest));
  std::vector<v1::VerdictSummary> summaries;
  RETURN_IF_ERROR(store_->ReadVerdicts(request.outcome(), PeriodOf(request), before, kRunsPerPage,
                                       [&](const v1::GetVerdictResponse& stored, bool by_schedule) {
                                         summaries.push_back(SummaryOf(stored, by_schedule));
                                       }));
  return PageById(std::move(summaries), &v1::ListVerdictsResponse::mutable_verdicts);
}

absl::StatusOr<v1::GetLiveGateResponse> Coordinator::GetLiveGate(
    const v1::GetLiveGateRequest& request) {
  v1::GetLiveGateResponse response;
  ASSIGN_OR_RETURN(*response.mutable_gate(), gates_.Get(request.id()));
  return response;
}

absl::StatusOr<v1::ListSchedulesResponse> Coordinator::ListSchedules(
    const v1::ListSchedulesRequest& /*request*/) {
  v1::ListSchedulesResponse response;
  for (v1::Schedule& schedule : schedules_.List()) *response.add_schedules() = std::move(schedule);
  return response;
}

absl::StatusOr<v1::ListRolloutsResponse> Coordinator::ListRollouts(
    const v1::ListRolloutsRequest& request) {
  ASSIGN_OR_RETURN(const int before, ParseToken(request.page_token(), kNewest));
  ASSIGN_OR_RETURN(auto rollouts, store_->ListRollouts(before, kRunsPerPage));
  return PageById(std::move(rollouts), &v1::ListRolloutsResponse::mutable_rollouts);
}

absl::StatusOr<v1::ListAuditResponse> Coordinator::ListAudit(const v1::ListAuditRequest& request) {
  ASSIGN_OR_RETURN(const int before, ParseToken(request.page_token(), kNewest));
  return store_->ListAudit(before, kEntriesPerPage);
}

}  // namespace gpugate
