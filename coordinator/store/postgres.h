#ifndef GPUGATE_COORDINATOR_STORE_POSTGRES_H_
#define GPUGATE_COORDINATOR_STORE_POSTGRES_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "coordinator/store/database.h"

struct pg_conn;
struct pg_result;

namespace gpugate {

// Where a PostgreSQL server is.
struct PostgresAddress {
  std::string url;  // With no password, which process lists would show.
  std::string password_file;
};

// gpugate's tables are in the schema "gpugate". No error has the password in it.
class PostgresDatabase final : public Database {
 public:
  // `program` is what the server knows the session by.
  static absl::StatusOr<std::unique_ptr<PostgresDatabase>> Connect(const PostgresAddress& address,
                                                                   const std::string& program);

  absl::Status Query(std::string_view sql, Parameters parameters, OnRow on_row) override;
  absl::Status ExecuteScript(const std::string& sql) override;
  absl::StatusOr<int64_t> SizeInBytes() override;
  absl::StatusOr<int64_t> LastId(const std::string& table) override;
  absl::Status SetLastId(const std::string& table, int64_t id) override;

  // "the database NAME on HOST:PORT".
  const std::string& name() const { return name_; }

 private:
  struct Closer {
    void operator()(pg_conn* connection) const;
    void operator()(pg_result* result) const;
  };
  using Result = std::unique_ptr<pg_result, Closer>;

  PostgresDatabase() = default;
  const char* BeginStatement(Access access) const override {
    return access == Access::kWrite ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
  }
  absl::Status Send(std::string_view sql, Parameters parameters);
  absl::Status Check(const Result& result) const;

  std::string name_;
  std::unique_ptr<pg_conn, Closer> connection_;
  absl::flat_hash_map<std::string, std::string> statements_;  // Their names on the server.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_POSTGRES_H_
