#include "agent/trials/gpu_monitor.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "agent/trials/busy.h"
#include "common/base/steady_time.h"

namespace gpugate {
namespace {

using runner::v1::GpuReading;
using runner::v1::GpuReadings;

constexpr absl::Duration kBetweenLooks = absl::Milliseconds(500);

v1::Measurement HealthResult(const std::string& gpu, const std::string& source, v1::Status status,
                             const std::string& message) {
  v1::Measurement result;
  result.mutable_benchmark()->set_name("health/" + source);
  result.add_gpus(gpu);
  result.set_status(status);
  result.set_message(message);
  return result;
}

GpuReading SightingOf(const std::string& gpu, const GpuReadings& readings) {
  if (readings.gpus().contains(gpu)) return readings.gpus().at(gpu);
  GpuReading nothing;
  if (readings.blind()) {
    for (const char* source : {"ecc", "nvlink", "xid"}) nothing.add_unreadable(source);
  }
  return nothing;
}

}  // namespace

GpuMonitor::GpuMonitor(RunnerOptions options, std::vector<std::string> gpus)
    : options_(std::move(options)), gpus_(std::move(gpus)) {}

absl::Status GpuMonitor::BeginTrial() {
  if (gpus_.empty()) return absl::OkStatus();
  if (runner_ == nullptr) {
    ASSIGN_OR_RETURN(runner_, RunnerProcess::Spawn(options_));
  }
  ASSIGN_OR_RETURN(const GpuReadings readings, Look(/*for_errors=*/true));
  for (const std::string& gpu : gpus_) {
    const GpuReading seen = SightingOf(gpu, readings);
    // Only the first trial's count is kept. Otherwise a job that started between trials would be
    // taken for a process that is always there.
    if (seen.has_contexts()) contexts_.try_emplace(gpu, seen.contexts());
  }
  return absl::OkStatus();
}

absl::Status GpuMonitor::CheckAlone(int own_contexts, bool must) {
  if (!must && SteadyNow() < next_look_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const GpuReadings readings, Look(/*for_errors=*/false));
  for (const auto& [gpu, expected] : contexts_) {
    if (SightingOf(gpu, readings).contexts() > expected + own_contexts) {
      return Busy(gpu + ": another job began to use it during the trial");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<GpuMonitor::Health> GpuMonitor::EndTrial() {
  ASSIGN_OR_RETURN(const GpuReadings readings, Look(/*for_errors=*/true));
  Health health;
  for (const std::string& gpu : gpus_) {
    const GpuReading seen = SightingOf(gpu, readings);
    for (const auto& [source, news] : std::map(seen.errors().begin(), seen.errors().end())) {
      health.results.push_back(HealthResult(gpu, source, v1::STATUS_ERROR, news));
    }
    for (const std::string& source : seen.unreadable()) {
      health.results.push_back(
          HealthResult(gpu, source, v1::STATUS_SKIPPED, "the driver does not show these errors"));
    }
    for (const std::string& warning : seen.warnings())
      health.additions.add_notes(
          absl::StrCat(gpu, " had ", warning, ". That does not fail a gate."));
    for (const v1::CorrectedErrors& errors : seen.corrected()) {
      (*health.additions.add_corrected_errors() = errors).set_gpu(gpu);
      health.additions.set_watched_seconds(readings.seconds());
    }
    if (seen.has_nvlinks()) health.nvlinks[gpu] = seen.nvlinks();
  }
  return health;
}

void GpuMonitor::Health::AddTo(v1::Trial& trial) const {
  trial.MergeFrom(additions);
  // A link may still have been training when the run began.
  for (v1::Gpu& gpu : *trial.mutable_gpus()) {
    if (nvlinks.contains(gpu.uuid())) gpu.set_nvlinks(nvlinks.at(gpu.uuid()));
  }
}

absl::StatusOr<GpuReadings> GpuMonitor::Look(bool for_errors) {
  if (runner_ != nullptr) {
    runner::v1::Request request;
    request.mutable_look()->set_for_errors(for_errors);
    ASSIGN_OR_RETURN(const runner::v1::Response response, runner_->Ask(request, options_));
    next_look_ = SteadyNow() + kBetweenLooks;
    if (response.has_readings()) return response.readings();
    runner_.reset();  // It crashed or hung, and what it had counted is lost.
  }
  GpuReadings nothing;
  nothing.set_blind(true);
  return nothing;
}

}  // namespace gpugate
