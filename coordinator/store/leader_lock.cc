#include "coordinator/store/leader_lock.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace gpugate {
namespace {

constexpr int64_t kLeaderLock = 0x47505547;  // "GPUG"

}  // namespace

absl::StatusOr<std::unique_ptr<PostgresDatabase>> TakeLeaderLock(const PostgresAddress& address,
                                                                 const std::string& program) {
  ASSIGN_OR_RETURN(std::unique_ptr<PostgresDatabase> database,
                   PostgresDatabase::Connect(address, program));
  // The server takes a moment to notice that the last holder has gone.
  for (int attempt = 0; attempt < 10; ++attempt) {
    ASSIGN_OR_RETURN(const int is_taken,
                     database->QueryInt("SELECT pg_try_advisory_lock(?)", {kLeaderLock}));
    if (is_taken != 0) return database;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return absl::AlreadyExistsError("a coordinator is using " + database->name());
}

absl::StatusOr<std::optional<LockHolder>> FindLockHolder(Database& database) {
  std::optional<LockHolder> holder;
  RETURN_IF_ERROR(database.Query(
      "SELECT pid, application_name, CASE WHEN wait_event_type = 'Client' "
      "  THEN (1000 * extract(epoch FROM clock_timestamp() - state_change))::bigint END "
      "FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted "
      "AND classid = 0 AND objid::bigint = ? AND datname = current_database()",
      {kLeaderLock}, [&](const Database::Row& row) {
        holder = {.session = row.Int(0)};
        std::string_view name = row.Bytes(1);
        if (absl::ConsumePrefix(&name, kCoordinatorSession) &&
            (name.empty() || absl::ConsumePrefix(&name, " "))) {
          holder->notice = name;
          holder->silence = absl::Milliseconds(row.Int64(2));
        }
        return absl::OkStatus();
      }));
  return holder;
}

absl::Status Announce(Database& holder, std::string_view notice) {
  constexpr size_t kLongestName = 63;
  const std::string name = absl::StrCat(kCoordinatorSession, " ", notice);
  if (name.size() > kLongestName)
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", notice,
        "\" is too long to tell other coordinators; give --advertise a short name or an address"));
  return holder.Execute("SELECT set_config('application_name', ?, false)", {name});
}

absl::Status Depose(Database& database, const LockHolder& holder) {
  return database.Execute("SELECT pg_terminate_backend(?::integer)", {holder.session});
}

}  // namespace gpugate
