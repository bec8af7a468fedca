#include "cli/support/local_node.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/daemon/config.h"
#include "agent/daemon/stack_under_test.h"
#include "agent/doctor/doctor.h"
#include "common/base/program.h"

namespace gpugate {
namespace fs = std::filesystem;

void StackChoice::Declare(Flags& flags) {
  flags.Add("--stack", name_,
            "A stack that gpugate inventory lists, or a folder such as ./cuda-13.0");
  DeclareConfig(flags);
}

void StackChoice::DeclareConfig(Flags& flags) {
  flags.Add("--config", config_file_,
            "An agent's config file, for the stacks and workloads that it adds");
}

absl::Status StackChoice::Resolve() {
  if (!config_file_.empty()) {
    ASSIGN_OR_RETURN(config_, LoadAgentConfig(config_file_));
  }
  ASSIGN_OR_RETURN(name_, Name(name_));
  return absl::OkStatus();
}

absl::StatusOr<std::string> StackChoice::Name(const std::string& word) {
  if (!absl::StrContains(word, '/')) return word;
  std::error_code error;
  const std::string folder = fs::canonical(word, error);
  if (error || !fs::is_directory(folder, error)) {
    return absl::InvalidArgumentError(absl::StrCat("the stack ", word, " is not a folder"));
  }
  std::string name = StackName("folder", folder);
  while (std::ranges::count(config_.stacks, name, &StackConfig::name) > 0) name += "-2";
  config_.stacks.push_back({.name = name, .root = folder});
  return name;
}

void InventorySource::Declare(Flags& flags) {
  flags.Add("--root", root_, "Read an unpacked image or a mounted disk, and run nothing");
  flags.Add("--env", variables_, "KEY=VALUE; repeatable. With --root, the whole environment");
  flags.Add("--driver-timeout", runner_.timeout, "How long to wait for the driver");
  stack_.Declare(flags);
}

absl::StatusOr<v1::Inventory> InventorySource::Read() {
  ASSIGN_OR_RETURN(Environment environment, ParseAssignments(variables_, "--env"));
  RETURN_IF_ERROR(stack_.Resolve());
  v1::Inventory inventory;
  if (is_live()) {
    environment.merge(runner_.environment);
    runner_.environment = environment;
    runner_.cancelled = StopRequested;
    ASSIGN_OR_RETURN(inventory, ExamineNode(runner_, stack_.configs()));
  } else if (!stack_.configs().empty()) {
    return absl::InvalidArgumentError(
        "with --root, a stack is chosen only by a name that inventory lists");
  } else {
    std::error_code error;
    const fs::directory_iterator readable(root_, error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot read --root " + root_);
    inventory =
        ReadInventory({.root = Root(fs::canonical(root_, error)), .environment = environment});
    Diagnose(inventory);
  }
  RETURN_IF_ERROR(FindStack(inventory, stack_.name()).status());
  return inventory;
}

}  // namespace gpugate
