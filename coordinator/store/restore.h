// Moving a whole store, which no coordinator may be using.

#ifndef GPUGATE_COORDINATOR_STORE_RESTORE_H_
#define GPUGATE_COORDINATOR_STORE_RESTORE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/store/postgres.h"

namespace gpugate {

// Makes a copy of `backup` the database of a state folder, or with a `server`, of that. Nothing is
// changed unless all of it can be read. Returns where what was there went, if there was anything.
absl::StatusOr<std::string> RestoreDatabase(const std::filesystem::path& backup,
                                            const std::filesystem::path& state_dir,
                                            const std::optional<PostgresAddress>& server);

// Copies the folder's database, all or nothing, to a server that has no data of gpugate's. Returns
// how many rows each table has.
absl::StatusOr<std::map<std::string, int64_t>> MigrateDatabase(
    const std::filesystem::path& state_dir, const PostgresAddress& server);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_RESTORE_H_
