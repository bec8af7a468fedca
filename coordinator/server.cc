#include "coordinator/server.h"

#include <chrono>
#include <exception>
#include <thread>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "common/address.h"
#include "common/channel.h"
#include "coordinator/rpc/services.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "prometheus/exposer.h"

namespace gpugate {
namespace {

absl::Status CannotListen(std::string_view address, std::string_view flag) {
  return absl::UnavailableError(absl::StrCat(
      "cannot listen on ", address, ": it is in use, or not this machine's; change ", flag));
}

class ServerImpl final : public Server {
 public:
  explicit ServerImpl(std::unique_ptr<Coordinator> coordinator)
      : coordinator_(std::move(coordinator)), ticker_(&ServerImpl::KeepTime, this) {}

  ServerImpl(const ServerImpl&) = delete;
  ServerImpl& operator=(const ServerImpl&) = delete;

  ~ServerImpl() override {
    // Agents' streams never end by themselves, so there is nothing to wait for.
    if (grpc_ != nullptr) grpc_->Shutdown(std::chrono::system_clock::now());
    stopping_.Notify();
  }

  absl::Status ServeRpc(const std::string& address) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    // Otherwise a second coordinator would silently take half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kLargestRpcMessage);
    builder.RegisterService(agent_service_.get());
    builder.RegisterService(coordinator_service_.get());
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) return CannotListen(address, "--listen");
    address_ = address.starts_with("unix:") ? address : absl::StrCat(HostOf(address), ":", port);
    return absl::OkStatus();
  }

  absl::Status ServeMetrics(const std::string& address) {
    try {
      exposer_ = std::make_unique<prometheus::Exposer>(address);
    } catch (const std::exception&) {
      return CannotListen(address, "--metrics-listen");
    }
    exposer_->RegisterCollectable(coordinator_->exporter());
    metrics_address_ = absl::StrCat(HostOf(address), ":", exposer_->GetListeningPorts().front());
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }
  std::string metrics_address() const override { return metrics_address_; }

 private:
  void KeepTime() {
    bool stopping = false;
    while (!stopping) {
      stopping = stopping_.WaitForNotificationWithTimeout(absl::Seconds(1));
      const absl::Status status = coordinator_->Tick();
      LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 60) << status.message();
    }
  }

  const std::unique_ptr<Coordinator> coordinator_;
  // Two queues, so that a slow gate never delays a heartbeat.
  WorkQueue agent_queue_{2};
  WorkQueue operator_queue_{4};
  const std::unique_ptr<grpc::Service> agent_service_ =
      MakeAgentService(*coordinator_, agent_queue_);
  const std::unique_ptr<grpc::Service> coordinator_service_ =
      MakeCoordinatorService(*coordinator_, operator_queue_);
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string address_;
  std::string metrics_address_;
  absl::Notification stopping_;
  std::jthread ticker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  RETURN_IF_ERROR(CheckAddress(options.listen));
  if (!options.metrics_listen.empty()) {
    RETURN_IF_ERROR(CheckAddress(options.metrics_listen));
  }
  if (!IsLocal(options.listen) && !options.insecure) {
    return absl::FailedPreconditionError(
        absl::StrCat("anybody who can reach ", options.listen,
                     " could start runs and report results; pass --insecure to allow that"));
  }
  ASSIGN_OR_RETURN(auto coordinator, Coordinator::Open({.state_dir = options.state_dir,
                                                        .node_timeout = options.node_timeout}));
  auto server = std::make_unique<ServerImpl>(std::move(coordinator));
  if (!options.metrics_listen.empty()) {
    RETURN_IF_ERROR(server->ServeMetrics(options.metrics_listen));
  }
  RETURN_IF_ERROR(server->ServeRpc(options.listen));
  return server;
}

}  // namespace gpugate
