#include "coordinator/api/server.h"

#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/base/free_memory.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/rpc/address.h"
#include "common/rpc/pem.h"
#include "coordinator/access/certificates.h"
#include "coordinator/api/services.h"
#include "coordinator/metrics/exporter.h"
#include "coordinator/standby/leader_address.h"
#include "coordinator/web/site.h"
#include "coordinator/webhooks/webhook_sender.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "prometheus/exposer.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// Most of them wait for the disk, and the more that wait together, the more share a commit.
constexpr int kAgentThreads = 16;
constexpr int kOperatorThreads = 4;
constexpr int kMostCallsOnAConnection = 128;

absl::Status CannotListen(std::string_view address, std::string_view flag) {
  return absl::UnavailableError(absl::StrCat(
      "cannot listen on ", address, ": it is in use, or not this machine's; change ", flag));
}

std::string ReachableHostOf(std::string_view address) {
  const std::string_view host = HostOf(address);
  return host == "0.0.0.0" || host == "[::]" ? HostName() : std::string(host);
}

absl::Status CheckExposure(const Server::Options& options) {
  const bool tls = !options.certificate.empty();
  if (tls == options.key.empty() || (!tls && !options.client_ca.empty())) {
    return absl::InvalidArgumentError(
        "--tls-cert and --tls-key go together, and --tls-client-ca needs both");
  }
  if (options.insecure || (tls && !options.tokens.empty())) return absl::OkStatus();
  for (const std::string& address : {options.listen, options.http_listen}) {
    if (address.empty() || IsLocal(address)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("other machines can reach ", address,
                     ", so it needs --tls-cert, --tls-key and --tokens, which gpugate credentials "
                     "init makes; or "
                     "pass --insecure"));
  }
  return absl::OkStatus();
}

absl::Status CheckPagesAddress(const Server::Options& options) {
  if (options.http_url.empty())
    return options.http_listen.empty() ? absl::OkStatus() : CheckAddress(options.http_listen);
  if (options.http_listen.empty())
    return absl::InvalidArgumentError("--http-url goes with --http-listen");
  if (RE2::FullMatch(options.http_url, R"(https?://[\w.:\[\]-]+/?)"))
    return CheckAddress(options.http_listen);
  return absl::InvalidArgumentError(
      absl::StrCat("--http-url \"", options.http_url,
                   "\" is not a site with no path, such as https://gpugate.example.org"));
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadCredentials(
    const Server::Options& options) {
  namespace tls = grpc::experimental;
  if (options.certificate.empty()) return grpc::InsecureServerCredentials();
  RETURN_IF_ERROR(ReadPem(options.certificate, "CERTIFICATE").status());
  RETURN_IF_ERROR(ReadPem(options.key, "PRIVATE KEY").status());
  if (!options.client_ca.empty()) {
    RETURN_IF_ERROR(ReadPem(options.client_ca, "CERTIFICATE").status());
  }
  const auto files = std::make_shared<tls::FileWatcherCertificateProvider>(
      options.key, options.certificate, options.client_ca, /*refresh_interval_sec=*/1);
  absl::Status usable = files->ValidateCredentials();
  if (usable.ok()) usable = CheckKeyPair(options.certificate, options.key);
  if (!usable.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("cannot use ", options.certificate, " with ",
                                                   options.key, ": ", usable.message()));
  }
  ASSIGN_OR_RETURN(auto settings, tls::TlsServerCredentialsOptions::Create(files));
  if (!options.client_ca.empty()) {
    settings.set_root_certificate_provider(files);
    settings.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(settings);
}

// An error from 30 days before the end, as in the alert GpugateCertificateExpiring.
absl::Status CheckExpiry(const std::string& certificate, Exporter& exporter) {
  ASSIGN_OR_RETURN(const absl::Time expiry, ReadExpiry(certificate));
  exporter.SetCertificateExpiry(expiry);
  const absl::Duration left = expiry - absl::Now();
  if (left >= 30 * absl::Hours(24)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      certificate, left > absl::ZeroDuration() ? " expires on " : " expired on ",
      absl::FormatTime("%Y-%m-%d", expiry, absl::UTCTimeZone()),
      ", and nobody can connect after that; gpugate credentials renew makes a new one"));
}

class ServerImpl final : public Server {
 public:
  ServerImpl(std::unique_ptr<Coordinator> coordinator, std::unique_ptr<Access> access)
      : coordinator_(std::move(coordinator)), access_(std::move(access)) {
    Repeat([this] { return coordinator_->MaintainNodes(); });
    Repeat([this] { return coordinator_->MaintainSchedules(); });
    Repeat([this] { return coordinator_->MaintainStore(); }, absl::Milliseconds(250));
    Repeat([this] { return coordinator_->MaintainJobs(); }, absl::Milliseconds(25));
    Repeat([this] { return access_->Reload(); });
    Repeat(
        [] {
          ReturnFreeMemory();
          return absl::OkStatus();
        },
        absl::Seconds(30));
    for (const std::shared_ptr<WebhookSender>& sender : coordinator_->MakeWebhookSenders()) {
      Repeat([this, sender] {
        return sender->SendDue([this] { return stopping_.HasBeenNotified(); });
      });
    }
  }

  ServerImpl(const ServerImpl&) = delete;
  ServerImpl& operator=(const ServerImpl&) = delete;

  ~ServerImpl() override {
    // Agents' streams never end by themselves, so there is nothing to wait for.
    if (grpc_ != nullptr) grpc_->Shutdown(std::chrono::system_clock::now());
    stopping_.Notify();
  }

  absl::Status ServeRpc(const std::string& address,
                        std::shared_ptr<grpc::ServerCredentials> credentials) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, std::move(credentials), &port);
    // Otherwise a second coordinator would silently take half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsOnAConnection);
    // These three keep each of thousands of quiet connections small and cheap.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 8192);
    // A CLI that has several addresses pings, to notice a coordinator that has frozen.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
    builder.SetMaxReceiveMessageSize(kLargestRpcMessage);
    builder.RegisterService(agent_service_.get());
    builder.RegisterService(coordinator_service_.get());
    builder.RegisterService(rollout_service_.get());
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
    coordinator_->exporter()->LoadBeforeAgentsReturn();
    Repeat([this] { return coordinator_->exporter()->Refresh(); });
    return absl::OkStatus();
  }

  absl::Status ServePages(const Options& options) {
    constexpr int kThreads = 16;
    const bool has_tls = !options.certificate.empty();
    site_ = std::make_unique<Site>(viewer_rpcs_, *access_,
                                   Site::Options{.on_loopback = IsLocal(options.http_listen),
                                                 .has_tls = has_tls,
                                                 .url = options.http_url});
    ASSIGN_OR_RETURN(http_, HttpServer::Start({.address = options.http_listen,
                                               .flag = "--http-listen",
                                               .threads = kThreads,
                                               .certificate = options.certificate,
                                               .key = options.key,
                                               .client_ca = options.client_ca},
                                              std::bind_front(&Site::Answer, site_.get())));
    const std::string host = ReachableHostOf(options.http_listen);
    pages_url_ = options.http_url.empty()
                     ? absl::StrCat(has_tls ? "https://" : "http://", host, ":", http_->port())
                     : std::string(absl::StripSuffix(options.http_url, "/"));
    coordinator_->exporter()->SetPagesUrl(pages_url_);
    Repeat([this] { return http_->Reload(); });
    Repeat([this] { return stopping_.HasBeenNotified() ? absl::OkStatus() : site_->Refresh(); });
    return absl::OkStatus();
  }

  absl::Status Announce(const Options& options) {
    if (address_.starts_with("unix:")) return absl::OkStatus();
    return coordinator_->AnnounceToOthers(LeaderAddress{
        .host = options.advertise.empty() ? ReachableHostOf(address_) : options.advertise,
        .port = address_.substr(address_.rfind(':') + 1),
        .pages_port = http_ != nullptr ? absl::StrCat(http_->port()) : ""}
                                              .Notice());
  }

  void WatchCertificate(const std::string& file) {
    Repeat([this, file] { return CheckExpiry(file, *coordinator_->exporter()); });
  }

  std::string pages_url() const override { return pages_url_; }
  std::string address() const override { return address_; }
  std::string metrics_address() const override { return metrics_address_; }

 private:
  // Once more at the end, too. An error is logged when it is new.
  void Repeat(std::function<absl::Status()> task, absl::Duration pause = absl::Seconds(1)) {
    background_tasks_.emplace_back([this, pause, task = std::move(task)] {
      absl::Status previous;
      for (bool stopping = false; !stopping;) {
        stopping = stopping_.WaitForNotificationWithTimeout(pause);
        const absl::Status status = task();
        LOG_IF(ERROR, !status.ok() && status != previous) << Printable(status.message());
        previous = status;
      }
    });
  }

  const std::unique_ptr<Coordinator> coordinator_;
  const std::unique_ptr<Access> access_;
  // Queues of their own, so that a slow gate never delays a heartbeat or the renewal of a lease.
  WorkQueue agent_queue_{kAgentThreads};
  WorkQueue operator_queue_{kOperatorThreads};
  WorkQueue rollout_queue_{kOperatorThreads};
  ViewerRpcs viewer_rpcs_;
  const std::unique_ptr<grpc::Service> agent_service_ =
      MakeAgentService(*coordinator_, *access_, agent_queue_);
  const std::unique_ptr<grpc::Service> coordinator_service_ =
      MakeCoordinatorService(*coordinator_, *access_, operator_queue_, viewer_rpcs_);
  const std::unique_ptr<grpc::Service> rollout_service_ =
      MakeRolloutService(*coordinator_, *access_, rollout_queue_, viewer_rpcs_);
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::unique_ptr<Site> site_;
  std::unique_ptr<HttpServer> http_;
  std::string pages_url_;
  std::string address_;
  std::string metrics_address_;
  absl::Notification stopping_;
  std::vector<std::jthread> background_tasks_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  RETURN_IF_ERROR(CheckAddress(options.listen));
  if (!options.metrics_listen.empty()) {
    RETURN_IF_ERROR(CheckAddress(options.metrics_listen));
  }
  RETURN_IF_ERROR(CheckPagesAddress(options));
  RETURN_IF_ERROR(CheckExposure(options));
  ASSIGN_OR_RETURN(auto credentials, LoadCredentials(options));
  ASSIGN_OR_RETURN(auto access, Access::Open(options.tokens));
  ASSIGN_OR_RETURN(auto coordinator, Coordinator::Open(options.coordinator));
  auto server = std::make_unique<ServerImpl>(std::move(coordinator), std::move(access));
  if (!options.metrics_listen.empty()) {
    RETURN_IF_ERROR(server->ServeMetrics(options.metrics_listen));
  }
  if (!options.http_listen.empty()) {
    RETURN_IF_ERROR(server->ServePages(options));
  }
  RETURN_IF_ERROR(server->ServeRpc(options.listen, std::move(credentials)));
  RETURN_IF_ERROR(server->Announce(options));
  if (!options.certificate.empty()) server->WatchCertificate(options.certificate);
  return server;
}

}  // namespace gpugate
