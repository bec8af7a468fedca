#include "agent/trials/workload_trial.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/steady_time.h"
#include "common/model/results.h"
#include "common/model/stack_settings.h"

namespace gpugate {
namespace {

using runner::v1::WorkloadResult;

// Looks at the GPUs' memory while a workload runs.
class GpuMemoryWatch {
 public:
  GpuMemoryWatch(GpuMonitor& monitor, const std::vector<std::string>& gpus)
      : monitor_(monitor), gpus_(gpus), before_(Read()) {}

  void LookIfDue() {
    // Each look takes the driver's locks for a moment.
    constexpr absl::Duration kInterval = absl::Milliseconds(100);
    if (SteadyNow() < next_look_) return;
    next_look_ = SteadyNow() + kInterval;
    Usage now = Read();
    if (now.contexts > before_.contexts && now.bytes > before_.bytes)
      largest_growth_ = std::max(largest_growth_, now.bytes - before_.bytes);
    if (!now.process_bytes.empty()) seen_.insert(std::move(now.process_bytes));
  }

  // Zero if they used no GPU. In a container the driver gives other ids, or none, and the GPUs' own
  // growth then stands in.
  uint64_t PeakOf(const std::set<int>& processes) const {
    uint64_t peak = 0;
    for (const std::map<int, uint64_t>& look : seen_) {
      uint64_t sum = 0;
      for (const auto& [process, bytes] : look) sum += processes.contains(process) ? bytes : 0;
      peak = std::max(peak, sum);
    }
    return peak > 0 ? peak : largest_growth_;
  }

 private:
  struct Usage {
    int contexts = 0;
    uint64_t bytes = 0;
    std::map<int, uint64_t> process_bytes;
  };

  Usage Read() {
    Usage usage;
    const runner::v1::GpuReadings readings = monitor_.ReadUsage();
    for (const auto& [uuid, gpu] : readings.gpus()) {
      if (std::ranges::count(gpus_, uuid) == 0) continue;
      usage.contexts += gpu.contexts();
      usage.bytes += gpu.used_bytes();
      for (const auto& [process, bytes] : gpu.process_bytes())
        usage.process_bytes[process] += bytes;
    }
    return usage;
  }

  GpuMonitor& monitor_;
  const std::vector<std::string>& gpus_;
  Usage before_;
  absl::Time next_look_ = absl::InfinitePast();
  uint64_t largest_growth_ = 0;
  std::set<std::map<int, uint64_t>> seen_;
};

runner::v1::Request RequestFor(const WorkloadLaunch& launch, const Environment& own) {
  runner::v1::Request request;
  runner::v1::RunWorkload& run = *request.mutable_run_workload();
  *run.mutable_workload() = launch.config.workload;
  run.mutable_environment()->insert(own.begin(), own.end());
  run.mutable_libraries()->insert(launch.libraries.begin(), launch.libraries.end());
  if (launch.config.socket.empty()) {
    run.mutable_secret_paths()->Assign(launch.secret_paths.begin(), launch.secret_paths.end());
  } else {
    // One that is listening elsewhere has an environment, and files, of its own.
    const Environment settings = StackSettings(launch.options.environment);
    run.mutable_environment()->insert(settings.begin(), settings.end());
  }
  // A group's files are written once, by its first rank.
  if (own.contains("RANK") && own.at("RANK") != "0") {
    run.mutable_workload()->clear_output_files();
    run.mutable_workload()->clear_results_file();
    run.mutable_workload()->clear_metrics();
  }
  return request;
}

// The first process to give a metric speaks for all, but their memory adds up.
void Merge(const WorkloadResult& part, WorkloadResult& whole) {
  WorkloadResult rest = part;
  rest.clear_measurements();
  whole.MergeFrom(rest);
  for (const v1::Measurement& measurement : part.measurements()) {
    const std::string& name = measurement.benchmark().name();
    const auto known =
        std::ranges::find(*whole.mutable_measurements(), name,
                          [](const v1::Measurement& one) { return one.benchmark().name(); });
    if (known == whole.mutable_measurements()->end()) {
      *whole.add_measurements() = measurement;
    } else if (IsFailure(measurement.status())) {
      *known = measurement;
    } else if (name.ends_with("/host_memory") && !known->samples().empty() &&
               !measurement.samples().empty()) {
      known->set_samples(0, known->samples(0) + measurement.samples(0));
    }
  }
}

WorkloadResult FailureOf(const std::string& workload, const runner::v1::Result& result) {
  WorkloadResult failure;
  v1::Measurement& wall_time = *failure.add_measurements();
  *wall_time.mutable_benchmark() = WallTimeOf(workload);
  wall_time.set_status(IsFailure(result.status()) && result.status() != v1::STATUS_UNSPECIFIED
                           ? result.status()
                           : v1::STATUS_ERROR);
  wall_time.set_message(result.message());
  *failure.mutable_loaded_files() = result.loaded_files();
  return failure;
}

void AddGpuMemory(const std::string& workload, uint64_t bytes, WorkloadResult& result) {
  v1::Measurement& memory = *result.add_measurements();
  *memory.mutable_benchmark() = WorkloadBenchmark(workload, "gpu_memory", "B", v1::BETTER_LOWER);
  memory.set_status(bytes > 0 ? v1::STATUS_OK : v1::STATUS_SKIPPED);
  if (bytes > 0) {
    memory.add_samples(static_cast<double>(bytes));
    return;
  }
  memory.set_message("it used no GPU");
  result.add_notes(absl::StrCat("The workload ", workload, " used no GPU."));
}

}  // namespace

absl::StatusOr<WorkloadResult> RunWorkload(const WorkloadLaunch& launch, GpuMonitor& monitor) {
  const std::string& name = launch.config.workload.name();
  GpuMemoryWatch watch(monitor, launch.gpus);
  RunnerOptions options = launch.options;
  // The supervisor keeps the time-out itself, and then needs time to read the outputs.
  options.timeout = 2 * absl::Seconds(launch.config.workload.timeout_seconds()) + absl::Minutes(30);
  options.cancelled = [&] {
    watch.LookIfDue();
    return launch.options.cancelled();
  };
  std::vector<std::unique_ptr<RunnerProcess>> supervisors;
  std::vector<RunnerProcess::Call> calls;
  for (const Environment& own : launch.processes) {
    ASSIGN_OR_RETURN(supervisors.emplace_back(),
                     RunnerProcess::OpenSupervisor(launch.config.socket, options));
    calls.push_back({.runner = supervisors.back().get(), .request = RequestFor(launch, own)});
  }
  ASSIGN_OR_RETURN(const std::vector<runner::v1::Response> responses,
                   RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kCollective, options));
  WorkloadResult whole;
  for (const runner::v1::Response& response : responses) {
    if (response.has_result()) return FailureOf(name, response.result());
    Merge(response.workload(), whole);
  }
  AddGpuMemory(name, watch.PeakOf({whole.process_ids().begin(), whole.process_ids().end()}), whole);
  return whole;
}

std::vector<Environment> RankEnvironments(const std::string& master, int first_rank,
                                          int local_ranks, int ranks) {
  const size_t colon = master.rfind(':');
  std::vector<Environment> environments;
  environments.reserve(local_ranks);
  for (int local = 0; local < local_ranks; ++local) {
    environments.push_back({{"RANK", absl::StrCat(first_rank + local)},
                            {"WORLD_SIZE", absl::StrCat(ranks)},
                            {"LOCAL_RANK", absl::StrCat(local)},
                            {"LOCAL_WORLD_SIZE", absl::StrCat(local_ranks)},
                            {"MASTER_ADDR", master.substr(0, colon)},
                            {"MASTER_PORT", master.substr(colon + 1)}});
  }
  return environments;
}

absl::StatusOr<std::string> ChooseMasterAddress(const std::string& host) {
  const UniqueFd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = {.sin_family = AF_INET};
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (probe.get() < 0 || bind(probe.get(), generic, size) != 0 ||
      getsockname(probe.get(), generic, &size) != 0)
    return absl::ErrnoToStatus(errno, "cannot find a free port for MASTER_PORT");
  return absl::StrCat(host, ":", ntohs(address.sin_port));
}

}  // namespace gpugate
