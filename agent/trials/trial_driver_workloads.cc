// The part of TrialDriver that runs users' programs.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/trials/mig.h"
#include "agent/trials/trial_driver.h"
#include "common/model/results.h"

namespace gpugate {

const WorkloadConfig* TrialDriver::WorkloadOf(const v1::CatalogueEntry& entry) const {
  const auto config = std::ranges::find(
      plan_.workloads, entry.benchmark().name(),
      [](const WorkloadConfig& one) { return absl::StrCat(kWorkloadPrefix, one.workload.name()); });
  return config == plan_.workloads.end() ? nullptr : &*config;
}

bool TrialDriver::HasGroupWorkloads() const {
  return std::ranges::any_of(plan_.benchmarks.entries(), [this](const v1::CatalogueEntry& entry) {
    const WorkloadConfig* config = WorkloadOf(entry);
    return config != nullptr && config->scope == WorkloadConfig::Scope::kGroup;
  });
}

absl::Status TrialDriver::RunWorkloadHere(const WorkloadConfig& config, GpuMonitor& monitor) {
  const auto only = [this](Gpus gpus) {
    for (std::string& gpu : gpus) gpu = mig_uuids_.contains(gpu) ? mig_uuids_.at(gpu) : gpu;
    return Environment{{"CUDA_VISIBLE_DEVICES", absl::StrJoin(gpus, ",")}};
  };
  if (config.scope == WorkloadConfig::Scope::kEachGpu && !visible_gpus_.empty()) {
    for (const std::string& gpu : visible_gpus_)
      RETURN_IF_ERROR(RunWorkloadOn(config, {gpu}, {only({gpu})}, monitor));
    return absl::OkStatus();
  }
  std::vector<Environment> processes(1);
  if (config.scope == WorkloadConfig::Scope::kGroup) {
    ASSIGN_OR_RETURN(const std::string master, ChooseMasterAddress("127.0.0.1"));
    const int ranks = std::max(1, static_cast<int>(visible_gpus_.size()));
    processes = RankEnvironments(master, 0, ranks, ranks);
  }
  for (Environment& own : processes) {
    if (plan_.gpus > 0) own.merge(only(visible_gpus_));
  }
  return RunWorkloadOn(config, visible_gpus_, std::move(processes), monitor);
}

absl::Status TrialDriver::RunWorkloadOn(const WorkloadConfig& config, const Gpus& gpus,
                                        std::vector<Environment> processes, GpuMonitor& monitor) {
  const std::string& name = config.workload.name();
  if (!WorthTrying(WallTimeOf(name), gpus)) return absl::OkStatus();
  WorkloadLaunch launch = {.config = config,
                           .options = stack_.options,
                           .libraries = stack_.libraries,
                           .secret_paths = plan_.secret_paths,
                           .processes = std::move(processes)};
  for (const std::string& gpu : gpus.empty() ? visible_gpus_ : gpus)
    launch.gpus.push_back(ParentOf(gpu));
  ASSIGN_OR_RETURN(runner::v1::WorkloadResult result, RunWorkload(launch, monitor));
  RETURN_IF_ERROR(NoteLoaded(result.loaded_files(), /*by_workload=*/true));
  for (v1::Measurement& measurement : *result.mutable_measurements())
    Record(std::move(measurement), gpus);
  for (v1::Output& output : *result.mutable_outputs()) {
    output.mutable_gpus()->Assign(gpus.begin(), gpus.end());
    *trial_.add_outputs() = std::move(output);
  }
  for (const auto& [component, version] : result.libraries())
    (*trial_.mutable_workload_libraries())[absl::StrCat(name, "/", component)] = version;
  for (const std::string& note : result.notes()) {
    if (std::ranges::count(trial_.notes(), note) == 0) trial_.add_notes(note);
  }
  return absl::OkStatus();
}

}  // namespace gpugate
