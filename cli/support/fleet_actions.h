#ifndef GPUGATE_CLI_SUPPORT_FLEET_ACTIONS_H_
#define GPUGATE_CLI_SUPPORT_FLEET_ACTIONS_H_

#include <functional>
#include <string>

#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/rpc/client.h"

namespace gpugate {

// A command whose next word chooses what it asks of the coordinator.
class FleetActions : public Command {
 public:
  absl::StatusOr<ExitStatus> Run() final {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    RETURN_IF_ERROR(action_(*client));
    return kExitPass;
  }

 protected:
  using Action = std::function<absl::Status(Client&)>;

  Flags AddAction(Flags& flags, const std::string& name, const std::string& help,
                  const Action& action) {
    Flags own = flags.AddCommand(name, help, [this, action] { action_ = action; });
    coordinator_.Declare(own);
    AddFormatFlag(own, format_);
    return own;
  }

  bool json() const { return format_ == "json"; }

 private:
  Action action_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_FLEET_ACTIONS_H_
