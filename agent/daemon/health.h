#ifndef GPUGATE_AGENT_DAEMON_HEALTH_H_
#define GPUGATE_AGENT_DAEMON_HEALTH_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "common/base/unique_fd.h"

namespace gpugate {

// Answers HTTP probes for as long as it lives: /live always, and /ready while `ready` holds.
class HealthServer {
 public:
  static absl::StatusOr<std::unique_ptr<HealthServer>> Start(const std::string& address,
                                                             std::function<bool()> ready);

 private:
  HealthServer(UniqueFd listener, std::function<bool()> ready);

  void Serve(const std::stop_token& stop) const;
  void Answer(int connection) const;

  const UniqueFd listener_;
  const std::function<bool()> ready_;
  std::jthread thread_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_HEALTH_H_
