#ifndef GPUGATE_TESTS_AGENT_DOCTOR_DOCTOR_FIXTURE_H_
#define GPUGATE_TESTS_AGENT_DOCTOR_DOCTOR_FIXTURE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/doctor.h"
#include "agent/doctor/driver_change.h"
#include "agent/inventory/inventory.h"
#include "tests/support/testing.h"
#include "tests/support/tree.h"

namespace gpugate {

inline constexpr const char* kCuda = "/usr/local/cuda-12.4";

// Starts each test on a healthy machine: an H100, driver 550 and CUDA 12.4.
class DoctorTest : public testing::Test {
 protected:
  DoctorTest() {
    tree_.Driver("550.90.07").Gpu("NVIDIA H100 80GB HBM3", "0x2330").Toolkit(kCuda, "12.4");
    tree_.Link("/usr/local/cuda", kCuda)
        .File("/etc/ld.so.conf.d/cuda.conf", "/usr/local/cuda/lib64\n");
  }

  // As if a runner had called cuInit and got `status`.
  void CudaSays(int status) { cuda_status_ = status; }

  v1::Inventory Inventory() const {
    v1::Inventory inventory = tree_.Inventory();
    if (!cuda_status_) return inventory;
    runner::v1::Machine machine;
    *machine.mutable_gpus() = inventory.gpus();
    machine.set_cuda_status(*cuda_status_);
    if (*cuda_status_ != 0)
      machine.set_cuda_error(absl::StrCat("CUDA cannot start: error ", *cuda_status_));
    ApplyProbe(machine, inventory);
    Diagnose(inventory);
    return inventory;
  }

  // Each as "error ID: SUMMARY | EVIDENCE | FIX".
  template <typename Range>
  static std::vector<std::string> Describe(const Range& findings) {
    std::vector<std::string> lines;
    for (const v1::Finding& finding : findings) {
      EXPECT_THAT(finding.evidence(), Not(IsEmpty()));
      lines.push_back(absl::StrCat(finding.severity() == v1::SEVERITY_ERROR ? "error " : "warning ",
                                   finding.id(), ": ", finding.summary(), " | ",
                                   absl::StrJoin(finding.evidence(), "; "), " | ", finding.fix()));
    }
    return lines;
  }

  // Those of the default stack; or once `new_driver_` is set, what that driver would break.
  std::vector<std::string> Findings() const {
    const v1::Inventory inventory = Inventory();
    if (new_driver_.version.empty()) return Describe(inventory.stacks(0).findings());
    return Describe(WhatWouldBreak(new_driver_, inventory, "default"));
  }

  void UseGpus(int count, const std::string& model, const std::string& device_id) {
    tree_.Remove("/sys").Remove("/proc/driver/nvidia/gpus");
    for (int slot = 1; slot <= count; ++slot) tree_.Gpu(model, device_id, slot);
  }
  void AddNvswitch() {
    const std::string nvswitch = "/sys/bus/pci/devices/0000:70:00.0";
    tree_.File(nvswitch + "/vendor", "0x10de\n")
        .File(nvswitch + "/device", "0x22a3\n")
        .File(nvswitch + "/class", "0x068000\n");
  }
  void UseToolkit(const std::string& version) { tree_.Remove(kCuda).Toolkit(kCuda, version); }
  void UseGcc(const std::string& major) {
    tree_.File("/usr/bin/x86_64-linux-gnu-gcc-" + major)
        .Link("/usr/bin/gcc", "x86_64-linux-gnu-gcc-" + major);
  }

  Tree tree_;
  std::optional<int> cuda_status_;
  DriverChange new_driver_;
};

#define EXPECT_HEALTHY() EXPECT_THAT(Findings(), IsEmpty())
#define EXPECT_FINDING(pattern) \
  EXPECT_THAT(Findings(), ElementsAre(testing::ContainsRegex(pattern)))

}  // namespace gpugate

#endif  // GPUGATE_TESTS_AGENT_DOCTOR_DOCTOR_FIXTURE_H_
