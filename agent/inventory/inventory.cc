#include "agent/inventory/inventory.h"

#include <future>

#include "absl/status/status_macros.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/machine.h"
#include "agent/inventory/toolkits.h"
#include "agent/trials/runner_queries.h"
#include "common/base/printable_message.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

void InferDriverVersions(v1::Inventory& inventory) {
  v1::Driver& driver = *inventory.mutable_driver();
  const v1::Library* libcuda = PickedLibrary(inventory.stacks(0), "libcuda");
  if (libcuda != nullptr) {
    *driver.mutable_user_space() =
        libcuda->has_version() ? libcuda->version() : MakeFact("", libcuda->real_path(), "");
  }
  // libcuda sets the newest CUDA, which is why a compat libcuda raises it on an old module.
  const v1::Fact& version =
      driver.user_space().value().empty() ? driver.kernel_module() : driver.user_space();
  *driver.mutable_newest_cuda() = MakeFact(NewestCudaOf(DottedVersion(version.value())).Text(),
                                           version.path(), "NVIDIA's table of drivers");
}

// A library that was copied under its short name tells its version only once it is loaded.
void TakeLoadedVersion(const v1::Stack& loaded, v1::Library& library) {
  const std::string& component = library.component();
  if (!library.has_version() && loaded.versions().contains(component) &&
      loaded.paths().contains(component) &&
      Parent(loaded.paths().at(component)) == Parent(library.real_path()) && library.picked()) {
    *library.mutable_version() =
        MakeFact(loaded.versions().at(component), library.real_path(), "asking it");
  }
}

}  // namespace

v1::Inventory ReadInventory(const Site& site, const std::vector<StackConfig>& configs) {
  std::vector<std::string> configured_roots;
  configured_roots.reserve(configs.size());
  for (const StackConfig& config : configs) configured_roots.push_back(config.root);
  const Packages system_packages = ReadSystemPackages(site.root);
  const std::vector<PythonEnvironment> environments =
      FindPythonEnvironments(site, configured_roots);

  v1::Inventory inventory;
  *inventory.mutable_host() = ReadHost(site);
  *inventory.mutable_driver() = ReadDriver(site, system_packages);
  for (v1::PciDevice& device : ReadPciDevices(site.root))
    *inventory.add_pci_devices() = std::move(device);
  if (!site.live) {
    inventory.set_gpus_source("/proc/driver/nvidia/gpus");
    for (v1::Gpu& gpu : ReadGpus(site.root)) {
      CompleteGpu(site.root, gpu);
      *inventory.add_gpus() = std::move(gpu);
    }
  }
  FindToolkits(site, system_packages, environments, configured_roots, inventory);
  FindStacks(site, system_packages, environments, configs, inventory);
  InferDriverVersions(inventory);
  MakePrintable(inventory);
  return inventory;
}

absl::StatusOr<v1::Inventory> TakeInventory(const RunnerOptions& runner,
                                            const std::vector<StackConfig>& configs) {
  const Site site = {.environment = runner.environment, .live = true};
  std::future<v1::Inventory> files =
      std::async(std::launch::async, [&] { return ReadInventory(site, configs); });
  ASSIGN_OR_RETURN(const auto machine, ProbeMachine(runner, std::string(kDefaultStack)));
  v1::Inventory inventory = files.get();
  ApplyProbe(machine, inventory);
  return inventory;
}

void ApplyProbe(const runner::v1::Machine& machine, v1::Inventory& inventory) {
  *inventory.mutable_default_stack() = machine.stack();
  inventory.set_cuda_error(machine.cuda_error());
  inventory.set_gpus_source("NVML and CUDA");
  *inventory.mutable_gpus() = machine.gpus();
  for (v1::Gpu& gpu : *inventory.mutable_gpus()) CompleteGpu(Root(), gpu);

  v1::Driver& driver = *inventory.mutable_driver();
  driver.set_probed(!machine.unanswered());
  driver.clear_cuda_status();
  if (machine.has_cuda_status()) driver.set_cuda_status(machine.cuda_status());
  if (!machine.newest_cuda().empty()) {
    *driver.mutable_newest_cuda() =
        MakeFact(machine.newest_cuda(), driver.user_space().path(), "cuDriverGetVersion");
  }
  for (v1::InstalledStack& stack : *inventory.mutable_stacks()) {
    for (v1::Library& library : *stack.mutable_libraries())
      TakeLoadedVersion(machine.stack(), library);
  }
  // In WSL, no file has the driver's version in its name.
  const auto& versions = machine.stack().versions();
  if (driver.user_space().value().empty() && machine.cuda_error().empty() &&
      versions.contains("driver")) {
    *driver.mutable_user_space() =
        MakeFact(versions.at("driver"), driver.user_space().path(), "NVML");
  }
}

}  // namespace gpugate
