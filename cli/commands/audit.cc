#include <iostream>
#include <limits>

#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

class ShowAudit final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--limit", limit_, "How many of the latest to show", 1,
              std::numeric_limits<int>::max());
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_, {"csv"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(
        const std::vector<v1::AuditEntry> entries,
        client->CallPages(v1::ListAuditRequest(), &v1::ListAuditResponse::mutable_entries, limit_));
    v1::ListAuditResponse list;
    Table table({"TIME", "WHO", "ACTION", "DETAIL"});
    for (const v1::AuditEntry& entry : entries) {
      *list.add_entries() = entry;
      table.Add({FormatTime(entry.time()), entry.who(), entry.action(), entry.detail()});
    }
    if (format_ == "json") std::cout << Json(list);
    if (format_ == "csv") std::cout << table.Csv();
    if (format_ == "table")
      std::cout << (table.empty() ? "Nothing has been done yet.\n" : table.Text());
    return kExitPass;
  }

 private:
  int limit_ = 50;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> AuditCommand() { return std::make_unique<ShowAudit>(); }

}  // namespace gpugate
