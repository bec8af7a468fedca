#ifndef GPUGATE_AGENT_DAEMON_HEALTH_H_
#define GPUGATE_AGENT_DAEMON_HEALTH_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace gpugate {

// Answers HTTP probes for as long as it lives: /live always, and /ready while `ready` holds.
class HealthServer {
 public:
  static absl::StatusOr<std::unique_ptr<HealthServer>> Start(const std::string& address,
                                                             const std::function<bool()>& ready);
  ~HealthServer();

 private:
  explicit HealthServer(std::unique_ptr<httplib::Server> server);

  const std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_HEALTH_H_
