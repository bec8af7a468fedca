#include "cli/client.h"

#include <chrono>
#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/channel.h"
#include "gpugate/v1/coordinator_service.grpc.pb.h"

namespace gpugate {
namespace {

using Stub = v1::CoordinatorService::Stub;

// Long enough for a gate over a large fleet. A dead address fails much sooner, when connecting.
constexpr std::chrono::minutes kCallTimeout(5);

class GrpcClient final : public Client {
 public:
  explicit GrpcClient(std::string address)
      : address_(std::move(address)), stub_(OpenChannel(address_)) {}

  absl::StatusOr<std::vector<v1::Node>> ListNodes(const std::string& selector) override {
    v1::ListNodesRequest request;
    request.set_nodes(selector);
    return CallPages<v1::Node>(&Stub::ListNodes, request, &v1::ListNodesResponse::mutable_nodes);
  }

  absl::StatusOr<std::vector<v1::StackRecord>> ListStackHistory(
      const std::string& selector) override {
    v1::ListStackHistoryRequest request;
    request.set_nodes(selector);
    return CallPages<v1::StackRecord>(&Stub::ListStackHistory, request,
                                      &v1::ListStackHistoryResponse::mutable_records);
  }

  absl::StatusOr<v1::Run> CreateRun(const v1::RunSpec& spec) override {
    v1::CreateRunRequest request;
    *request.mutable_spec() = spec;
    return RunOf(Call(&Stub::CreateRun, request));
  }

  absl::StatusOr<v1::Run> GetRun(int id) override {
    v1::GetRunRequest request;
    request.set_id(id);
    return RunOf(Call(&Stub::GetRun, request));
  }

  absl::StatusOr<std::vector<v1::Run>> ListRuns(size_t most) override {
    return CallPages<v1::Run>(&Stub::ListRuns, v1::ListRunsRequest(),
                              &v1::ListRunsResponse::mutable_runs, most);
  }

  absl::StatusOr<v1::Run> CancelRun(int id) override {
    v1::CancelRunRequest request;
    request.set_id(id);
    return RunOf(Call(&Stub::CancelRun, request));
  }

  absl::StatusOr<std::vector<v1::Trial>> ListTrials(int run) override {
    v1::ListTrialsRequest request;
    request.set_run(run);
    return CallPages<v1::Trial>(&Stub::ListTrials, request,
                                &v1::ListTrialsResponse::mutable_trials);
  }

  absl::StatusOr<v1::AcceptBaselineResponse> AcceptBaseline(
      const v1::AcceptBaselineRequest& request) override {
    return Call(&Stub::AcceptBaseline, request);
  }

  absl::StatusOr<std::vector<v1::Baseline>> ListBaselines(const std::string& selector) override {
    v1::ListBaselinesRequest request;
    request.set_nodes(selector);
    return CallPages<v1::Baseline>(&Stub::ListBaselines, request,
                                   &v1::ListBaselinesResponse::mutable_baselines);
  }

  absl::StatusOr<v1::PinBaselineResponse> PinBaseline(
      const v1::PinBaselineRequest& request) override {
    return Call(&Stub::PinBaseline, request);
  }

  absl::StatusOr<std::vector<v1::HistorySeries>> ListHistory(
      const v1::ListHistoryRequest& request) override {
    return CallPages<v1::HistorySeries>(&Stub::ListHistory, request,
                                        &v1::ListHistoryResponse::mutable_series);
  }

  absl::StatusOr<v1::ImportRunsResponse> ImportRuns(const v1::ImportRunsRequest& request) override {
    return Call(&Stub::ImportRuns, request);
  }

  absl::StatusOr<v1::GetVerdictResponse> GetVerdict(int id) override {
    v1::GetVerdictRequest request;
    request.set_id(id);
    return Call(&Stub::GetVerdict, request);
  }

  absl::StatusOr<v1::GateResponse> Gate(const v1::GateRequest& request) override {
    return Call(&Stub::Gate, request);
  }

 private:
  template <typename Request, typename Response>
  using Rpc = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  template <typename Response>
  static absl::StatusOr<v1::Run> RunOf(const absl::StatusOr<Response>& response) {
    if (!response.ok()) return response.status();
    return response->run();
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(Rpc<Request, Response> rpc, const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kCallTimeout);
    Response response;
    absl::Status status = FromGrpc((stub_.*rpc)(&context, request, &response));
    if (status.ok()) return response;
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
        absl::IsCancelled(status)) {
      // gRPC's message ends with the cause, after a trail of addresses.
      const std::string_view message = status.message();
      return absl::UnavailableError(absl::StrCat(
          "cannot reach the coordinator at ", address_, " (",
          absl::StripPrefix(message.substr(message.rfind(':') + 1), " "),
          "); start gpugate-coordinator, or set --coordinator or GPUGATE_COORDINATOR"));
    }
    if (absl::IsUnimplemented(status)) {
      return absl::UnimplementedError(
          absl::StrCat(address_, " is not a gpugate coordinator, or is older than this gpugate"));
    }
    return status;
  }

  template <typename Item, typename Request, typename Response>
  absl::StatusOr<std::vector<Item>> CallPages(
      Rpc<Request, Response> rpc, Request request,
      google::protobuf::RepeatedPtrField<Item>* (Response::*items_of)(),
      size_t most = std::numeric_limits<size_t>::max()) {
    std::vector<Item> items;
    do {
      ASSIGN_OR_RETURN(Response page, Call(rpc, request));
      for (Item& item : *(page.*items_of)()) {
        if (items.size() < most) items.push_back(std::move(item));
      }
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty() && items.size() < most);
    return items;
  }

  const std::string address_;
  Stub stub_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::string& address) {
  RETURN_IF_ERROR(CheckAddress(address));
  return std::make_unique<GrpcClient>(address);
}

}  // namespace gpugate
