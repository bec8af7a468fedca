#ifndef GPUGATE_COORDINATOR_STANDBY_RELAY_H_
#define GPUGATE_COORDINATOR_STANDBY_RELAY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// Carries TCP connections to another address. It reads none of their bytes, so TLS and tokens are
// checked at the far end. Thread-safe.
class Relay {
 public:
  // `flag` gave the address, and is for errors.
  static absl::StatusOr<std::unique_ptr<Relay>> Start(const std::string& address,
                                                      const std::string& flag);
  virtual ~Relay() = default;

  // Closes the connections that it has. With no host or no port, it closes new ones too.
  virtual void SendTo(std::string host, std::string port) = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STANDBY_RELAY_H_
