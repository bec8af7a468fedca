#ifndef GPUGATE_COORDINATOR_ACCESS_CERTIFICATES_H_
#define GPUGATE_COORDINATOR_ACCESS_CERTIFICATES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gpugate {

// A certificate and its private key, in PEM format.
struct Identity {
  std::string certificate;
  std::string key;
};

// All keys are on the curve P-256, whose handshakes are cheap enough for a fleet to make at once.
absl::StatusOr<Identity> MakeAuthority(absl::Duration lifetime);

// For a server that is reached as `hosts`, names or addresses; with none, for a client.
absl::StatusOr<Identity> Certify(const Identity& authority, const std::vector<std::string>& hosts,
                                 absl::Duration lifetime);

// Whether the key in one file is that of the certificate in the other.
absl::Status CheckKeyPair(const std::string& certificate_file, const std::string& key_file);

// The earliest end of any certificate of the chain in this file.
absl::StatusOr<absl::Time> ReadExpiry(const std::string& certificate_file);

// 256 bits from the system's generator.
absl::StatusOr<std::string> MakeToken();

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ACCESS_CERTIFICATES_H_
