#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "coordinator/store/database_flags.h"
#include "coordinator/store/restore.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {
namespace {

class Migrate final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--state-dir", state_dir_, "The state folder of a coordinator that is stopped",
              {.required = true});
    database_.Declare(flags, /*required=*/true);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto server, database_.Load());
    ASSIGN_OR_RETURN(const auto rows,
                     MigrateDatabase(state_dir_, server.value_or(PostgresAddress())));
    v1::Migration migration;
    migration.mutable_rows()->insert(rows.begin(), rows.end());
    Table table({"TABLE", "ROWS"});
    for (const auto& [name, count] : rows) table.Add({name, absl::StrCat(count)});
    std::cout << (format_ == "json" ? Json(migration)
                                    : table.Text() +
                                          "\nEvery row was copied, read back and compared. Start "
                                          "the coordinator with --database.\n");
    return kExitPass;
  }

 private:
  std::string state_dir_;
  DatabaseFlags database_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> MigrateCommand() { return std::make_unique<Migrate>(); }

}  // namespace gpugate
