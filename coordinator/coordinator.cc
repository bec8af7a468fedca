#include "coordinator/coordinator.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/names.h"
#include "common/results.h"
#include "coordinator/gatekeeper.h"
#include "coordinator/history.h"

namespace gpugate {
namespace {

constexpr int kNodesPerPage = 200;
constexpr int kRunsPerPage = 20;
constexpr int kTrialsPerPage = 64;

absl::StatusOr<int> ParseToken(std::string_view token, int first_page) {
  int number = first_page;
  if (token.empty() || (absl::SimpleAtoi(token, &number) && number > 0)) return number;
  return absl::InvalidArgumentError("the page token is not one that this list gave out");
}

// A page of a list that `items_of` gives one node's part of.
template <typename Response, typename Item>
absl::StatusOr<Response> ListByNode(Coordinator& coordinator, const auto& request,
                                    google::protobuf::RepeatedPtrField<Item>* (Response::*list)(),
                                    const auto& items_of) {
  constexpr size_t kPageBytes = size_t{2} << 20U;
  v1::ListNodesRequest same_page;
  same_page.set_nodes(request.nodes());
  same_page.set_page_token(request.page_token());
  ASSIGN_OR_RETURN(const v1::ListNodesResponse page, coordinator.ListNodes(same_page));
  Response response;
  response.set_next_page_token(page.next_page_token());
  for (const v1::Node& node : page.nodes()) {
    ASSIGN_OR_RETURN(const std::vector<Item> items, items_of(node.name()));
    (response.*list)()->Add(items.begin(), items.end());
    if (response.ByteSizeLong() > kPageBytes) {
      response.set_next_page_token(node.name());
      break;
    }
  }
  return response;
}

absl::Status CheckImportable(const v1::Results& run) {
  if (run.trials().empty()) return absl::InvalidArgumentError("a run to import has no trials");
  for (const v1::Trial& trial : run.trials()) {
    RETURN_IF_ERROR(CheckName("node", trial.node()));
    if (!std::ranges::all_of(trial.measurements(), IsWellFormed))
      return absl::InvalidArgumentError("a trial to import is malformed");
  }
  return absl::OkStatus();
}

v1::AttachResponse Heartbeat() {
  v1::AttachResponse message;
  message.mutable_heartbeat();
  return message;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Open(const Options& options) {
  ASSIGN_OR_RETURN(UniqueFd lock, LockStateFolder(options.state_dir, "coordinator"));
  ASSIGN_OR_RETURN(auto store, Store::Open(options.state_dir / "gpugate.db"));
  ASSIGN_OR_RETURN(auto registry, Registry::Open(*store, *options.clock));
  auto coordinator = absl::WrapUnique(
      new Coordinator(options, std::move(lock), std::move(store), std::move(registry)));

  for (const v1::Node& node : coordinator->registry_->List()) {
    ASSIGN_OR_RETURN(const auto trials, coordinator->store_->LatestTrials(node.name()));
    for (const v1::Trial& trial : trials) coordinator->exporter_->Observe(trial);
  }
  ASSIGN_OR_RETURN(const v1::Outcome outcome, coordinator->store_->LatestOutcome());
  coordinator->exporter_->Observe(outcome);
  return coordinator;
}

Coordinator::Coordinator(const Options& options, UniqueFd lock, std::unique_ptr<Store> store,
                         std::unique_ptr<Registry> registry)
    : clock_(*options.clock),
      state_lock_(std::move(lock)),
      store_(std::move(store)),
      registry_(std::move(registry)),
      scheduler_(*store_, *registry_, clock_, options.node_timeout),
      exporter_(std::make_shared<Exporter>(*registry_)) {}

absl::StatusOr<v1::ListNodesResponse> Coordinator::ListNodes(const v1::ListNodesRequest& request) {
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, registry_->Select(request.nodes()));
  v1::ListNodesResponse response;
  for (v1::Node& node : nodes) {
    if (node.name() <= request.page_token()) continue;
    if (response.nodes_size() == kNodesPerPage) {
      response.set_next_page_token(response.nodes().rbegin()->name());
      break;
    }
    *response.add_nodes() = std::move(node);
  }
  return response;
}

absl::StatusOr<v1::ListStackHistoryResponse> Coordinator::ListStackHistory(
    const v1::ListStackHistoryRequest& request) {
  return ListByNode(*this, request, &v1::ListStackHistoryResponse::mutable_records,
                    [this](const std::string& node) { return store_->StackHistory(node); });
}

absl::StatusOr<v1::CreateRunResponse> Coordinator::CreateRun(const v1::CreateRunRequest& request) {
  v1::CreateRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(), scheduler_.CreateRun(request.spec()));
  return response;
}

absl::StatusOr<v1::GetRunResponse> Coordinator::GetRun(const v1::GetRunRequest& request) {
  v1::GetRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(), store_->GetRun(request.id()));
  return response;
}

absl::StatusOr<v1::ListRunsResponse> Coordinator::ListRuns(const v1::ListRunsRequest& request) {
  ASSIGN_OR_RETURN(const int before,
                   ParseToken(request.page_token(), std::numeric_limits<int>::max()));
  ASSIGN_OR_RETURN(std::vector<v1::Run> runs, store_->ListRuns(before, kRunsPerPage));
  v1::ListRunsResponse response;
  if (runs.size() == kRunsPerPage) response.set_next_page_token(absl::StrCat(runs.back().id()));
  for (v1::Run& run : runs) *response.add_runs() = std::move(run);
  return response;
}

absl::StatusOr<v1::CancelRunResponse> Coordinator::CancelRun(const v1::CancelRunRequest& request) {
  v1::CancelRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(), scheduler_.CancelRun(request.id()));
  return response;
}

absl::StatusOr<v1::ListTrialsResponse> Coordinator::ListTrials(
    const v1::ListTrialsRequest& request) {
  ASSIGN_OR_RETURN(const v1::Run run, store_->GetRun(request.run()));
  const std::pair<std::string, std::string> token = absl::StrSplit(request.page_token(), '/');
  ASSIGN_OR_RETURN(const int number, ParseToken(token.second, 0));
  ASSIGN_OR_RETURN(
      std::vector<v1::Trial> trials,
      store_->ListTrials(run.id(), {.node = token.first, .number = number}, kTrialsPerPage));
  v1::ListTrialsResponse response;
  if (trials.size() == kTrialsPerPage) {
    response.set_next_page_token(absl::StrCat(trials.back().node(), "/", trials.back().number()));
  }
  for (v1::Trial& trial : trials) *response.add_trials() = std::move(trial);
  return response;
}

absl::StatusOr<v1::AcceptBaselineResponse> Coordinator::AcceptBaseline(
    const v1::AcceptBaselineRequest& request) {
  v1::AcceptBaselineRequest completed = request;
  if (completed.name().empty()) completed.set_name(kDefaultBaseline);
  RETURN_IF_ERROR(CheckName("baseline", completed.name()));
  ASSIGN_OR_RETURN(const v1::Run run, store_->GetRun(request.run()));
  completed.set_run(run.id());
  ASSIGN_OR_RETURN(const auto nodes, store_->AcceptBaseline(completed, clock_.TimeNow()));
  v1::AcceptBaselineResponse response;
  response.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  return response;
}

absl::StatusOr<v1::ListBaselinesResponse> Coordinator::ListBaselines(
    const v1::ListBaselinesRequest& request) {
  return ListByNode(*this, request, &v1::ListBaselinesResponse::mutable_baselines,
                    [this](const std::string& node) { return store_->ListBaselines(node); });
}

absl::StatusOr<v1::PinBaselineResponse> Coordinator::PinBaseline(
    const v1::PinBaselineRequest& request) {
  const std::string name = request.name().empty() ? std::string(kDefaultBaseline) : request.name();
  ASSIGN_OR_RETURN(const std::vector<v1::Node> selected, registry_->Select(request.nodes()));
  ASSIGN_OR_RETURN(const auto nodes, store_->PinBaseline(name, selected, request.pinned()));
  if (nodes.empty())
    return absl::NotFoundError(absl::StrCat("those nodes have no baseline \"", name,
                                            "\"; gpugate baseline list shows them"));
  v1::PinBaselineResponse response;
  response.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  return response;
}

absl::StatusOr<v1::ListHistoryResponse> Coordinator::ListHistory(
    const v1::ListHistoryRequest& request) {
  const int runs = request.runs() > 0 ? request.runs() : 30;
  return ListByNode(*this, request, &v1::ListHistoryResponse::mutable_series,
                    [&](const std::string& node) {
                      return ReadHistory(*store_, node, request.benchmark(), runs);
                    });
}

absl::StatusOr<v1::ImportRunsResponse> Coordinator::ImportRuns(
    const v1::ImportRunsRequest& request) {
  for (const v1::Results& run : request.runs()) RETURN_IF_ERROR(CheckImportable(run));
  ASSIGN_OR_RETURN(v1::ImportRunsResponse response, store_->ImportRuns(request, clock_.TimeNow()));
  for (const v1::Results& run : request.runs()) {
    for (const v1::Trial& trial : run.trials()) registry_->AddImported(trial.node());
  }
  return response;
}

absl::StatusOr<v1::GetVerdictResponse> Coordinator::GetVerdict(
    const v1::GetVerdictRequest& request) {
  return store_->GetVerdict(request.id());
}

absl::StatusOr<v1::GateResponse> Coordinator::Gate(const v1::GateRequest& request) {
  ASSIGN_OR_RETURN(v1::GateResponse response,
                   RunGate(request, *store_, *registry_, clock_.TimeNow()));
  ASSIGN_OR_RETURN(const int id, store_->AddVerdict(request, response.verdict(), clock_.TimeNow()));
  response.mutable_verdict()->set_id(id);
  exporter_->Observe(response.verdict().outcome());
  return response;
}

absl::Status Coordinator::OnHello(const v1::Hello& hello, const std::shared_ptr<AgentLink>& link) {
  RETURN_IF_ERROR(registry_->Attach(hello, link));
  scheduler_.OnHello(hello.node());
  link->Send(Heartbeat());
  return absl::OkStatus();
}

absl::Status Coordinator::OnMessage(const std::string& node, AgentLink& link,
                                    const v1::AttachRequest& message) {
  if (!registry_->Hear(node, link)) return absl::AbortedError("the agent has connected again");
  switch (message.message_case()) {
    case v1::AttachRequest::kHello:
      return absl::InvalidArgumentError("a stream has only one Hello");
    case v1::AttachRequest::kHeartbeat:
      link.Send(Heartbeat());
      break;
    case v1::AttachRequest::kInventory:
      return registry_->UpdateInventory(node, message.inventory());
    case v1::AttachRequest::kReady:
      return scheduler_.OnReady(node);
    case v1::AttachRequest::kRefusal:
      return scheduler_.OnRefusal(node, message.refusal());
    case v1::AttachRequest::kTrial: {
      ASSIGN_OR_RETURN(const bool is_news, scheduler_.OnTrial(node, message.trial()));
      if (is_news) exporter_->Observe(message.trial().trial());
      break;
    }
    default:  // From a newer agent.
      break;
  }
  return absl::OkStatus();
}

void Coordinator::OnClosed(const std::string& node, const AgentLink& link) {
  registry_->Detach(node, link);
}

absl::Status Coordinator::Tick() {
  RETURN_IF_ERROR(registry_->Sweep());
  return scheduler_.GiveUpOnLostNodes();
}

}  // namespace gpugate
