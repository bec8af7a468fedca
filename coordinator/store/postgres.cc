#include "coordinator/store/postgres.h"

#include <libpq-fe.h>

#include <array>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

constexpr int kOldestServer = 140000;
// The server's own numbers for its types, which never change.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
constexpr Oid kName = 19;

// libpq quotes a URL that it cannot read, so its own account of one is never passed on.
absl::Status CheckUrl(const std::string& url) {
  const size_t scheme = url.find("://");
  const size_t user_end = url.rfind('@');
  if (absl::StrContains(absl::AsciiStrToLower(url), "password=") ||
      (user_end != std::string::npos &&
       url.find(':', scheme == std::string::npos ? 0 : scheme + 1) < user_end)) {
    return absl::InvalidArgumentError(
        "--database has a password in it, which other users could see; give it with "
        "--database-password-file");
  }
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  PQconninfoFree(parsed);
  if (parsed != nullptr && (url.starts_with("postgresql://") || url.starts_with("postgres://")))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--database is not a URL such as postgresql://USER@HOST:5432/DATABASE");
}

absl::StatusOr<std::string> ReadPassword(const std::string& file) {
  if (file.empty()) return "";
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, /*limit=*/4096));
  const std::string_view password = absl::StripAsciiWhitespace(WithoutByteOrderMark(text));
  if (password.empty() ||
      password.find_first_of(std::string_view("\n\0", 2)) != std::string_view::npos)
    return absl::InvalidArgumentError(file +
                                      " does not hold one password, in UTF-8, and nothing else");
  return std::string(password);
}

std::string OnOneLine(std::string_view message) {
  return absl::StrJoin(absl::StrSplit(message, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " ");
}

// From ? and ?N to $N. No statement has a question mark in a string.
std::string WithNumberedParameters(std::string_view sql) {
  std::string numbered;
  int count = 0;
  for (size_t i = 0; i < sql.size(); ++i) {
    numbered += sql[i] == '?' ? '$' : sql[i];
    if (sql[i] == '?' && (i + 1 == sql.size() || !absl::ascii_isdigit(sql[i + 1])))
      absl::StrAppend(&numbered, ++count);
  }
  return numbered;
}

// Results come in binary, where a boolean or a whole number has its most significant byte first.
Database::Value CellOf(const PGresult* result, int column) {
  if (PQgetisnull(result, 0, column) != 0) return Database::Null();
  const std::string_view bytes(PQgetvalue(result, 0, column), PQgetlength(result, 0, column));
  const Oid type = PQftype(result, column);
  if (type == kBytea) return Database::Blob{bytes};
  if (type == kText || type == kName) return bytes;
  uint64_t number =
      !bytes.empty() && static_cast<unsigned char>(bytes.front()) >= 0x80 ? ~uint64_t{0} : 0;
  for (const unsigned char byte : bytes) number = (number << 8U) | byte;
  return static_cast<int64_t>(number);
}

}  // namespace

void PostgresDatabase::Closer::operator()(pg_conn* connection) const { PQfinish(connection); }

void PostgresDatabase::Closer::operator()(pg_result* result) const { PQclear(result); }

absl::StatusOr<std::unique_ptr<PostgresDatabase>> PostgresDatabase::Connect(
    const PostgresAddress& address, const std::string& program) {
  RETURN_IF_ERROR(CheckUrl(address.url));
  ASSIGN_OR_RETURN(const std::string password, ReadPassword(address.password_file));
  // The URL may override those before it, and not those after it.
  const std::array<const char*, 9> keys = {
      "connect_timeout",      "tcp_user_timeout", "keepalives_idle",
      "target_session_attrs", "dbname",           "password",
      "application_name",     "client_encoding",  nullptr};
  const std::array<const char*, 9> values = {
      "5",    "30000", "10", "read-write", address.url.c_str(), password.c_str(), program.c_str(),
      "UTF8", nullptr};
  auto database = absl::WrapUnique(new PostgresDatabase);
  database->connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  PGconn* const connection = database->connection_.get();
  if (PQstatus(connection) != CONNECTION_OK)
    return absl::UnavailableError("cannot reach the database: " +
                                  OnOneLine(PQerrorMessage(connection)));
  database->name_ = absl::StrCat("the database ", PQdb(connection), " on ", PQhost(connection), ":",
                                 PQport(connection));
  if (PQserverVersion(connection) < kOldestServer) {
    return absl::FailedPreconditionError(
        absl::StrCat(database->name_, " is PostgreSQL ", PQserverVersion(connection) / 10000,
                     ", and gpugate needs ", kOldestServer / 10000, " or later"));
  }
  PQsetNoticeProcessor(connection, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  // Every query has an index. A plan that was made while its table was small must use it too.
  RETURN_IF_ERROR(
      database->ExecuteScript("SET search_path = gpugate; SET enable_seqscan = off; SET jit = off; "
                              "SET statement_timeout = 0; "
                              "SELECT set_config('synchronous_commit', 'on', false) WHERE "
                              "current_setting('synchronous_commit') = 'off'"));
  return database;
}

absl::Status PostgresDatabase::Send(std::string_view sql, Parameters parameters) {
  std::vector<std::string> made;
  made.reserve(parameters.size());
  std::vector<Oid> types;
  std::vector<const char*> starts;
  std::vector<int> lengths;
  std::vector<int> are_binary;
  const auto add = [&](Oid type, std::string_view bytes) {
    types.push_back(type);
    starts.push_back(bytes.empty() ? "" : bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    are_binary.push_back(type == kBigint ? 0 : 1);
  };
  for (const Value& value : parameters) {
    std::visit(absl::Overload{
                   [&](Null) {
                     add(0, "");
                     starts.back() = nullptr;
                   },
                   [&](int64_t number) { add(kBigint, made.emplace_back(absl::StrCat(number))); },
                   [&](std::string_view text) { add(kText, text); },
                   [&](Blob blob) { add(kBytea, blob.bytes); },
                   [&](const google::protobuf::MessageLite* message) {
                     add(kBytea, made.emplace_back(message->SerializeAsString()));
                   },
               },
               value);
  }
  const int count = static_cast<int>(parameters.size());
  if (!statements_.contains(sql)) {
    std::string name = absl::StrCat("s", statements_.size());
    RETURN_IF_ERROR(
        Check(Result(PQprepare(connection_.get(), name.c_str(), WithNumberedParameters(sql).c_str(),
                               count, types.data()))));
    statements_[sql] = std::move(name);
  }
  if (PQsendQueryPrepared(connection_.get(), statements_.at(sql).c_str(), count, starts.data(),
                          lengths.data(), are_binary.data(), /*resultFormat=*/1) == 0)
    return Check(nullptr);
  // So that a large table is never in memory as a whole.
  PQsetSingleRowMode(connection_.get());
  return absl::OkStatus();
}

absl::Status PostgresDatabase::Query(std::string_view sql, Parameters parameters, OnRow on_row) {
  RETURN_IF_ERROR(Send(sql, parameters));
  absl::Status status;
  std::vector<Value> values;
  // Every result must be taken, whatever became of the earlier ones.
  while (const Result result{PQgetResult(connection_.get())}) {
    status.Update(Check(result));
    if (!status.ok() || PQresultStatus(result.get()) != PGRES_SINGLE_TUPLE) continue;
    values.clear();
    for (int column = 0; column < PQnfields(result.get()); ++column)
      values.push_back(CellOf(result.get(), column));
    status = on_row(Row(values));
  }
  // The server's last words come before the connection closes.
  return status.ok() || PQstatus(connection_.get()) == CONNECTION_OK
             ? status
             : absl::UnavailableError(status.message());
}

absl::Status PostgresDatabase::ExecuteScript(const std::string& sql) {
  return Check(Result(PQexec(connection_.get(), sql.c_str())));
}

absl::StatusOr<int64_t> PostgresDatabase::SizeInBytes() {
  return QueryInt64(
      "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND "
      "relnamespace = 'gpugate'::regnamespace");
}

absl::StatusOr<int64_t> PostgresDatabase::LastId(const std::string& table) {
  return QueryInt64(
      "SELECT last_value FROM pg_sequences WHERE schemaname = 'gpugate' AND sequencename = ? || "
      "'_id_seq'",
      {table});
}

absl::Status PostgresDatabase::SetLastId(const std::string& table, int64_t id) {
  return Execute("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", {table, id});
}

absl::Status PostgresDatabase::Check(const Result& result) const {
  const ExecStatusType state = PQresultStatus(result.get());
  if (state == PGRES_COMMAND_OK || state == PGRES_TUPLES_OK || state == PGRES_SINGLE_TUPLE)
    return absl::OkStatus();
  // The details may quote a row.
  const char* primary = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
  const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  const std::string message = absl::StrCat(
      name_, ": ", OnOneLine(primary != nullptr ? primary : PQerrorMessage(connection_.get())));
  // These classes are a lost connection, an operator's doing, and a lack of disk or memory.
  const std::string_view kind = code != nullptr ? code : "08";
  if (kind.starts_with("08") || kind.starts_with("57P")) return absl::UnavailableError(message);
  return kind.starts_with("53") ? absl::ResourceExhaustedError(message)
                                : absl::InternalError(message);
}

}  // namespace gpugate
