#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/environment.h"
#include "common/base/flags.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/model/policy_file.h"
#include "coordinator/api/server.h"
#include "coordinator/schedules/schedule_file.h"
#include "coordinator/standby/standby.h"
#include "coordinator/store/database_flags.h"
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

absl::Status Restore(const std::string& backup, const Coordinator::Options& options) {
  ASSIGN_OR_RETURN(const std::string old,
                   RestoreDatabase(backup, options.state_dir, options.database));
  std::cout << "Restored " << backup << ".\n";
  if (!old.empty()) std::cout << "The database that was there is now " << old << ".\n";
  return absl::OkStatus();
}

// A coordinator that has lost the lead must stop acting at once, whatever its threads are in the
// middle of. Starting the program afresh does that, and is no different from a kill and a restart.
class Restarter {
 public:
  explicit Restarter(char** argv) : argv_(argv) {
    for (const auto& [name, value] : CurrentEnvironment())
      variables_.push_back(absl::StrCat(name, "=", value));
    if (!HasRestarted()) variables_.push_back(absl::StrCat(kMark, "=1"));
  }

  static bool HasRestarted() { return CurrentEnvironment().contains(kMark); }

  void operator()(const absl::Status& cause) {
    LOG(ERROR) << "no longer leading: " << Printable(cause.message());
    if (StopRequested()) _exit(kExitPass);
    std::vector<char*> environment(variables_.size() + 1);
    std::ranges::transform(variables_, environment.begin(),
                           [](std::string& variable) { return variable.data(); });
    execve(program_.c_str(), argv_, environment.data());
    _exit(kExitCouldNot);
  }

 private:
  static constexpr std::string_view kMark = "GPUGATE_RESTARTED";

  std::filesystem::path program_ = std::filesystem::read_symlink("/proc/self/exe");
  char** argv_;
  std::vector<std::string> variables_;
};

// Null after a stop signal. A database that cannot be reached is an error only if it never has
// been.
absl::StatusOr<std::unique_ptr<Server>> StartWhenLeading(const Server::Options& options) {
  const Coordinator::Options& inner = options.coordinator;
  for (bool was_reached = Restarter::HasRestarted(); !StopRequested(); was_reached = true) {
    absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
    if (!inner.database || !(absl::IsAlreadyExists(server.status()) ||
                             (was_reached && absl::IsUnavailable(server.status()))))
      return server;
    ShowLogs();
    RETURN_IF_ERROR(StandBy({.database = *inner.database,
                             .leader_timeout = inner.leadership.timeout,
                             .listen = options.listen,
                             .http_listen = options.http_listen,
                             .metrics_listen = options.metrics_listen}));
  }
  return nullptr;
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
  if (options.coordinator.leadership.timeout < absl::Seconds(1))
    return absl::InvalidArgumentError("--leader-timeout must be at least 1s");
  AllowEveryDescriptor();
  CatchStopSignals();
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, StartWhenLeading(options));
  if (server == nullptr) return absl::OkStatus();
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
  DatabaseFlags database;
  const auto declare = [&](Flags& flags) {
    Coordinator::Options& inner = options.coordinator;
    flags.LetLastValueWin();
    flags.Add("--listen", options.listen, "HOST:PORT for agents and the CLI");
    flags.Add("--metrics-listen", options.metrics_listen, "HOST:PORT for Prometheus");
    flags.Add("--http-listen", options.http_listen, "HOST:PORT for read-only pages and JSON");
    flags.Add("--http-url", options.http_url,
              "Where browsers find the pages, if not at that address");
    flags.Add("--metrics-all", inner.export_everything, "Export every benchmark of every GPU");
    flags.Add("--state-dir", state_dir, "Where the database is, and other files of its own",
              {.required = true});
    database.Declare(flags, /*required=*/false);
    flags.Add("--advertise", options.advertise,
              "The host by which other coordinators of that database reach this one");
    flags.Add("--leader-timeout", inner.leadership.timeout,
              "How long a leader may be silent before another takes over");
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
    flags.Add("--keep-samples", inner.keep_samples,
              "Shrink runs older than this to the median of each trial");
    flags.Add("--restore", backup, "Make this backup the database, and exit");
  };
  if (const auto exit = ParseFlags(kProgram, "Queues gpugate's runs, stores them and judges them.",
                                   argc, argv, declare)) {
    return *exit;
  }
  const absl::StatusOr<std::optional<PostgresAddress>> server = database.Load();
  if (!server.ok()) return ReportError(kProgram, server.status());
  options.coordinator.state_dir = state_dir;
  options.coordinator.database = *server;
  options.coordinator.leadership.on_lost = Restarter(argv);
  options.coordinator.sqlite.say = [](const std::string& news) {
    std::cerr << kProgram << ": " << Printable(news) << '\n';
  };
  // The state folder may be one that others can list.
  umask(S_IRWXO | S_IWGRP);
  // Quiet at first: a failure to start is one line of ours, without gRPC's own account of it.
  InitLogging();
  const absl::Status status = backup.empty() ? Serve(options, config, schedules, policy)
                                             : Restore(backup, options.coordinator);
  return status.ok() ? kExitPass : ReportError(kProgram, status);
}

}  // namespace

}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
