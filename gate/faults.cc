#include "gate/faults.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/model/node_facts.h"
#include "common/model/results.h"
#include "gate/remarks.h"
#include "gate/run_selection.h"
#include "gate/transports.h"

namespace gpugate {
namespace {

using NodeState = Side::NodeState;

std::string_view FailureKind(v1::Status status) {
  switch (status) {
    case v1::STATUS_WRONG:
      return "wrong_result";
    case v1::STATUS_CRASHED:
      return "crash";
    case v1::STATUS_HUNG:
      return "hang";
    default:
      return "error";
  }
}

void NoteFailedResults(const std::string& stack, const Side& side, std::string_view when,
                       v1::Verdict& verdict) {
  for (const auto& [place, results] : side.places()) {
    for (const auto& [name, series] : results.series) {
      if (series.failures == 0) continue;
      const std::string count =
          absl::StrFormat("%d of %d trials", series.failures, series.attempts);
      v1::Remark& failure = *verdict.add_failures() = MakeRemark(
          FailureKind(series.extras->status), SubjectOf(stack, results.model, place), name,
          absl::StrFormat("%s (%s)",
                          series.extras->message.empty() ? "failed" : series.extras->message,
                          when.empty() ? count : when));
      failure.mutable_runs()->Assign(series.extras->failed_runs.begin(),
                                     series.extras->failed_runs.end());
    }
  }
}

void NoteLostGpus(const std::string& stack, const std::string& node, const NodeState& before,
                  const NodeState& after, v1::Verdict& verdict) {
  // Where slots are unknown they are all "", and any new GPU then replaces any old one.
  std::multiset<std::string> refilled_slots;
  for (const v1::Gpu& gpu : after.gpus) {
    if (before.FindGpu(gpu.uuid()) == nullptr) refilled_slots.insert(gpu.pci_bus_id());
  }
  for (const v1::Gpu& gpu : before.gpus) {
    if (gpu.hidden() || after.FindGpu(gpu.uuid()) != nullptr) continue;
    const v1::Subject subject = SubjectOf(stack, gpu.model(), {.node = node, .gpus = {gpu.uuid()}});
    if (refilled_slots.extract(gpu.pci_bus_id())) {
      *verdict.add_not_covered() =
          MakeRemark("replaced_gpu", subject, "", "another GPU has taken its place");
    } else {
      *verdict.add_failures() =
          MakeRemark("lost_gpu", subject, "", "this GPU was in the baseline and is gone");
    }
  }
}

void NoteLostLinks(const std::string& stack, const std::string& node, const NodeState& before,
                   const NodeState& after, v1::Verdict& verdict) {
  for (const v1::Gpu& old : before.gpus) {
    const v1::Gpu* gpu = after.FindGpu(old.uuid());
    if (gpu == nullptr || gpu->hidden() || gpu->nvlinks() >= old.nvlinks()) continue;
    const v1::Subject subject =
        SubjectOf(stack, gpu->model(), {.node = node, .gpus = {gpu->uuid()}});
    if (gpu->has_nvlinks()) {
      *verdict.add_failures() =
          MakeRemark("lost_link", subject, "health/nvlink",
                     absl::StrCat(gpu->nvlinks(), " of its NVLinks are up, and ", old.nvlinks(),
                                  " were in the baseline"));
    } else if (!gpu->pci_bus_id().empty()) {  // A file of results may say nothing of its GPUs.
      *verdict.add_missing_evidence() =
          MakeRemark("unseen_links", subject, "",
                     absl::StrCat("the driver shows none of its NVLinks, and ", old.nvlinks(),
                                  " were up in the baseline"));
    }
  }
}

// GPUs that the baseline and the latest trial both have, and that a run between them lacked.
void NoteGpusThatCameBack(const std::string& stack, const std::string& node, const Sides& sides,
                          v1::Verdict& verdict) {
  const NodeState& before = sides.baseline.nodes().at(node);
  const NodeState& after = sides.candidate.nodes().at(node);
  std::map<const v1::Gpu*, std::set<int>> absences;
  for (const Side* side : {&sides.remembered, &sides.candidate}) {
    if (!side->nodes().contains(node)) continue;
    for (const auto& [run, gpus] : side->nodes().at(node).fewest_gpus) {
      // A folder may hold a file for each GPU, and each is a run.
      const auto is_known = [&](const v1::Gpu& gpu) {
        return before.FindGpu(gpu.uuid()) != nullptr;
      };
      if (gpus.size() >= before.gpus.size() || !std::ranges::all_of(gpus, is_known)) continue;
      for (const v1::Gpu& gpu : before.gpus) {
        if (after.FindGpu(gpu.uuid()) != nullptr &&
            std::ranges::count(gpus, gpu.uuid(), &v1::Gpu::uuid) == 0)
          absences[&gpu].insert(run);
      }
    }
  }
  for (const auto& [gpu, runs] : absences) {
    v1::Remark& failure = *verdict.add_failures() = MakeRemark(
        "lost_gpu", SubjectOf(stack, gpu->model(), {.node = node, .gpus = {gpu->uuid()}}), "",
        "this GPU was gone for a while on this stack, and has come back");
    failure.mutable_runs()->Assign(runs.begin(), runs.end());
  }
}

void NoteNewDoctorErrors(const std::string& stack, const std::string& node, const NodeState& before,
                         const NodeState& after, v1::Verdict& verdict) {
  for (const v1::Finding& error : after.doctor_errors) {
    const bool known = std::ranges::any_of(before.doctor_errors, [&](const v1::Finding& old) {
      return old.id() == error.id() && old.subject() == error.subject();
    });
    if (known) continue;
    *verdict.add_failures() = MakeRemark("doctor_error", SubjectOf(stack, "", {.node = node}), "",
                                         absl::StrCat(error.id(), ": ", error.summary()));
  }
}

void EraseMeasurements(v1::Trial& trial, const auto& erase) {
  auto& measurements = *trial.mutable_measurements();
  measurements.erase(std::remove_if(measurements.begin(), measurements.end(), erase),
                     measurements.end());
}

}  // namespace

void NoteFaults(const Evidence& evidence, v1::Verdict& verdict) {
  for (const auto& [stack, sides] : evidence.stacks) {
    NoteFailedResults(stack, sides.candidate, "", verdict);
    for (const Side& recheck : sides.rechecks) NoteFailedResults(stack, recheck, "", verdict);
    NoteFailedResults(stack, sides.remembered, "in another run on this stack", verdict);
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before == sides.baseline.nodes().end()) {
        NoteNewDoctorErrors(stack, node, NodeState(), after, verdict);
        continue;
      }
      NoteLostGpus(stack, node, before->second, after, verdict);
      NoteLostLinks(stack, node, before->second, after, verdict);
      NoteGpusThatCameBack(stack, node, sides, verdict);
      NoteNewDoctorErrors(stack, node, before->second, after, verdict);
    }
    NoteSlowerTransports(stack, sides, verdict);
  }
}

void KeepStandingFaults(const v1::Stack& stack, v1::Trial& trial) {
  const std::vector<FactChange> changes = DiffVersions(trial.stack(), stack);
  const auto has_changed = [&](std::string_view component) {
    return std::ranges::count(changes, component, &FactChange::name) > 0;
  };
  EraseMeasurements(trial, [&](const v1::Measurement& measurement) {
    const v1::Benchmark& benchmark = measurement.benchmark();
    // Any other error may be the set-up's, as when the driver's module has yet to be loaded.
    const bool stands = measurement.status() == v1::STATUS_ERROR
                            ? benchmark.name().starts_with("health/")
                            : IsFailure(measurement.status());
    // A libcuda that did not load is no other libcuda.
    const bool has_other_libcuda =
        has_changed("libcuda") && trial.stack().paths().contains("libcuda");
    return !stands || has_changed(benchmark.component()) || has_other_libcuda;
  });
}

void DropFaults(v1::Trial& trial) {
  EraseMeasurements(
      trial, [](const v1::Measurement& measurement) { return IsFailure(measurement.status()); });
}

}  // namespace gpugate
