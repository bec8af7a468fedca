#include "coordinator/store/sqlite.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/overload.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gpugate {
namespace {

int Bind(sqlite3_stmt* statement, int position, const Database::Value& value) {
  // A null pointer would bind NULL.
  const auto start_of = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  return std::visit(
      absl::Overload{
          [&](Database::Null) { return sqlite3_bind_null(statement, position); },
          [&](int64_t number) { return sqlite3_bind_int64(statement, position, number); },
          [&](std::string_view text) {
            return sqlite3_bind_text64(statement, position, start_of(text), text.size(),
                                       SQLITE_STATIC, SQLITE_UTF8);
          },
          [&](Database::Blob blob) {
            return sqlite3_bind_blob64(statement, position, start_of(blob.bytes), blob.bytes.size(),
                                       SQLITE_STATIC);
          },
          [&](const google::protobuf::MessageLite* message) {
            const std::string bytes = message->SerializeAsString();
            return sqlite3_bind_blob64(statement, position, bytes.data(), bytes.size(),
                                       SQLITE_TRANSIENT);
          },
      },
      value);
}

Database::Value ColumnOf(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return Database::Null();
  if (type == SQLITE_INTEGER) return static_cast<int64_t>(sqlite3_column_int64(statement, column));
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
  const std::string_view bytes(start, sqlite3_column_bytes(statement, column));
  if (type == SQLITE_BLOB) return Database::Blob{bytes};
  return bytes;
}

}  // namespace

void SqliteDatabase::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void SqliteDatabase::Closer::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

absl::StatusOr<std::unique_ptr<SqliteDatabase>> SqliteDatabase::Open(
    const std::filesystem::path& file) {
  // SQLite's count of its memory would make every reader wait for one lock.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  auto database = absl::WrapUnique(new SqliteDatabase);
  database->file_ = file;
  sqlite3* connection = nullptr;
  // An absolute path is never taken for a URI. With "unix-excl", write-ahead logging needs no
  // memory that is shared through a file, and so works in an NFS home folder.
  const int result = sqlite3_open_v2(
      std::filesystem::absolute(file).c_str(), &connection,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, "unix-excl");
  database->connection_.reset(connection);
  RETURN_IF_ERROR(database->Check(result));
  sqlite3_busy_timeout(connection, /*ms=*/2000);
  // Otherwise a statement whose LIMIT is a parameter is compiled again for every call.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
  return database;
}

absl::Status SqliteDatabase::Query(std::string_view sql, Parameters parameters, OnRow on_row) {
  if (!statements_.contains(sql)) {
    sqlite3_stmt* prepared = nullptr;
    RETURN_IF_ERROR(Check(sqlite3_prepare_v2(connection_.get(), sql.data(),
                                             static_cast<int>(sql.size()), &prepared, nullptr)));
    statements_[sql].reset(prepared);
  }
  sqlite3_stmt* statement = statements_.at(sql).get();
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int position = 0;
  for (const Value& value : parameters) RETURN_IF_ERROR(Check(Bind(statement, ++position, value)));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
    absl::InlinedVector<Value, 16> values;
    for (int column = 0; column < sqlite3_column_count(statement); ++column)
      values.push_back(ColumnOf(statement, column));
    RETURN_IF_ERROR(on_row(Row(values)));
  }
  return Check(result);
}

absl::Status SqliteDatabase::ExecuteScript(const std::string& sql) {
  return Check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

absl::StatusOr<int64_t> SqliteDatabase::SizeInBytes() {
  return QueryInt64("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
}

absl::StatusOr<int64_t> SqliteDatabase::LastId(const std::string& table) {
  return QueryInt64(absl::StrCat("SELECT max(id) FROM (SELECT max(id) AS id FROM ", table,
                                 " UNION SELECT seq FROM sqlite_sequence WHERE name = ?)"),
                    {table});
}

absl::Status SqliteDatabase::SetLastId(const std::string& table, int64_t id) {
  RETURN_IF_ERROR(Execute("DELETE FROM sqlite_sequence WHERE name = ?", {table}));
  return Execute("INSERT INTO sqlite_sequence VALUES (?, ?)", {table, id});
}

absl::Status SqliteDatabase::CopyTo(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::unique_ptr<SqliteDatabase> copy, Open(file));
  RETURN_IF_ERROR(copy->ExecuteScript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  sqlite3_backup* backup =
      sqlite3_backup_init(copy->connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) return copy->Check(SQLITE_ERROR);
  const int result = sqlite3_backup_step(backup, /*nPage=*/-1);
  sqlite3_backup_finish(backup);
  return copy->Check(result);
}

void SqliteDatabase::KeepLogOnClose(bool keep) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep ? 1 : 0, nullptr);
}

absl::Status SqliteDatabase::Damaged(std::string_view how) const {
  return absl::DataLossError(absl::StrCat(file_.string(), " is damaged (", how,
                                          "); bring a backup back with gpugate-coordinator "
                                          "--restore, or move the file away to start afresh"));
}

absl::Status SqliteDatabase::Check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
  const std::string_view cause = sqlite3_errmsg(connection_.get());
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) return Damaged(cause);
  const std::string message = absl::StrCat(file_.string(), ": ", cause);
  return result == SQLITE_FULL ? absl::ResourceExhaustedError(message)
                               : absl::InternalError(message);
}

}  // namespace gpugate
