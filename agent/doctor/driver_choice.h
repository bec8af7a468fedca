// Decides which driver a node should have. Every fix that touches the driver asks here, so that no
// two of them aim at different drivers.

#ifndef GPUGATE_AGENT_DOCTOR_DRIVER_CHOICE_H_
#define GPUGATE_AGENT_DOCTOR_DRIVER_CHOICE_H_

#include <optional>
#include <string>
#include <vector>

#include "agent/doctor/check.h"
#include "agent/inventory/cuda_tables.h"

namespace gpugate {

// A GPU that NVIDIA's driver is meant to drive, whether or not it does.
struct NodeGpu {
  std::string name;
  DottedVersion compute_capability;
  DriverRange drivers;
  const v1::PciDevice* device = nullptr;  // Null if the bus cannot be seen.
  bool works = false;                     // CUDA has just started with it.
};

// Leaves out a GPU that is bound to another driver on purpose, and an old display card beside
// newer GPUs.
std::vector<NodeGpu> GpusToDrive(const CheckContext& context);

// Either part may be unknown.
struct DriverBuild {
  std::string version;  // A whole version, or only a branch.
  std::string flavour;  // Of the kernel module: "open" or "proprietary".

  int branch() const { return DottedVersion(version)[0]; }
};

// The driver that the node would run after a reboot.
DriverBuild InstalledDriver(const CheckContext& context);

// The id and summary of a finding, or nothing if `driver` may be able to drive `gpu`.
std::optional<Diagnosis> WhyCannotDrive(const DriverBuild& driver, const NodeGpu& gpu);

struct DriverChoice {
  DriverBuild driver;  // With no version, it is the newest.
  bool must_be_installed = false;
  std::vector<NodeGpu> left_out;  // No driver can drive these together with the others.
};

// Stays as close to the installed driver as the GPUs allow.
DriverChoice ChooseDriver(const CheckContext& context);

// These name the packages of NVIDIA's repositories.
std::string HowToInstallDriver(const CheckContext& context, const DriverBuild& driver);
// Installs the chosen driver if that is necessary, and reboots.
std::string HowToRunChosenDriver(const CheckContext& context);
// Installs NVLSM too, where the board needs it.
std::string HowToInstallFabricManager(const CheckContext& context, const std::string& version);

// A line of evidence that the GPUs are joined by NVSwitch. Empty if nothing shows that they are.
std::string NvswitchEvidence(const CheckContext& context);

// Whether this is an HGX or DGX board with B100, B200 or B300 GPUs.
bool IsBlackwellBoard(const CheckContext& context);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_DRIVER_CHOICE_H_
