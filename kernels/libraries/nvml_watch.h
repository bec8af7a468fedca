#ifndef GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_
#define GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "gpugate/runner/v1/runner.pb.h"

struct nvmlDevice_st;
struct nvmlEventSet_st;

namespace gpugate {

struct NvmlApi;

// Watches every GPU for hardware errors and for other jobs, with no context on any.
class NvmlWatch {
 public:
  NvmlWatch();

  // The errors are those since it last looked for any, or since it was made.
  runner::v1::GpuReadings Look(bool for_errors);

 private:
  // By what they count, such as "corrected ECC errors".
  using Counts = std::map<std::string, uint64_t>;

  struct Watched {
    nvmlDevice_st* device = nullptr;
    bool hears_xids = false;
    std::vector<unsigned> links;
    Counts ecc;
    Counts nvlink;
  };

  Counts ReadEcc(const Watched& gpu) const;
  Counts ReadNvlink(const Watched& gpu) const;
  void NoteErrors(runner::v1::GpuReadings& readings);

  const NvmlApi* api_;  // Null if NVML does not start.
  nvmlEventSet_st* events_ = nullptr;
  std::map<std::string, Watched> gpus_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NVML_WATCH_H_
