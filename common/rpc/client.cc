#include "common/rpc/client.h"

#include <future>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/model/verdict_parts.h"
#include "common/rpc/address.h"
#include "common/rpc/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/proto_utils.h"

namespace gpugate {
namespace {

using google::protobuf::Message;

class GrpcClient final : public Client {
 public:
  GrpcClient(Endpoint endpoint, Secrets secrets, absl::Duration call_timeout)
      : endpoint_(std::move(endpoint)), secrets_(std::move(secrets)), call_timeout_(call_timeout) {}

 private:
  using Stub = grpc::TemplatedGenericStub<Message, Message>;

  absl::Status Invoke(const Message& request, Message& response) override {
    const std::string method =
        absl::StrCat("/", request.GetDescriptor()->file()->service(0)->full_name(), "/",
                     absl::StripSuffix(request.GetDescriptor()->name(), "Request"));
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + call_timeout_));
    PresentToken(secrets_, context);
    const auto ended = std::make_shared<std::promise<grpc::Status>>();
    const std::shared_ptr<Stub> stub = GetStub();
    stub->UnaryCall(&context, method, {}, &request, &response,
                    [ended](const grpc::Status& status) { ended->set_value(status); });
    absl::Status status = Explain(FromGrpc(ended->get_future().get()));
    const absl::MutexLock lock(mutex_);
    // The next call chooses among the addresses again.
    if (absl::IsUnavailable(status) && SplitAddresses(endpoint_.address).size() > 1) stub_.reset();
    return status;
  }

  std::shared_ptr<Stub> GetStub() {
    const absl::MutexLock lock(mutex_);
    if (stub_ == nullptr) stub_ = std::make_shared<Stub>(OpenChannel(endpoint_, secrets_));
    return stub_;
  }

  absl::Status Explain(absl::Status status) const {
    if (absl::IsUnimplemented(status)) {
      return absl::UnimplementedError(absl::StrCat(
          endpoint_.address, " is not a gpugate coordinator, or is older than this gpugate"));
    }
    if (absl::IsDeadlineExceeded(status)) {
      return absl::UnavailableError(
          absl::StrCat("the coordinator at ", endpoint_.address, " did not answer within ",
                       absl::FormatDuration(call_timeout_),
                       "; it is overloaded or frozen, and may still carry out the request"));
    }
    if (!absl::IsUnavailable(status) && !absl::IsCancelled(status)) return status;
    // gRPC's message ends with the cause, after a trail of addresses.
    const std::string_view message = status.message();
    std::string_view advice = secrets_.ca.empty()
                                  ? "if it uses TLS, pass --ca"
                                  : "check --ca, --tls-server-name and, for mutual TLS, --tls-cert";
    if (absl::StrContains(message, "refused") || absl::StrContains(message, "DNS") ||
        absl::StrContains(message, "resolving") || !absl::IsUnavailable(status)) {
      advice = "start gpugate-coordinator, or set --coordinator or GPUGATE_COORDINATOR";
    }
    return absl::UnavailableError(absl::StrCat(
        "cannot reach the coordinator at ", endpoint_.address, " (",
        absl::StripPrefix(message.substr(message.rfind(':') + 1), " "), "); ", advice));
  }

  const Endpoint endpoint_;
  const Secrets secrets_;
  const absl::Duration call_timeout_;
  absl::Mutex mutex_;
  std::shared_ptr<Stub> stub_ ABSL_GUARDED_BY(mutex_);
};

template <typename Response>
absl::StatusOr<v1::Run> RunOf(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return response.status();
  return response->run();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const Endpoint& endpoint,
                                                        absl::Duration call_timeout) {
  ASSIGN_OR_RETURN(Secrets secrets, LoadSecrets(endpoint));
  return std::make_unique<GrpcClient>(endpoint, std::move(secrets), call_timeout);
}

absl::StatusOr<std::vector<v1::Node>> Client::ListNodes(const std::string& selector) {
  v1::ListNodesRequest request;
  request.set_nodes(selector);
  return CallPages(request, &v1::ListNodesResponse::mutable_nodes);
}

absl::StatusOr<v1::Run> Client::CreateRun(const v1::RunSpec& spec) {
  v1::CreateRunRequest request;
  *request.mutable_spec() = spec;
  return RunOf(Call<v1::CreateRunResponse>(request));
}

absl::StatusOr<v1::Run> Client::GetRun(int id) {
  v1::GetRunRequest request;
  request.set_id(id);
  return RunOf(Call<v1::GetRunResponse>(request));
}

absl::StatusOr<std::vector<v1::Run>> Client::ListRuns(size_t most) {
  return CallPages(v1::ListRunsRequest(), &v1::ListRunsResponse::mutable_runs, most);
}

absl::StatusOr<v1::Run> Client::CancelRun(int id) {
  v1::CancelRunRequest request;
  request.set_id(id);
  return RunOf(Call<v1::CancelRunResponse>(request));
}

absl::StatusOr<std::vector<v1::Trial>> Client::ListTrials(int run) {
  std::vector<v1::Trial> trials;
  RETURN_IF_ERROR(
      ReadTrials(run, "", [&](v1::Trial trial) { trials.push_back(std::move(trial)); }));
  return trials;
}

absl::Status Client::ReadTrials(int run, const std::string& nodes,
                                absl::FunctionRef<void(v1::Trial)> use) {
  v1::ListTrialsRequest request;
  request.set_run(run);
  request.set_nodes(nodes);
  return ReadPages<v1::ListTrialsResponse>(request, [&](v1::ListTrialsResponse& page) {
    for (v1::Trial& trial : *page.mutable_trials()) use(std::move(trial));
    return true;
  });
}

absl::Status Client::MakeWhole(v1::Verdict& verdict) {
  if (!IsSummary(verdict)) return absl::OkStatus();
  v1::ListVerdictPartsRequest request;
  request.set_id(verdict.id());
  verdict.Clear();
  return ReadPages<v1::ListVerdictPartsResponse>(request, [&](const auto& page) {
    verdict.MergeFrom(page.part());
    return true;
  });
}

}  // namespace gpugate
