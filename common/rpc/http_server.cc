#include "common/rpc/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>

#include <array>
#include <thread>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/files.h"
#include "common/rpc/address.h"

namespace gpugate {
namespace {

constexpr size_t kLargestBody = size_t{1} << 20U;

void Answer(const HttpServer::Handler& handler, const httplib::Request& from,
            httplib::Response& to) {
  HttpServer::Request request = {.method = from.method == "POST" ? "POST" : "GET",
                                 .path = from.path,
                                 .fields = {from.params.begin(), from.params.end()},
                                 .body = from.body};
  for (const auto& [name, value] : from.headers)
    request.headers[absl::AsciiStrToLower(name)] = value;
  HttpServer::Response response = handler(request);
  to.status = response.status;
  for (const auto& [name, value] : response.headers) to.set_header(name, value);
  to.set_content(std::move(response.body), response.content_type);
}

class HttplibServer final : public HttpServer {
 public:
  explicit HttplibServer(Options options) : options_(std::move(options)) {}
  HttplibServer(const HttplibServer&) = delete;
  HttplibServer& operator=(const HttplibServer&) = delete;
  ~HttplibServer() override {
    if (server_ != nullptr) server_->stop();
  }

  absl::Status Listen(const Handler& handler) {
    if (options_.certificate.empty()) {
      server_ = std::make_unique<httplib::Server>();
    } else {
      ASSIGN_OR_RETURN(pems_, ReadPems());
      auto tls = std::make_unique<httplib::SSLServer>(
          options_.certificate.c_str(), options_.key.c_str(),
          options_.client_ca.empty() ? nullptr : options_.client_ca.c_str());
      if (!tls->is_valid()) return CannotUseCertificate();
      tls_ = tls.get();
      server_ = std::move(tls);
    }
    const auto answer = std::bind_front(Answer, handler);
    server_->Get(".*", answer).Post(".*", answer);
    // A connection holds a thread, so none may last.
    server_->new_task_queue = [threads = options_.threads] {
      return new httplib::ThreadPool(threads);
    };
    server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1);
    server_->set_payload_max_length(kLargestBody);
    // The default, SO_REUSEPORT, would let two programs answer each other's requests.
    server_->set_socket_options(
        [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });

    const std::string& address = options_.address;
    const std::string host(absl::StripSuffix(absl::StripPrefix(HostOf(address), "["), "]"));
    if (!absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port_) || !Bind(host)) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot listen on ", options_.flag, " ", address,
                       "; choose a free port on an address of this machine"));
    }
    thread_ = std::jthread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();  // The server ignores stop() until it is ready.
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  absl::Status Reload() override {
    if (tls_ == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Pems pems, ReadPems());
    if (pems == pems_) return absl::OkStatus();
    const auto& [certificate, key, client_ca] = pems;
    // One of the two may have been replaced before the other, and a failed update would leave the
    // server with neither.
    if (!httplib::SSLServer(options_.certificate.c_str(), options_.key.c_str()).is_valid() ||
        !tls_->update_certs_pem(certificate.c_str(), key.c_str(),
                                client_ca.empty() ? nullptr : client_ca.c_str())) {
      return CannotUseCertificate();
    }
    pems_ = pems;
    return absl::OkStatus();
  }

 private:
  using Pems = std::array<std::string, 3>;

  bool Bind(const std::string& host) {
    if (port_ != 0) return server_->bind_to_port(host, port_);
    port_ = server_->bind_to_any_port(host);
    return port_ > 0;
  }

  absl::StatusOr<Pems> ReadPems() const {
    Pems pems = {options_.certificate, options_.key, options_.client_ca};
    for (std::string& file : pems) {
      if (file.empty()) continue;
      ASSIGN_OR_RETURN(file, ReadFile(file));
    }
    return pems;
  }

  absl::Status CannotUseCertificate() const {
    return absl::InvalidArgumentError(absl::StrCat("cannot use ", options_.certificate, " with ",
                                                   options_.key, " for ", options_.flag));
  }

  const Options options_;
  Pems pems_;
  int port_ = 0;
  std::unique_ptr<httplib::Server> server_;
  httplib::SSLServer* tls_ = nullptr;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Options& options,
                                                              const Handler& handler) {
  RETURN_IF_ERROR(CheckAddress(options.address));
  auto server = std::make_unique<HttplibServer>(options);
  RETURN_IF_ERROR(server->Listen(handler));
  return server;
}

}  // namespace gpugate
