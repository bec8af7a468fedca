#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "agent/agent.h"
#include "agent/config.h"
#include "common/flags.h"
#include "common/program.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate-agent";

absl::Status Serve(AgentOptions options, const std::vector<std::string>& labels,
                   const std::string& config) {
  if (!config.empty()) {
    ASSIGN_OR_RETURN(options.stacks, LoadStackConfigs(config));
  }
  ASSIGN_OR_RETURN(options.labels, ParseAssignments(labels, "--label"));
  CatchStopSignals();
  options.runner.cancelled = StopRequested;
  const absl::StatusOr<std::unique_ptr<Agent>> agent = Agent::Start(options);
  if (!agent.ok() && !StopRequested()) return agent.status();
  WaitForStopSignal();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  AgentOptions options = {.node = HostName(), .version = std::string(Version())};
  std::string state_dir;
  std::string config;
  std::vector<std::string> labels;
  const auto declare = [&](Flags& flags) {
    AddEndpointFlags(flags, options.coordinator);
    flags.Add("--node", options.node, "This node's name");
    flags.Add("--state-dir", state_dir, "Where trials wait until the coordinator has them",
              {.required = true});
    flags.Add("--config", config, "A YAML file that adds stacks");
    flags.Add("--label", labels, "KEY=VALUE for node selectors; repeatable");
    flags.Add("--benchmark-timeout", options.runner.timeout,
              "How long one benchmark may take before its runner is killed");
    flags.Add("--inventory-interval", options.inventory_interval,
              "How often to look for a changed stack while idle");
  };
  if (const auto exit =
          ParseFlags(kProgram, "Runs gpugate's benchmarks on this node.", argc, argv, declare)) {
    return *exit;
  }
  options.state_dir = state_dir;
  InitLogging();
  ShowLogs();
  const absl::Status status = Serve(options, labels, config);
  return status.ok() ? kExitPass : ReportError(kProgram, status);
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
