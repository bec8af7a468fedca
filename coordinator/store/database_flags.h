#ifndef GPUGATE_COORDINATOR_STORE_DATABASE_FLAGS_H_
#define GPUGATE_COORDINATOR_STORE_DATABASE_FLAGS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "coordinator/store/postgres.h"

namespace gpugate {

class DatabaseFlags {
 public:
  void Declare(Flags& flags, bool required) {
    flags.Add("--database", address_.url, "A PostgreSQL database: postgresql://USER@HOST:PORT/NAME",
              {.required = required});
    flags.Add("--database-password-file", address_.password_file, "A file that holds its password");
  }

  // Nothing stands for SQLite.
  absl::StatusOr<std::optional<PostgresAddress>> Load() const {
    if (!address_.url.empty()) return address_;
    if (address_.password_file.empty()) return std::nullopt;
    return absl::InvalidArgumentError("--database-password-file goes with --database");
  }

 private:
  PostgresAddress address_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_DATABASE_FLAGS_H_
