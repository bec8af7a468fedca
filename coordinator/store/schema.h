// The tables: sqlite_schema.cc and postgres_schema.cc.

#ifndef GPUGATE_COORDINATOR_STORE_SCHEMA_H_
#define GPUGATE_COORDINATOR_STORE_SCHEMA_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/store/postgres.h"
#include "coordinator/store/sqlite.h"

namespace gpugate {

// Of both kinds of database, whose tables are the same.
inline constexpr int kSchemaVersion = 8;

struct SqliteOptions {
  // In a file of more than so many bytes, damage to a trial is found only when that is read.
  uint64_t most_checked = uint64_t{256} << 20U;
  // Is told of an upgrade before it begins.
  std::function<void(const std::string&)> say = [](const std::string&) {};
};

// Both create the tables, or bring those of an earlier release up to date in one transaction. A
// database that is damaged, newer or not gpugate's is refused untouched, and so is an empty file.
absl::StatusOr<std::unique_ptr<SqliteDatabase>> OpenWithSchema(const std::filesystem::path& file,
                                                               const SqliteOptions& options);
absl::Status PrepareSchema(PostgresDatabase& database);

// Zero if it has no tables of gpugate's.
absl::StatusOr<int> SchemaVersionOf(PostgresDatabase& database);
// Within the caller's transaction.
absl::Status CreateSchema(PostgresDatabase& database);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_SCHEMA_H_
