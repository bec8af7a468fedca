#include "kernels/libraries/nvml_watch.h"

#include <array>
#include <cstdlib>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "common/base/steady_time.h"
#include "kernels/libraries/nvml_api.h"

namespace gpugate {
namespace {

using runner::v1::GpuReading;

std::set<unsigned> HiddenInstances(const NvmlApi& api, nvmlDevice_t gpu) {
  const char* allowed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (allowed == nullptr || !absl::StrContains(allowed, "MIG-")) return {};
  std::set<unsigned> hidden;
  std::set<unsigned> visible;
  for (nvmlDevice_t instance : api.MigInstances(gpu)) {
    if (unsigned id = 0; api.nvmlDeviceGetGpuInstanceId(instance, &id) == NVML_SUCCESS)
      (absl::StrContains(allowed, api.Uuid(instance)) ? visible : hidden).insert(id);
  }
  for (const unsigned id : visible) hidden.erase(id);
  return hidden;
}

}  // namespace

NvmlWatch::NvmlWatch() : NvmlWatch(StartNvml().value_or(nullptr)) {}

NvmlWatch::NvmlWatch(const NvmlApi* api) : api_(api), counted_at_(SteadyNow()) {
  if (api_ == nullptr) return;
  if (api_->nvmlEventSetCreate(&events_) != NVML_SUCCESS) events_ = nullptr;
  for (nvmlDevice_t device : api_->Gpus()) {
    Watched& gpu = gpus_[api_->Uuid(device)];
    gpu.device = device;
    gpu.hears_xids =
        events_ != nullptr && api_->nvmlDeviceRegisterEvents(device, nvmlEventTypeXidCriticalError,
                                                             events_) == NVML_SUCCESS;
    gpu.links = api_->LinksThatAreUp(device).value_or(std::vector<unsigned>());
    gpu.hidden_instances = HiddenInstances(*api_, device);
    gpu.ecc = ReadEcc(gpu);
    gpu.nvlink = ReadNvlink(gpu);
  }
}

runner::v1::GpuReadings NvmlWatch::Look(bool for_errors) {
  runner::v1::GpuReadings readings;
  for (const auto& [uuid, gpu] : gpus_) {
    GpuReading& seen = (*readings.mutable_gpus())[uuid];
    if (nvmlMemory_t memory = {};
        api_->nvmlDeviceGetMemoryInfo(gpu.device, &memory) == NVML_SUCCESS)
      seen.set_used_bytes(memory.used);
    std::array<nvmlProcessInfo_t, 256> processes = {};
    unsigned count = processes.size();
    if (api_->nvmlDeviceGetComputeRunningProcesses_v3(gpu.device, &count, processes.data()) ==
        NVML_SUCCESS) {
      seen.set_contexts(static_cast<int>(count));
      for (const nvmlProcessInfo_t& process : std::span(processes).first(count)) {
        if (std::cmp_not_equal(process.usedGpuMemory, UINT64_MAX))  // NVML's "not available".
          (*seen.mutable_process_bytes())[static_cast<int>(process.pid)] += process.usedGpuMemory;
      }
    }
  }
  if (for_errors) NoteErrors(readings);
  return readings;
}

void NvmlWatch::NoteErrors(runner::v1::GpuReadings& readings) {
  std::vector<nvmlEventData_t> events;
  for (nvmlEventData_t event = {};
       events_ != nullptr && api_->nvmlEventSetWait_v2(events_, &event, 0) == NVML_SUCCESS;)
    events.push_back(event);
  const absl::Duration elapsed = SteadyNow() - counted_at_;
  counted_at_ += elapsed;
  readings.set_seconds(absl::ToDoubleSeconds(elapsed));
  for (auto& [uuid, gpu] : gpus_) {
    GpuReading& seen = (*readings.mutable_gpus())[uuid];
    const ErrorCounters ecc = std::exchange(gpu.ecc, ReadEcc(gpu));
    NoteGrowth("ecc", ecc, gpu.ecc, elapsed, seen);
    const ErrorCounters nvlink = std::exchange(gpu.nvlink, ReadNvlink(gpu));
    if (!gpu.links.empty()) NoteGrowth("nvlink", nvlink, gpu.nvlink, elapsed, seen);
    if (const auto links = api_->LinksThatAreUp(gpu.device))
      seen.set_nvlinks(static_cast<int>(links->size()));
    if (!gpu.hears_xids) seen.add_unreadable("xid");
    std::set<uint64_t> xids;
    for (const nvmlEventData_t& event : events) {
      if (event.device == gpu.device && !gpu.hidden_instances.contains(event.gpuInstanceId))
        xids.insert(event.eventData);
    }
    NoteXids(xids, seen);
  }
  if (api_ == nullptr) readings.set_blind(true);
}

ErrorCounters NvmlWatch::ReadEcc(const Watched& gpu) const {
  ErrorCounters counts;
  for (const auto& [type, what] :
       {std::pair(NVML_MEMORY_ERROR_TYPE_CORRECTED, "corrected ECC errors"),
        std::pair(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, "uncorrected ECC errors")}) {
    unsigned long long count = 0;  // NOLINT(google-runtime-int)
    if (api_->nvmlDeviceGetTotalEccErrors(gpu.device, type, NVML_VOLATILE_ECC, &count) ==
        NVML_SUCCESS) {
      counts[what] = {
          .count = count,
          .faulty_rate = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? kFaultyMemoryErrorRate : 0};
    }
  }
  return counts;
}

ErrorCounters NvmlWatch::ReadNvlink(const Watched& gpu) const {
  // A link replays each packet that arrives damaged. The last three take over from Blackwell on.
  const std::map<unsigned, std::pair<std::string, double>> kinds = {
      {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, {"NVLink CRC errors", kFaultyLinkErrorRate}},
      {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, {"NVLink replays", kFaultyLinkErrorRate}},
      {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, {"NVLink recoveries", 0}},
      {NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, {"damaged NVLink packets", kFaultyLinkErrorRate}},
      {NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, {"NVLink integrity errors", 0}},
      {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, {"NVLink recoveries", 0}}};
  std::vector<nvmlFieldValue_t> fields;
  for (const unsigned link : gpu.links) {
    for (const auto& [id, kind] : kinds) fields.push_back({.fieldId = id, .scopeId = link});
  }
  ErrorCounters counts;
  if (fields.empty() || api_->nvmlDeviceGetFieldValues(gpu.device, std::ssize(fields),
                                                       fields.data()) != NVML_SUCCESS) {
    return counts;
  }
  for (const nvmlFieldValue_t& field : fields) {
    if (field.nvmlReturn != NVML_SUCCESS) continue;
    const auto& [what, faulty_rate] = kinds.at(field.fieldId);
    counts[what].faulty_rate = faulty_rate;
    counts[what].count +=
        field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT ? field.value.uiVal : field.value.ullVal;
  }
  return counts;
}

}  // namespace gpugate
