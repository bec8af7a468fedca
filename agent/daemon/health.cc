#include "agent/daemon/health.h"

#include <httplib.h>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/rpc/address.h"

namespace gpugate {

absl::StatusOr<std::unique_ptr<HealthServer>> HealthServer::Start(
    const std::string& address, const std::function<bool()>& ready) {
  RETURN_IF_ERROR(CheckAddress(address));
  auto server = std::make_unique<httplib::Server>();
  server->Get("/live", [](const auto&, httplib::Response& response) { response.status = 200; });
  server->Get("/ready", [ready](const auto&, httplib::Response& response) {
    response.status = ready() ? 200 : 503;
  });
  // Two threads replace the default of one for each core. With so few, no connection may hold a
  // thread for long.
  server->new_task_queue = [] { return new httplib::ThreadPool(2); };
  server->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1);
  server->set_payload_max_length(1024);
  // The default, SO_REUSEPORT, would let two agents answer each other's probes.
  server->set_socket_options(
      [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });

  const std::string host(absl::StripSuffix(absl::StripPrefix(HostOf(address), "["), "]"));
  int port = 0;
  if (!absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port) ||
      !server->bind_to_port(host, port)) {
    return absl::FailedPreconditionError("cannot listen on --health-listen " + address +
                                         "; choose a free port on an address of this machine");
  }
  return absl::WrapUnique(new HealthServer(std::move(server)));
}

HealthServer::HealthServer(std::unique_ptr<httplib::Server> server)
    : server_(std::move(server)), thread_([this] { server_->listen_after_bind(); }) {
  server_->wait_until_ready();  // The server ignores stop() until it is ready.
}

HealthServer::~HealthServer() { server_->stop(); }

}  // namespace gpugate
