// Which drivers, CUDA releases and GPUs work together, according to NVIDIA's documents. Anything
// newer than these tables is unknown.

#ifndef GPUGATE_AGENT_INVENTORY_CUDA_TABLES_H_
#define GPUGATE_AGENT_INVENTORY_CUDA_TABLES_H_

#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "agent/inventory/version.h"

namespace gpugate {

// Whether the tables know the major version of a CUDA release.
bool IsKnownMajor(const DottedVersion& cuda);
bool IsKnownRelease(const DottedVersion& cuda);

// The newest CUDA that a driver supports.
DottedVersion NewestCudaOf(const DottedVersion& driver);

// The driver that came with a CUDA release.
DottedVersion DriverOf(const DottedVersion& cuda);

// The oldest driver that a CUDA release runs on at all.
DottedVersion OldestDriverFor(const DottedVersion& cuda);

enum class GpuSupport {
  kUnknown,
  kNative,
  kCompatible,  // It cannot target the GPU, but its code for an earlier one of the family runs.
  kGpuTooNew,
  kGpuTooOld,
};
GpuSupport SupportFor(const DottedVersion& cuda, const DottedVersion& compute_capability);

// The drivers that can drive a GPU. A branch is the first number of a driver's version.
struct DriverRange {
  static constexpr int kStillSupported = std::numeric_limits<int>::max();

  int first_branch = 0;
  int last_branch = kStillSupported;
  // The two flavours of the kernel module.
  bool open = true;
  bool proprietary = true;
};

// Every driver, if the compute capability is unknown.
DriverRange DriversFor(const DottedVersion& compute_capability);

inline constexpr int kFirstOpenBranch = 515;
inline constexpr int kFirstOpenByDefaultBranch = 560;
inline constexpr int kLastProprietaryBranch = 610;

// Whether any of `architectures` ("sm_80", "compute_90") runs on a GPU.
bool RunsOn(std::span<const std::string> architectures, const DottedVersion& compute_capability);

// These serve when there is no driver to ask.
DottedVersion ComputeCapabilityOfDevice(int pci_device_id);
DottedVersion ComputeCapabilityOfModel(std::string_view model);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_CUDA_TABLES_H_
