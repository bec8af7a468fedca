#ifndef GPUGATE_COORDINATOR_STORE_DATABASE_H_
#define GPUGATE_COORDINATOR_STORE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpugate {

// One SQLite connection. Values reach it only as parameters. Not thread-safe.
class Database {
 public:
  // A message is stored as a blob.
  using Value = std::variant<int64_t, std::string_view, const google::protobuf::MessageLite*>;
  using Parameters = std::initializer_list<Value>;

  // Valid during the callback that is given it.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    int Int(int column) const;
    absl::Time Time(int column) const;  // From Unix seconds.
    std::string Text(int column) const;
    size_t Size(int column) const;
    absl::Status Parse(int column, google::protobuf::MessageLite& message) const;

   private:
    sqlite3_stmt* statement_;
  };
  using OnRow = absl::FunctionRef<absl::Status(const Row&)>;

  static absl::StatusOr<Database> Open(const std::filesystem::path& file);

  // Statements are prepared once and kept, so `on_row` must not run the same one.
  absl::Status Query(std::string_view sql, Parameters parameters, OnRow on_row);

  // The first column of the last row, or zero if there is none.
  absl::StatusOr<int> QueryInt(std::string_view sql, Parameters parameters = {});

  absl::Status Execute(std::string_view sql, Parameters parameters);

  // Any number of statements.
  absl::Status ExecuteScript(const std::string& sql);

  // Commits if `body` succeeds, and otherwise leaves no trace.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);

  // Copies the database to a new file, a few pages at a time. What this connection changes in
  // `between_steps` goes into the copy too.
  absl::Status CopyTo(const std::filesystem::path& file, absl::FunctionRef<void()> between_steps);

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

  Database() = default;
  absl::Status Check(int result) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Closer> connection_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_DATABASE_H_
