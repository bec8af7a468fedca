// Length-prefixed protobuf messages on the socket between an agent and a runner.

#ifndef GPUGATE_COMMON_BASE_MESSAGE_SOCKET_H_
#define GPUGATE_COMMON_BASE_MESSAGE_SOCKET_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/unique_fd.h"
#include "google/protobuf/message_lite.h"

namespace gpugate {

// Where a runner finds the socket. Not standard output, because libraries print there.
inline constexpr int kRunnerSocket = 3;

// Unavailable if the other end has closed.
absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message);

// Unavailable if the other end has closed; DeadlineExceeded if the message is late by SteadyNow.
absl::Status ReceiveMessage(int socket, absl::Time deadline,
                            google::protobuf::MessageLite& message);

// Both take the path of a Unix socket. Only its owner and its group can connect to one that
// listens.
absl::StatusOr<UniqueFd> ConnectTo(const std::string& path);
absl::StatusOr<UniqueFd> ListenOn(const std::string& path);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_MESSAGE_SOCKET_H_
