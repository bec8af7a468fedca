#ifndef GPUGATE_COMMON_RPC_ENDPOINT_H_
#define GPUGATE_COMMON_RPC_ENDPOINT_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "common/base/program.h"

namespace gpugate {

// How to reach a coordinator, and how to prove who is calling. Secrets are only ever named by their
// files, which keeps them out of process lists.
struct Endpoint {
  std::string address = std::string(kDefaultCoordinator);
  std::string ca_file;      // Turns TLS on.
  std::string server_name;  // In the coordinator's certificate, if that is not the address.
  std::string token_file;
  std::string certificate_file;  // These two are for mutual TLS.
  std::string key_file;
};

void AddEndpointFlags(Flags& flags, Endpoint& endpoint);

// What an Endpoint's files hold.
struct Secrets {
  std::string ca;
  std::string token;
  std::string certificate;
  std::string key;
};

// Also checks the address, and refuses to send a token to another machine in the clear.
absl::StatusOr<Secrets> LoadSecrets(const Endpoint& endpoint);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_ENDPOINT_H_
