#ifndef GPUGATE_COORDINATOR_STORE_DATABASE_H_
#define GPUGATE_COORDINATOR_STORE_DATABASE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "google/protobuf/message_lite.h"

namespace gpugate {

// One connection to SQLite or to PostgreSQL. Statements keep to the SQL that both understand, and
// values reach them only as the parameters ? or ?N. Unavailable means that the connection is lost.
// Not thread-safe.
class Database {
 public:
  struct Null {};
  struct Blob {
    std::string_view bytes;
  };
  // A message is stored as a blob.
  using Value =
      std::variant<Null, int64_t, std::string_view, Blob, const google::protobuf::MessageLite*>;
  using Parameters = absl::Span<const Value>;

  // Valid during the callback that is given it. Null reads as zero, or as empty.
  class Row {
   public:
    explicit Row(Parameters values) : values_(values) {}

    Parameters values() const { return values_; }
    bool IsNull(int column) const { return std::holds_alternative<Null>(values_[column]); }
    int64_t Int64(int column) const;
    int Int(int column) const { return static_cast<int>(Int64(column)); }
    absl::Time Time(int column) const { return absl::FromUnixSeconds(Int64(column)); }
    std::string_view Bytes(int column) const;
    std::string Text(int column) const { return std::string(Bytes(column)); }
    absl::Status Parse(int column, google::protobuf::MessageLite& message) const;

   private:
    Parameters values_;
  };
  using OnRow = absl::FunctionRef<absl::Status(const Row&)>;

  enum class Access { kRead, kWrite };

  virtual ~Database() = default;

  // Statements are prepared once and kept. `on_row` must not use this connection.
  virtual absl::Status Query(std::string_view sql, Parameters parameters, OnRow on_row) = 0;
  // Any number of statements.
  virtual absl::Status ExecuteScript(const std::string& sql) = 0;

  // The first column of the last row, or zero if there is none.
  absl::StatusOr<int64_t> QueryInt64(std::string_view sql, Parameters parameters = {});
  absl::StatusOr<int> QueryInt(std::string_view sql, Parameters parameters = {});
  absl::Status Execute(std::string_view sql, Parameters parameters);

  // `body` sees one state of the database. Commits if it succeeds, and otherwise leaves no trace.
  absl::Status Transact(Access access, absl::FunctionRef<absl::Status()> body);

  virtual absl::StatusOr<int64_t> SizeInBytes() = 0;
  // The highest id that a table has ever given out, whether or not its row is still there.
  virtual absl::StatusOr<int64_t> LastId(const std::string& table) = 0;
  virtual absl::Status SetLastId(const std::string& table, int64_t id) = 0;

 private:
  virtual const char* BeginStatement(Access access) const = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_DATABASE_H_
