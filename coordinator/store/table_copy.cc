#include "coordinator/store/table_copy.h"

#include <algorithm>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

// Of rows in any order.
struct Checksum {
  absl::Status Add(const Database::Row& row) {
    size_t hash = 0;
    for (int i = 0; i < std::ssize(row.values()); ++i)
      hash = absl::HashOf(hash, row.IsNull(i), row.Int64(i), row.Bytes(i));
    sum += hash;
    ++rows;
    return absl::OkStatus();
  }
  bool operator==(const Checksum&) const = default;

  size_t sum = 0;
  int64_t rows = 0;
};

absl::StatusOr<int64_t> CopyTable(Database& from, Database& to, const std::string& table,
                                  const std::vector<std::string>& columns) {
  const std::string names = absl::StrJoin(columns, ", ");
  const std::string select = absl::StrCat("SELECT ", names, " FROM ", table);
  const std::string insert =
      absl::StrCat("INSERT INTO ", table, " (", names, ") VALUES (",
                   absl::StrJoin(std::vector<std::string>(columns.size(), "?"), ", "), ")");
  Checksum read;
  RETURN_IF_ERROR(from.Query(select, {}, [&](const Database::Row& row) -> absl::Status {
    RETURN_IF_ERROR(to.Execute(insert, row.values()))
        << "in row " << read.rows + 1 << " of the table " << table;
    return read.Add(row);
  }));
  Checksum written;
  RETURN_IF_ERROR(to.Query(select, {}, [&](const Database::Row& row) { return written.Add(row); }));
  if (read != written)
    return absl::DataLossError(absl::StrCat("the copy of the table ", table, " differs from it"));
  if (std::ranges::count(columns, "id") == 0) return read.rows;
  ASSIGN_OR_RETURN(const int64_t last, from.LastId(table));
  if (last > 0) {
    RETURN_IF_ERROR(to.SetLastId(table, last));
  }
  return read.rows;
}

}  // namespace

absl::StatusOr<std::map<std::string, int64_t>> CopyTables(Database& from, Database& to,
                                                          SqliteDatabase& model) {
  // In the order in which they were made, so each comes after those that it refers to.
  std::vector<std::string> tables;
  RETURN_IF_ERROR(
      model.Query("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' "
                  "ORDER BY rowid",
                  {}, TextInto(tables)));
  std::map<std::string, int64_t> rows;
  for (const std::string& table : tables) {
    std::vector<std::string> columns;
    RETURN_IF_ERROR(
        model.Query("SELECT name FROM pragma_table_info(?)", {table}, TextInto(columns)));
    ASSIGN_OR_RETURN(rows[table], CopyTable(from, to, table, columns));
  }
  return rows;
}

}  // namespace gpugate
