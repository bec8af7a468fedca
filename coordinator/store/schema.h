#ifndef GPUGATE_COORDINATOR_STORE_SCHEMA_H_
#define GPUGATE_COORDINATOR_STORE_SCHEMA_H_

#include "absl/status/status.h"
#include "coordinator/store/database.h"

namespace gpugate {

// Creates the tables, or brings those of an earlier release up to date. A database that is damaged,
// newer or not gpugate's, is refused untouched.
absl::Status PrepareSchema(Database& database, uint64_t most_checked);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_SCHEMA_H_
