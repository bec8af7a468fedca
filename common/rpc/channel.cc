#include "common/rpc/channel.h"

#include <vector>

#include "absl/time/clock.h"
#include "common/base/steady_time.h"
#include "common/rpc/address.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gpugate {
namespace {

std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address, const Endpoint& endpoint,
                                         const Secrets& secrets, bool has_alternatives) {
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
  if (has_alternatives) {
    // A call to a coordinator that has frozen then fails, and the next goes to another.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 12'000);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 8'000);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    arguments.SetInt("grpc.http2.ping_timeout_ms", 8'000);
  }
  const auto credentials = secrets.ca.empty()
                               ? grpc::InsecureChannelCredentials()
                               : grpc::SslCredentials({.pem_root_certs = secrets.ca,
                                                       .pem_private_key = secrets.key,
                                                       .pem_cert_chain = secrets.certificate});
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

}  // namespace

std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint, const Secrets& secrets) {
  const std::vector<std::string> addresses = SplitAddresses(endpoint.address);
  if (addresses.size() == 1)
    return ChannelTo(addresses.front(), endpoint, secrets, /*has_alternatives=*/false);
  // Each is dialled once those before it have failed, or have had a head start.
  constexpr absl::Duration kHeadStart = absl::Milliseconds(500);
  std::vector<std::shared_ptr<grpc::Channel>> dialled;
  for (absl::Time last_dialled = absl::InfinitePast();; absl::SleepFor(absl::Milliseconds(2))) {
    bool have_all_failed = true;
    for (const std::shared_ptr<grpc::Channel>& channel : dialled) {
      const grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
      if (state == GRPC_CHANNEL_READY) return channel;
      have_all_failed &= state == GRPC_CHANNEL_TRANSIENT_FAILURE;
    }
    const absl::Duration waited = SteadyNow() - last_dialled;
    if (dialled.size() == addresses.size()) {
      if (have_all_failed || waited > 10 * kHeadStart) return dialled.back();
    } else if (have_all_failed || waited > kHeadStart) {
      dialled.push_back(
          ChannelTo(addresses[dialled.size()], endpoint, secrets, /*has_alternatives=*/true));
      last_dialled = SteadyNow();
    }
  }
}

}  // namespace gpugate
