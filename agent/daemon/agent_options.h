#ifndef GPUGATE_AGENT_DAEMON_AGENT_OPTIONS_H_
#define GPUGATE_AGENT_DAEMON_AGENT_OPTIONS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/daemon/config.h"
#include "agent/trials/runner_process.h"
#include "common/base/environment.h"
#include "common/rpc/endpoint.h"

namespace gpugate {

struct AgentOptions {
  Endpoint coordinator;
  std::string node;
  std::string version;
  Environment labels;
  std::filesystem::path labels_file;  // Holds more labels, and may change.
  std::filesystem::path state_dir;
  RunnerOptions runner;
  AgentConfig config;
  // How often an idle agent looks for a changed stack. It also looks before every assignment.
  absl::Duration inventory_interval = absl::Minutes(5);
  bool examine_once = false;  // For an agent that lasts only as long as one command.
  std::string free_command;   // For /bin/sh. Succeeds if the node's GPUs may be used.
  bool share_gpus = false;    // Use the GPUs even if the driver shows another job.
  bool asks_doctor = true;    // As in a TrialPlan.
  bool require_gpu = false;   // Do not start if no GPU can be seen.
  bool once = false;          // Ask to be dismissed when no work is due.
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_AGENT_OPTIONS_H_
