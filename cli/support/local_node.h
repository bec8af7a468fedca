#ifndef GPUGATE_CLI_SUPPORT_LOCAL_NODE_H_
#define GPUGATE_CLI_SUPPORT_LOCAL_NODE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/daemon/config.h"
#include "agent/inventory/inventory.h"
#include "common/base/flags.h"

namespace gpugate {

// The flags with which a command chooses a stack of this machine.
class StackChoice {
 public:
  void Declare(Flags& flags);
  // For a command that names its stacks with flags of its own.
  void DeclareConfig(Flags& flags);

  // Loads the config file and looks up the stack. Call it once the flags are parsed.
  absl::Status Resolve();

  // The name of the stack that `word` means. A word with a slash is a folder, which becomes a
  // stack.
  absl::StatusOr<std::string> Name(const std::string& word);

  const std::string& name() const { return name_; }
  const std::vector<StackConfig>& configs() const { return config_.stacks; }
  const AgentConfig& config() const { return config_; }
  const std::string& config_file() const { return config_file_; }

 private:
  std::string name_ = "default";
  std::string config_file_;
  AgentConfig config_;
};

// The flags with which `inventory` and `doctor` choose what to read.
class InventorySource {
 public:
  explicit InventorySource(absl::Duration driver_timeout) { runner_.timeout = driver_timeout; }

  void Declare(Flags& flags);

  // Returns the inventory with the findings of each stack filled in.
  absl::StatusOr<v1::Inventory> Read();

  bool is_live() const { return root_.empty(); }
  const std::string& stack() const { return stack_.name(); }
  const Environment& environment() const { return runner_.environment; }

 private:
  std::string root_;
  std::vector<std::string> variables_;
  StackChoice stack_;
  RunnerOptions runner_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_LOCAL_NODE_H_
