#ifndef GPUGATE_COORDINATOR_STANDBY_STANDBY_H_
#define GPUGATE_COORDINATOR_STANDBY_STANDBY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "coordinator/store/postgres.h"

namespace gpugate {

struct StandbyOptions {
  PostgresAddress database;
  absl::Duration leader_timeout;
  // As for a leader. Any may be empty.
  std::string listen;
  std::string http_listen;
  std::string metrics_listen;
};

// Passes callers on to the leader, so that any coordinator's address will do, and deposes one that
// has fallen silent. Returns once the leader's lock is free, or a stop signal has come.
absl::Status StandBy(const StandbyOptions& options);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STANDBY_STANDBY_H_
