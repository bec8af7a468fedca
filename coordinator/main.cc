#include <string>

#include "absl/log/log.h"
#include "common/flags.h"
#include "common/program.h"
#include "coordinator/server.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate-coordinator";

int Main(int argc, char** argv) {
  Server::Options options = {.listen = std::string(kDefaultCoordinator),
                             .metrics_listen = "127.0.0.1:7421"};
  std::string state_dir;
  const auto declare = [&](Flags& flags) {
    flags.Add("--listen", options.listen, "HOST:PORT for agents and the CLI");
    flags.Add("--metrics-listen", options.metrics_listen, "HOST:PORT for Prometheus");
    flags.Add("--state-dir", state_dir, "Where the database is", {.required = true});
    flags.Add("--node-timeout", options.node_timeout, "How long a run waits for an offline node");
    flags.Add("--insecure", options.insecure,
              "Listen beyond loopback, with no encryption and no authentication");
  };
  if (const auto exit = ParseFlags(kProgram, "Queues gpugate's runs, stores them and judges them.",
                                   argc, argv, declare)) {
    return *exit;
  }
  options.state_dir = state_dir;
  CatchStopSignals();
  // Quiet at first: a failure to start is one line of ours, without gRPC's own account of it.
  InitLogging();
  const absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (!server.ok()) return ReportError(kProgram, server.status());
  ShowLogs();
  LOG(INFO) << "listening on " << (*server)->address() << "; metrics on http://"
            << (*server)->metrics_address() << "/metrics";
  WaitForStopSignal();
  return kExitPass;
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
