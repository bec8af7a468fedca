// The gRPC settings that clients and the server share. Only the files at the edge include this.

#ifndef GPUGATE_COMMON_RPC_CHANNEL_H_
#define GPUGATE_COMMON_RPC_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/rpc/endpoint.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gpugate {

inline constexpr int kLargestRpcMessage = 64 * 1024 * 1024;
inline constexpr const char* kTokenHeader = "authorization";
inline constexpr std::string_view kTokenPrefix = "Bearer ";

inline std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint,
                                                  const Secrets& secrets) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestRpcMessage);
  // A site's web proxy is not the way to its own coordinator.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // So that a new channel dials at once, instead of inheriting an old one's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Probing the bandwidth would add a ping to every heartbeat.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // The time to connect, and the longest pause between attempts.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 10'000);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 10'000);
  if (!endpoint.server_name.empty()) arguments.SetSslTargetNameOverride(endpoint.server_name);
  const auto credentials = secrets.ca.empty()
                               ? grpc::InsecureChannelCredentials()
                               : grpc::SslCredentials({.pem_root_certs = secrets.ca,
                                                       .pem_private_key = secrets.key,
                                                       .pem_cert_chain = secrets.certificate});
  return grpc::CreateCustomChannel(endpoint.address, credentials, arguments);
}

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
