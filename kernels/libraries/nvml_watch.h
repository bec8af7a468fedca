#ifndef GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_
#define GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpugate/runner/v1/runner.pb.h"
#include "kernels/libraries/gpu_errors.h"

struct nvmlDevice_st;
struct nvmlEventSet_st;

namespace gpugate {

struct NvmlApi;

// Watches every GPU for hardware errors and for other jobs, with no context on any.
class NvmlWatch {
 public:
  NvmlWatch();
  explicit NvmlWatch(const NvmlApi* api);

  // The errors are those since it last looked for any, or since it was made.
  runner::v1::GpuReadings Look(bool for_errors);

 private:
  struct Watched {
    nvmlDevice_st* device = nullptr;
    bool hears_xids = false;
    std::vector<unsigned> links;
    std::set<unsigned> hidden_instances;  // The ids of GPU instances that are somebody else's.
    ErrorCounters ecc;
    ErrorCounters nvlink;
  };

  ErrorCounters ReadEcc(const Watched& gpu) const;
  ErrorCounters ReadNvlink(const Watched& gpu) const;
  void NoteErrors(runner::v1::GpuReadings& readings);

  const NvmlApi* api_;  // Null if NVML does not start.
  nvmlEventSet_st* events_ = nullptr;
  std::map<std::string, Watched> gpus_;
  absl::Time counted_at_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_
