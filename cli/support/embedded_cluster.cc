#include "cli/support/embedded_cluster.h"

#include <fcntl.h>

#include <cstdlib>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/model/names.h"

namespace gpugate {
namespace {

// Somebody is waiting at the terminal.
constexpr absl::Duration kBusyPatience = absl::Seconds(30);

}  // namespace

// By host, because a cluster's machines share one home folder.
absl::StatusOr<std::filesystem::path> DefaultStateDir() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  };
  std::filesystem::path base = variable("XDG_STATE_HOME");
  if (base.empty() && !variable("HOME").empty()) base = variable("HOME") / ".local/state";
  if (base.empty()) return absl::FailedPreconditionError("HOME is not set; pass --state-dir");
  return base / "gpugate" / HostName();
}

absl::StatusOr<std::unique_ptr<EmbeddedCluster>> EmbeddedCluster::StartWithoutAgent(
    const std::filesystem::path& state_dir) {
  ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
  auto fleet = absl::WrapUnique(new EmbeddedCluster(std::move(folder)));
  // Through a descriptor, because a socket's path is limited to 107 bytes and TMPDIR is not.
  fleet->folder_handle_ = UniqueFd(open(fleet->folder_.path().c_str(), O_PATH | O_CLOEXEC));
  fleet->address_ = absl::StrCat("unix:/proc/self/fd/", fleet->folder_handle_.get(), "/socket");
  ASSIGN_OR_RETURN(
      fleet->server_,
      Server::Start({.listen = fleet->address_,
                     .coordinator = {.state_dir = state_dir, .node_timeout = kBusyPatience}}));
  ASSIGN_OR_RETURN(fleet->client_, Client::Connect({.address = fleet->address_}));
  return fleet;
}

absl::StatusOr<std::unique_ptr<EmbeddedCluster>> EmbeddedCluster::Start(AgentOptions agent) {
  const std::filesystem::path& state_dir = agent.state_dir;
  ASSIGN_OR_RETURN(auto fleet, StartWithoutAgent(state_dir));
  ASSIGN_OR_RETURN(const std::vector<v1::Node> known, fleet->client_->ListNodes(""));
  if (known.size() > 1) {
    return absl::FailedPreconditionError(absl::StrCat(
        state_dir.string(), " holds a fleet's database; give check its own --state-dir"));
  }
  // The name stays, though a container's host name changes every time.
  std::string node = known.empty() ? HostName() : known.front().name();
  if (!CheckName("node", node).ok()) node = "localhost";
  RETURN_IF_ERROR(fleet->CancelLeftovers());
  agent.coordinator = {.address = fleet->address_};
  agent.node = node;
  agent.version = Version();
  agent.examine_once = true;
  ASSIGN_OR_RETURN(fleet->agent_, Agent::Start(agent));
  RETURN_IF_ERROR(fleet->WaitForAgent());
  return fleet;
}

// A call that was interrupted leaves its run behind, and the stack may have changed since.
absl::Status EmbeddedCluster::CancelLeftovers() {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> runs, client_->ListRuns(/*most=*/10));
  for (const v1::Run& run : runs) {
    if (run.state() >= v1::RUN_STATE_DONE) continue;
    RETURN_IF_ERROR(client_->CancelRun(run.id()).status());
  }
  return absl::OkStatus();
}

absl::Status EmbeddedCluster::WaitForAgent() {
  const absl::Time deadline = SteadyNow() + absl::Seconds(30);
  while (!StopRequested() && SteadyNow() < deadline) {
    ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, client_->ListNodes(""));
    if (!nodes.empty() && nodes.front().online()) {
      inventory_ = nodes.front().inventory();
      return absl::OkStatus();
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
  return absl::AbortedError(StopRequested() ? "interrupted"
                                            : "this machine could not be registered; is the state "
                                              "folder's disk full?");
}

}  // namespace gpugate
