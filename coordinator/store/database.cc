#include "coordinator/store/database.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/overload.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gpugate {
namespace {

int Bind(sqlite3_stmt* statement, int position, const Database::Value& value) {
  return std::visit(
      absl::Overload{
          [&](int64_t number) { return sqlite3_bind_int64(statement, position, number); },
          [&](std::string_view text) {
            // A null pointer would bind NULL.
            return sqlite3_bind_text64(statement, position, text.empty() ? "" : text.data(),
                                       text.size(), SQLITE_STATIC, SQLITE_UTF8);
          },
          [&](const google::protobuf::MessageLite* message) {
            const std::string bytes = message->SerializeAsString();
            return sqlite3_bind_blob64(statement, position, bytes.data(), bytes.size(),
                                       SQLITE_TRANSIENT);
          },
      },
      value);
}

}  // namespace

int Database::Row::Int(int column) const { return sqlite3_column_int(statement_, column); }

absl::Time Database::Row::Time(int column) const {
  return absl::FromUnixSeconds(sqlite3_column_int64(statement_, column));
}

std::string Database::Row::Text(int column) const {
  const auto* text = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return text == nullptr ? "" : std::string(text, sqlite3_column_bytes(statement_, column));
}

size_t Database::Row::Size(int column) const { return sqlite3_column_bytes(statement_, column); }

absl::Status Database::Row::Parse(int column, google::protobuf::MessageLite& message) const {
  const void* bytes = sqlite3_column_blob(statement_, column);
  if (message.ParseFromArray(bytes, sqlite3_column_bytes(statement_, column))) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat("the database holds a damaged ", message.GetTypeName()));
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<Database> Database::Open(const std::filesystem::path& file) {
  Database database;
  database.file_ = file;
  sqlite3* connection = nullptr;
  // An absolute path is never taken for a URI.
  const int result =
      sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &connection,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  RETURN_IF_ERROR(database.Check(result));
  return database;
}

absl::Status Database::Query(std::string_view sql, Parameters parameters, OnRow on_row) {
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
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) RETURN_IF_ERROR(on_row(Row(statement)));
  return Check(result);
}

absl::StatusOr<int> Database::QueryInt(std::string_view sql, Parameters parameters) {
  int value = 0;
  RETURN_IF_ERROR(Query(sql, parameters, [&](const Row& row) {
    value = row.Int(0);
    return absl::OkStatus();
  }));
  return value;
}

absl::Status Database::Execute(std::string_view sql, Parameters parameters) {
  return QueryInt(sql, parameters).status();
}

absl::Status Database::ExecuteScript(const std::string& sql) {
  return Check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(ExecuteScript("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = ExecuteScript("COMMIT");
  // After some errors SQLite has already rolled back.
  if (!status.ok()) ExecuteScript("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Database::CopyTo(const std::filesystem::path& file,
                              absl::FunctionRef<void()> between_steps) {
  constexpr int kPagesPerStep = 1024;
  ASSIGN_OR_RETURN(Database copy, Open(file));
  RETURN_IF_ERROR(copy.ExecuteScript(
      "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  sqlite3_backup* backup =
      sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) return copy.Check(SQLITE_ERROR);
  int result = SQLITE_OK;
  while ((result = sqlite3_backup_step(backup, kPagesPerStep)) == SQLITE_OK) between_steps();
  sqlite3_backup_finish(backup);
  return copy.Check(result);
}

void Database::KeepLogOnClose(bool keep) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep ? 1 : 0, nullptr);
}

absl::Status Database::Damaged(std::string_view how) const {
  return absl::DataLossError(absl::StrCat(file_.string(), " is damaged (", how,
                                          "); bring a backup back with gpugate-coordinator "
                                          "--restore, or move the file away to start afresh"));
}

absl::Status Database::Check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
  const std::string_view cause = sqlite3_errmsg(connection_.get());
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) return Damaged(cause);
  const std::string message = absl::StrCat(file_.string(), ": ", cause);
  return result == SQLITE_FULL ? absl::ResourceExhaustedError(message)
                               : absl::InternalError(message);
}

}  // namespace gpugate
