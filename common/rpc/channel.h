// The gRPC settings that clients and the server share. Only the files at the edge include this.

#ifndef GPUGATE_COMMON_RPC_CHANNEL_H_
#define GPUGATE_COMMON_RPC_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/rpc/endpoint.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace gpugate {

inline constexpr int kLargestRpcMessage = 64 * 1024 * 1024;
inline constexpr const char* kTokenHeader = "authorization";
inline constexpr std::string_view kTokenPrefix = "Bearer ";

// Of several addresses, it waits for the first that answers. If none does, calls fail as usual.
std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint, const Secrets& secrets);

inline void PresentToken(const Secrets& secrets, grpc::ClientContext& context) {
  if (secrets.token.empty()) return;
  context.AddMetadata(kTokenHeader, std::string(kTokenPrefix) + secrets.token);
}

// The two libraries number their codes alike.
inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_CHANNEL_H_
