#include "common/base/message_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/steady_time.h"

namespace gpugate {
namespace {

constexpr uint32_t kLargestMessage = 16U << 20U;

absl::Status Closed() { return absl::UnavailableError("the socket is closed"); }

absl::Status SendAll(int socket, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) return Closed();
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status ReceiveAll(int socket, absl::Time deadline, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const absl::Duration wait =
        std::clamp(deadline - SteadyNow(), absl::ZeroDuration(), absl::Minutes(1));
    pollfd readable = {.fd = socket, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(absl::ToInt64Milliseconds(wait))) <= 0) {
      if (SteadyNow() >= deadline) return absl::DeadlineExceededError("no answer in time");
      continue;
    }
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, bytes.data(), bytes.size(), 0));
    if (count <= 0) return Closed();
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

// `use` is connect or bind.
absl::StatusOr<UniqueFd> OpenAt(const std::string& path, decltype(&connect) use,
                                std::string_view verb) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path))
    return absl::InvalidArgumentError(path + " is too long for a socket's path");
  path.copy(address.sun_path, path.size());
  UniqueFd opened(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (use(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0)
    return opened;
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot ", verb, " ", path));
}

}  // namespace

absl::StatusOr<UniqueFd> ConnectTo(const std::string& path) {
  return OpenAt(path, connect, "connect to");
}

absl::StatusOr<UniqueFd> ListenOn(const std::string& path) {
  // One that an earlier process left behind.
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  ASSIGN_OR_RETURN(UniqueFd listener, OpenAt(path, bind, "listen on"));
  if (chmod(path.c_str(), 0660) == 0 && listen(listener.get(), SOMAXCONN) == 0) return listener;
  return absl::ErrnoToStatus(errno, "cannot listen on " + path);
}

absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message) {
  const std::string body = message.SerializeAsString();
  const auto size = static_cast<uint32_t>(body.size());
  RETURN_IF_ERROR(SendAll(socket, std::as_bytes(std::span(&size, 1))));
  return SendAll(socket, std::as_bytes(std::span(body)));
}

absl::Status ReceiveMessage(int socket, absl::Time deadline,
                            google::protobuf::MessageLite& message) {
  uint32_t size = 0;
  RETURN_IF_ERROR(ReceiveAll(socket, deadline, std::as_writable_bytes(std::span(&size, 1))));
  if (size > kLargestMessage) return absl::DataLossError("the message is impossibly long");
  std::string body(size, '\0');
  RETURN_IF_ERROR(ReceiveAll(socket, deadline, std::as_writable_bytes(std::span(body))));
  if (!message.ParseFromString(body)) return absl::DataLossError("the message is garbled");
  return absl::OkStatus();
}

}  // namespace gpugate
