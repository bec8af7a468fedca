#ifndef GPUGATE_COORDINATOR_STORE_TABLE_COPY_H_
#define GPUGATE_COORDINATOR_STORE_TABLE_COPY_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/store/sqlite.h"

namespace gpugate {

// Copies every table into an empty one of another database, and reads each back to check it. Both
// have the current schema, and the caller has a transaction open on each. `model` is whichever of
// the two is SQLite. Returns how many rows each table has.
absl::StatusOr<std::map<std::string, int64_t>> CopyTables(Database& from, Database& to,
                                                          SqliteDatabase& model);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_TABLE_COPY_H_
