#include "kernels/libraries/nvml_watch.h"

#include <array>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/libraries/nvml_api.h"

namespace gpugate {
namespace {

using runner::v1::GpuReading;

void NoteGrowth(const std::string& source, std::map<std::string, uint64_t> now,
                std::map<std::string, uint64_t>& before, GpuReading& readings) {
  if (now.empty()) readings.add_unreadable(source);
  std::vector<std::string> news;
  for (const auto& [what, count] : now) {
    if (before.contains(what) && count > before[what]) {
      news.push_back(absl::StrCat(what, " rose by ", count - before[what]));
    }
  }
  if (!news.empty()) (*readings.mutable_errors())[source] = absl::StrJoin(news, "; ");
  before = std::move(now);
}

}  // namespace

NvmlWatch::NvmlWatch() : api_(StartNvml().value_or(nullptr)) {
  if (api_ == nullptr) return;
  if (api_->nvmlEventSetCreate(&events_) != NVML_SUCCESS) events_ = nullptr;
  for (nvmlDevice_t device : api_->Gpus()) {
    Watched& gpu = gpus_[api_->Uuid(device)];
    gpu.device = device;
    gpu.hears_xids =
        events_ != nullptr && api_->nvmlDeviceRegisterEvents(device, nvmlEventTypeXidCriticalError,
                                                             events_) == NVML_SUCCESS;
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
      nvmlEnableState_t state = NVML_FEATURE_DISABLED;
      api_->nvmlDeviceGetNvLinkState(device, link, &state);
      if (state == NVML_FEATURE_ENABLED) gpu.links.push_back(link);
    }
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
  std::map<nvmlDevice_t, std::set<uint64_t>> xids;
  nvmlEventData_t event = {};
  while (events_ != nullptr && api_->nvmlEventSetWait_v2(events_, &event, 0) == NVML_SUCCESS) {
    // Xid 45 means only that a process was killed, which is how every runner ends.
    constexpr uint64_t kPreemptiveCleanUp = 45;
    if (event.eventData != kPreemptiveCleanUp) xids[event.device].insert(event.eventData);
  }
  for (auto& [uuid, gpu] : gpus_) {
    GpuReading& seen = (*readings.mutable_gpus())[uuid];
    NoteGrowth("ecc", ReadEcc(gpu), gpu.ecc, seen);
    if (!gpu.links.empty()) NoteGrowth("nvlink", ReadNvlink(gpu), gpu.nvlink, seen);
    if (!gpu.hears_xids) seen.add_unreadable("xid");
    if (xids.contains(gpu.device)) {
      (*seen.mutable_errors())["xid"] =
          "the driver reported Xid " + absl::StrJoin(xids[gpu.device], ", ");
    }
  }
  if (api_ == nullptr) readings.set_blind(true);
}

NvmlWatch::Counts NvmlWatch::ReadEcc(const Watched& gpu) const {
  Counts counts;
  for (const auto& [type, what] :
       {std::pair(NVML_MEMORY_ERROR_TYPE_CORRECTED, "corrected ECC errors"),
        std::pair(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, "uncorrected ECC errors")}) {
    unsigned long long count = 0;  // NOLINT(google-runtime-int)
    if (api_->nvmlDeviceGetTotalEccErrors(gpu.device, type, NVML_VOLATILE_ECC, &count) ==
        NVML_SUCCESS) {
      counts[what] = count;
    }
  }
  return counts;
}

NvmlWatch::Counts NvmlWatch::ReadNvlink(const Watched& gpu) const {
  const std::map<unsigned, std::string> names = {
      {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "NVLink replays"},
      {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "NVLink recoveries"},
      {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "NVLink CRC errors"}};
  std::vector<nvmlFieldValue_t> fields;
  for (const unsigned link : gpu.links) {
    for (const auto& [id, name] : names) fields.push_back({.fieldId = id, .scopeId = link});
  }
  Counts counts;
  if (fields.empty() || api_->nvmlDeviceGetFieldValues(gpu.device, std::ssize(fields),
                                                       fields.data()) != NVML_SUCCESS) {
    return counts;
  }
  for (const nvmlFieldValue_t& field : fields) {
    if (field.nvmlReturn != NVML_SUCCESS) continue;
    counts[names.at(field.fieldId)] +=
        field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT ? field.value.uiVal : field.value.ullVal;
  }
  return counts;
}

}  // namespace gpugate
