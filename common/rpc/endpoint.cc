#include "common/rpc/endpoint.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/rpc/address.h"
#include "common/rpc/pem.h"

namespace gpugate {
namespace {

absl::StatusOr<std::string> ReadToken(const std::string& file) {
  constexpr size_t kLongestToken = 1024;
  ASSIGN_OR_RETURN(std::string token, ReadFile(file, kLongestToken + 1));
  const bool too_long = token.size() > kLongestToken;
  token = std::string(absl::StripAsciiWhitespace(WithoutByteOrderMark(token)));
  if (token.empty() || too_long || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(file + " does not hold one token and nothing else");
  }
  return token;
}

}  // namespace

void AddEndpointFlags(Flags& flags, Endpoint& endpoint) {
  flags.Add("--coordinator", endpoint.address,
            "HOST:PORT of the coordinator, or of several with commas",
            {.environment = "GPUGATE_COORDINATOR"});
  flags.Add("--ca", endpoint.ca_file, "Use TLS, and trust the certificates in this file",
            {.environment = "GPUGATE_CA"});
  flags.Add("--token-file", endpoint.token_file, "A file that holds the caller's token",
            {.environment = "GPUGATE_TOKEN_FILE"});
  flags.Add("--tls-server-name", endpoint.server_name,
            "The name in the coordinator's certificate, if it is not the address",
            {.environment = "GPUGATE_TLS_SERVER_NAME"});
  flags.Add("--tls-cert", endpoint.certificate_file, "The caller's certificate, for mutual TLS",
            {.environment = "GPUGATE_TLS_CERT"});
  flags.Add("--tls-key", endpoint.key_file, "Its private key", {.environment = "GPUGATE_TLS_KEY"});
}

absl::StatusOr<Secrets> LoadSecrets(const Endpoint& endpoint) {
  const std::vector<std::string> addresses = SplitAddresses(endpoint.address);
  for (const std::string& address : addresses) RETURN_IF_ERROR(CheckAddress(address));
  const bool mutual = !endpoint.certificate_file.empty();
  if (mutual == endpoint.key_file.empty() || (mutual && endpoint.ca_file.empty())) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together, and with --ca");
  }
  Secrets secrets;
  if (!endpoint.ca_file.empty()) {
    ASSIGN_OR_RETURN(secrets.ca, ReadPem(endpoint.ca_file, "CERTIFICATE"));
  }
  if (mutual) {
    ASSIGN_OR_RETURN(secrets.certificate, ReadPem(endpoint.certificate_file, "CERTIFICATE"));
    ASSIGN_OR_RETURN(secrets.key, ReadPem(endpoint.key_file, "PRIVATE KEY"));
  }
  if (endpoint.token_file.empty()) return secrets;
  if (secrets.ca.empty() && !std::ranges::all_of(addresses, IsLocal)) {
    return absl::InvalidArgumentError("the token would go to " + endpoint.address +
                                      " unencrypted; pass --ca, or set GPUGATE_CA");
  }
  ASSIGN_OR_RETURN(secrets.token, ReadToken(endpoint.token_file));
  return secrets;
}

}  // namespace gpugate
