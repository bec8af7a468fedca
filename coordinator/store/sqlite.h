#ifndef GPUGATE_COORDINATOR_STORE_SQLITE_H_
#define GPUGATE_COORDINATOR_STORE_SQLITE_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "coordinator/store/database.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpugate {

// One process may have many connections to a file, and keeps every other process out of it.
class SqliteDatabase final : public Database {
 public:
  static absl::StatusOr<std::unique_ptr<SqliteDatabase>> Open(const std::filesystem::path& file);

  absl::Status Query(std::string_view sql, Parameters parameters, OnRow on_row) override;
  absl::Status ExecuteScript(const std::string& sql) override;
  absl::StatusOr<int64_t> SizeInBytes() override;
  absl::StatusOr<int64_t> LastId(const std::string& table) override;
  absl::Status SetLastId(const std::string& table, int64_t id) override;

  // Copies one state of the database to a new file. Other connections go on meanwhile.
  absl::Status CopyTo(const std::filesystem::path& file);

  // While it is set, closing leaves the write-ahead log as it is, and so changes no file.
  void KeepLogOnClose(bool keep);

  // The error for a damaged file, with the way out.
  absl::Status Damaged(std::string_view how) const;

  const std::filesystem::path& file() const { return file_; }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  SqliteDatabase() = default;
  const char* BeginStatement(Access access) const override {
    return access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN";
  }
  absl::Status Check(int result) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Closer> connection_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_SQLITE_H_
