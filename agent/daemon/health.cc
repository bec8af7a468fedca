#include "agent/daemon/health.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/rpc/address.h"

namespace gpugate {
namespace {

bool Readable(int socket, int milliseconds) {
  pollfd entry = {.fd = socket, .events = POLLIN};
  return poll(&entry, 1, milliseconds) > 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<HealthServer>> HealthServer::Start(const std::string& address,
                                                                  std::function<bool()> ready) {
  RETURN_IF_ERROR(CheckAddress(address));
  const std::string host(absl::StripSuffix(absl::StripPrefix(HostOf(address), "["), "]"));
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string failure = absl::StrCat("cannot listen on --health-listen ", address);
  if (getaddrinfo(host.c_str(), &address[address.rfind(':') + 1], &wanted, &found) != 0) {
    return absl::InvalidArgumentError(failure + ": no such host");
  }
  const absl::Cleanup free_list = [found] { freeaddrinfo(found); };
  UniqueFd listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (!listener.valid() ||
      setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, failure);
  }
  return absl::WrapUnique(new HealthServer(std::move(listener), std::move(ready)));
}

HealthServer::HealthServer(UniqueFd listener, std::function<bool()> ready)
    : listener_(std::move(listener)),
      ready_(std::move(ready)),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

void HealthServer::Serve(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    if (!Readable(listener_.get(), 100)) continue;
    const UniqueFd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection.valid() && Readable(connection.get(), 500)) Answer(connection.get());
  }
}

void HealthServer::Answer(int connection) const {
  std::array<char, 4096> buffer = {};
  if (recv(connection, buffer.data(), buffer.size() - 1, 0) <= 0) return;
  const std::string_view request = buffer.data();
  std::string_view status = "404 Not Found";
  if (request.starts_with("GET /live ")) status = "200 OK";
  if (request.starts_with("GET /ready ")) status = ready_() ? "200 OK" : "503 Service Unavailable";
  const std::string response = absl::StrCat("HTTP/1.0 ", status, "\r\nContent-Length: 0\r\n\r\n");
  send(connection, response.data(), response.size(), MSG_NOSIGNAL);
}

}  // namespace gpugate
