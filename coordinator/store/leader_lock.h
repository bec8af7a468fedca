// Among the coordinators of one PostgreSQL database, the one that holds an advisory lock leads.

#ifndef GPUGATE_COORDINATOR_STORE_LEADER_LOCK_H_
#define GPUGATE_COORDINATOR_STORE_LEADER_LOCK_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "coordinator/store/postgres.h"

namespace gpugate {

// How the sessions of a coordinator are named.
inline constexpr std::string_view kCoordinatorSession = "gpugate";

// Returns a connection that holds the lock for as long as it lives, or AlreadyExists. Whoever
// writes only through it can write nothing once the lock is lost.
absl::StatusOr<std::unique_ptr<PostgresDatabase>> TakeLeaderLock(const PostgresAddress& address,
                                                                 const std::string& program);

struct LockHolder {
  int session = 0;
  std::string notice;  // What it has announced, if anything.
  // For how long the server has been waiting for it. Zero unless it is a coordinator.
  absl::Duration silence;
};
absl::StatusOr<std::optional<LockHolder>> FindLockHolder(Database& database);

// Tells the other coordinators something short, which lasts as long as the session.
absl::Status Announce(Database& holder, std::string_view notice);

// Ends its session, which rolls back whatever it had begun.
absl::Status Depose(Database& database, const LockHolder& holder);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_LEADER_LOCK_H_
