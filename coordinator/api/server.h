#ifndef GPUGATE_COORDINATOR_API_SERVER_H_
#define GPUGATE_COORDINATOR_API_SERVER_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/api/coordinator.h"

namespace gpugate {

// A coordinator on its ports, for as long as the object lives.
class Server {
 public:
  struct Options {
    std::string listen;          // HOST:PORT or unix:PATH. Port 0 takes a free one.
    std::string metrics_listen;  // HOST:PORT, or empty for no /metrics.
    std::string http_listen;     // HOST:PORT, or empty for no pages.
    std::string http_url;        // By which browsers reach the pages, if not by that address.
    std::string advertise;       // The host by which other coordinators reach this one.
    Coordinator::Options coordinator;
    // Files, which are read again when they change.
    std::string certificate;
    std::string key;
    std::string client_ca;  // Turns mutual TLS on.
    std::string tokens;
    bool insecure = false;  // Lets other machines connect without both TLS and tokens.
  };

  // Every check of the options comes before the database is opened.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);

  virtual ~Server() = default;

  // With the ports that were really taken.
  virtual std::string address() const = 0;
  virtual std::string metrics_address() const = 0;
  virtual std::string pages_url() const = 0;  // Empty if there are none.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_API_SERVER_H_
