#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/daemon/agent.h"
#include "agent/daemon/config.h"
#include "common/base/flags.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/rpc/http_server.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate-agent";

struct MoreFlags {
  std::string state_dir;
  std::string config;
  std::vector<std::string> labels;
  std::string labels_file;
  std::string health_listen;
};

HttpServer::Response AnswerProbe(const Agent& agent, const HttpServer::Request& request) {
  if (request.path == "/ready") return {.status = agent.registered() ? 200 : 503};
  return {.status = request.path == "/live" ? 200 : 404};
}

// A job that holds GPUs must not wait for ever for a coordinator that is down.
absl::Status AwaitDismissal(const Agent& agent, absl::Duration patience) {
  absl::Time last_contact = SteadyNow();
  while (!StopRequested() && !agent.dismissed()) {
    if (agent.registered()) last_contact = SteadyNow();
    const absl::Status failure = agent.last_failure();
    if (absl::IsAlreadyExists(failure)) {
      return absl::AlreadyExistsError(absl::StrCat(
          failure.message(), ", or leave the node's work to the agent that is running"));
    }
    if (SteadyNow() - last_contact > patience) {
      return absl::UnavailableError(
          absl::StrCat("no contact with the coordinator for ", absl::FormatDuration(patience), " (",
                       failure.message(), "); finished trials wait in the state folder"));
    }
    absl::SleepFor(absl::Milliseconds(20));
  }
  return absl::OkStatus();
}

absl::Status Serve(AgentOptions options, const MoreFlags& more) {
  if (!more.config.empty()) {
    ASSIGN_OR_RETURN(options.config, LoadAgentConfig(more.config));
  }
  ASSIGN_OR_RETURN(options.labels, ParseAssignments(more.labels, "--label"));
  options.labels_file = more.labels_file;
  options.state_dir = more.state_dir;
  CatchStopSignals();
  options.runner.cancelled = StopRequested;
  const absl::StatusOr<std::unique_ptr<Agent>> agent = Agent::Start(options);
  if (!agent.ok()) return StopRequested() ? absl::OkStatus() : agent.status();
  std::unique_ptr<HttpServer> health;
  if (!more.health_listen.empty()) {
    ASSIGN_OR_RETURN(health,
                     HttpServer::Start({.address = more.health_listen, .flag = "--health-listen"},
                                       std::bind_front(AnswerProbe, std::cref(**agent))));
  }
  if (options.once) return AwaitDismissal(**agent, absl::Minutes(1));
  WaitForStopSignal();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  AgentOptions options = {.node = HostName(), .version = std::string(Version())};
  MoreFlags more;
  const auto declare = [&](Flags& flags) {
    flags.LetLastValueWin();
    AddEndpointFlags(flags, options.coordinator);
    flags.Add("--node", options.node, "This node's name");
    flags.Add("--state-dir", more.state_dir, "Where trials wait until the coordinator has them",
              {.required = true});
    flags.Add("--config", more.config, "A YAML file that adds stacks and workloads");
    flags.Add("--label", more.labels, "KEY=VALUE for node selectors; repeatable");
    flags.Add("--labels-file", more.labels_file, "More labels, one a line; it may change");
    flags.Add("--once", options.once, "Do the work that is due, and exit");
    flags.Add("--free-command", options.free_command,
              "A shell command that succeeds while the node's GPUs may be used");
    flags.Add("--share-gpus", options.share_gpus, "Use the GPUs even while another job does");
    flags.Add("--require-gpu", options.require_gpu,
              "Exit if no GPU can be seen at the start, so as to be started again");
    flags.Add("--health-listen", more.health_listen, "HOST:PORT for the probes /live and /ready");
    flags.Add("--benchmark-timeout", options.runner.timeout,
              "How long one benchmark may take before its runner is killed");
    flags.Add("--inventory-interval", options.inventory_interval,
              "How often to look for a changed stack while idle");
  };
  if (const auto exit =
          ParseFlags(kProgram, "Runs gpugate's benchmarks on this node.", argc, argv, declare)) {
    return *exit;
  }
  InitLogging();
  ShowLogs();
  const absl::Status status = Serve(options, more);
  return status.ok() ? kExitPass : ReportError(kProgram, status);
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
