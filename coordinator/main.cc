#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <iostream>
#include <string>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "common/base/flags.h"
#include "common/base/program.h"
#include "common/model/policy_file.h"
#include "coordinator/api/server.h"
#include "coordinator/schedules/schedule_file.h"
#include "coordinator/store/restore.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate-coordinator";

// Each agent takes a descriptor, and the usual soft limit is 1,024.
void AllowEveryDescriptor() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Restore(const std::string& backup, const std::string& state_dir) {
  ASSIGN_OR_RETURN(const std::string old, RestoreDatabase(backup, state_dir));
  std::cout << "Restored " << backup << ".\n";
  if (!old.empty()) std::cout << "The database that was there is now " << old << ".\n";
  return absl::OkStatus();
}

absl::Status Serve(Server::Options options, const std::string& config, const std::string& schedules,
                   const PolicyFlags& policy) {
  if (!config.empty()) {
    ASSIGN_OR_RETURN(options.coordinator.config, LoadConfig(config));
  }
  if (!schedules.empty()) {
    ASSIGN_OR_RETURN(options.coordinator.schedules, LoadSchedules(schedules));
  }
  ASSIGN_OR_RETURN(options.coordinator.policy, policy.Load());
  AllowEveryDescriptor();
  // By default each thread that has run a large gate would keep that much memory for itself.
  mallopt(M_ARENA_MAX, 2);
  CatchStopSignals();
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  ShowLogs();
  LOG_IF(INFO, !server->pages_url().empty()) << "pages on " << server->pages_url();
  LOG(INFO) << "listening on " << server->address() << "; metrics on http://"
            << server->metrics_address() << "/metrics";
  WaitForStopSignal();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Server::Options options = {.listen = std::string(kDefaultCoordinator),
                             .metrics_listen = "127.0.0.1:7421"};
  std::string state_dir;
  std::string config;
  std::string schedules;
  std::string backup;
  PolicyFlags policy;
  const auto declare = [&](Flags& flags) {
    Coordinator::Options& inner = options.coordinator;
    flags.LetLastValueWin();
    flags.Add("--listen", options.listen, "HOST:PORT for agents and the CLI");
    flags.Add("--metrics-listen", options.metrics_listen, "HOST:PORT for Prometheus");
    flags.Add("--http-listen", options.http_listen, "HOST:PORT for read-only pages and JSON");
    flags.Add("--http-url", options.http_url,
              "Where browsers find the pages, if not at that address");
    flags.Add("--metrics-all", inner.export_everything, "Export every benchmark of every GPU");
    flags.Add("--state-dir", state_dir, "Where the database is", {.required = true});
    flags.Add("--tls-cert", options.certificate, "The coordinator's certificate");
    flags.Add("--tls-key", options.key, "Its private key");
    flags.Add("--tls-client-ca", options.client_ca,
              "Demand client certificates that this file signed");
    flags.Add("--tokens", options.tokens, "The hashes of the tokens, with their names and roles");
    flags.Add("--insecure", options.insecure,
              "Listen beyond loopback without TLS or without tokens");
    flags.Add("--config", config, "A YAML file that names webhooks, and how rollouts act on nodes");
    flags.Add("--schedules", schedules, "A YAML file of schedules");
    policy.Declare(flags);
    flags.Add("--node-timeout", inner.node_timeout,
              "How long a run waits for an offline or busy node");
    flags.Add("--retention", inner.retention,
              "Remove runs older than this, but for baselines and verdicts' evidence");
    flags.Add("--restore", backup, "Make this backup the state folder's database, and exit");
  };
  if (const auto exit = ParseFlags(kProgram, "Queues gpugate's runs, stores them and judges them.",
                                   argc, argv, declare)) {
    return *exit;
  }
  options.coordinator.state_dir = state_dir;
  // The state folder may be one that others can list.
  umask(S_IRWXO | S_IWGRP);
  // Quiet at first: a failure to start is one line of ours, without gRPC's own account of it.
  InitLogging();
  const absl::Status status =
      backup.empty() ? Serve(options, config, schedules, policy) : Restore(backup, state_dir);
  return status.ok() ? kExitPass : ReportError(kProgram, status);
}

}  // namespace

}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
