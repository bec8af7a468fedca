#include "coordinator/coordinator.h"

#include <limits>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/names.h"
#include "coordinator/gatekeeper.h"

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
  v1::ListNodesRequest same_page;
  same_page.set_nodes(request.nodes());
  same_page.set_page_token(request.page_token());
  ASSIGN_OR_RETURN(const v1::ListNodesResponse page, ListNodes(same_page));
  v1::ListStackHistoryResponse response;
  response.set_next_page_token(page.next_page_token());
  for (const v1::Node& node : page.nodes()) {
    ASSIGN_OR_RETURN(const auto records, store_->StackHistory(node.name()));
    response.mutable_records()->Add(records.begin(), records.end());
  }
  return response;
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

absl::StatusOr<v1::GateResponse> Coordinator::Gate(const v1::GateRequest& request) {
  ASSIGN_OR_RETURN(v1::GateResponse response, RunGate(request, *store_, *registry_));
  RETURN_IF_ERROR(store_->AddVerdict(request, response.verdict(), clock_.TimeNow()));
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
    case v1::AttachRequest::MESSAGE_NOT_SET:  // From a newer agent.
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
