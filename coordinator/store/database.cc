#include "coordinator/store/database.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gpugate {

int64_t Database::Row::Int64(int column) const {
  const auto* number = std::get_if<int64_t>(&values_[column]);
  return number != nullptr ? *number : 0;
}

std::string_view Database::Row::Bytes(int column) const {
  if (const auto* blob = std::get_if<Blob>(&values_[column])) return blob->bytes;
  const auto* text = std::get_if<std::string_view>(&values_[column]);
  return text != nullptr ? *text : "";
}

absl::Status Database::Row::Parse(int column, google::protobuf::MessageLite& message) const {
  if (message.ParseFromString(Bytes(column))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the database holds a damaged ", message.GetTypeName()));
}

absl::StatusOr<int64_t> Database::QueryInt64(std::string_view sql, Parameters parameters) {
  int64_t value = 0;
  RETURN_IF_ERROR(Query(sql, parameters, [&](const Row& row) {
    value = row.Int64(0);
    return absl::OkStatus();
  }));
  return value;
}

absl::StatusOr<int> Database::QueryInt(std::string_view sql, Parameters parameters) {
  ASSIGN_OR_RETURN(const int64_t value, QueryInt64(sql, parameters));
  return static_cast<int>(value);
}

absl::Status Database::Execute(std::string_view sql, Parameters parameters) {
  return QueryInt64(sql, parameters).status();
}

absl::Status Database::Transact(Access access, absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(ExecuteScript(BeginStatement(access)));
  absl::Status status = body();
  if (status.ok()) status = ExecuteScript("COMMIT");
  // After some errors SQLite has already rolled back.
  if (!status.ok()) ExecuteScript("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace gpugate
