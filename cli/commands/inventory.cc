#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/local_node.h"
#include "formats/reports/inventory_text.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Inventory final : public Command {
 public:
  void Declare(Flags& flags) override {
    source_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const v1::Inventory inventory, source_.Read());
    std::cout << (format_ == "json" ? Json(inventory) : InventoryText(inventory, source_.stack()));
    return kExitPass;
  }

 private:
  // This time-out keeps the command within two seconds, even if the driver hangs.
  InventorySource source_{absl::Milliseconds(1700)};
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> InventoryCommand() { return std::make_unique<Inventory>(); }

}  // namespace gpugate
