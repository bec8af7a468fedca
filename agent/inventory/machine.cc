#include "agent/inventory/machine.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/driver_files.h"

namespace gpugate {
namespace {

constexpr const char* kPciDevices = "/sys/bus/pci/devices";

v1::Fact FactFrom(const Root& root, const std::string& file, const std::string& pattern) {
  return MakeFact(Capture(root.Read(file), pattern), file, "file");
}

v1::Fact FirstKnown(std::initializer_list<v1::Fact> facts) {
  const auto* known =
      std::ranges::find_if(facts, [](const v1::Fact& fact) { return !fact.value().empty(); });
  return known == facts.end() ? v1::Fact() : *known;
}

v1::Fact Marker(const Root& root, const std::string& path, std::string_view meaning) {
  return root.Exists(path) ? MakeFact(meaning, path, "it exists") : v1::Fact();
}

v1::Fact SharedMemory(const Root& root) {
  for (const char* file : {"/proc/self/mounts", "/proc/mounts"}) {
    // The last mount is the one in force.
    const std::string mount = Capture(root.Read(file), R"((?s).*\s/dev/shm tmpfs (\S*))");
    uint64_t size = 0;
    if (!absl::SimpleAtoi(Capture(mount, R"(size=(\d{1,12})[kmg])"), &size)) continue;
    const size_t unit = std::string_view("kmg").find(Capture(mount, R"(size=\d+([kmg]))"));
    return MakeFact(absl::StrCat(size << (10 * (unit + 1))), file, "file");
  }
  return {};
}

int HexFile(const Root& root, const std::string& file) {
  int value = 0;
  return absl::SimpleHexAtoi(root.Read(file), &value) ? value : -1;
}

// Walks a bridge's extended capabilities to Access Control Services.
bool RedirectsPeerTraffic(const std::string& config) {
  constexpr uint32_t kAcs = 0x000d;
  constexpr uint32_t kRedirects = 0x000c;  // Of requests and of completions.
  const auto word = [&](size_t offset) {
    uint32_t value = 0;
    if (offset + sizeof(value) <= config.size())
      std::memcpy(&value, &config[offset], sizeof(value));
    return value;
  };
  size_t offset = 0x100;
  for (int steps = 0; offset >= 0x100 && steps < 256; ++steps) {
    if ((word(offset) & 0xffffU) == kAcs) return ((word(offset + 4) >> 16U) & kRedirects) != 0;
    offset = word(offset) >> 20U;
  }
  return false;
}

v1::Fact Acs(const Root& root, const std::string& device) {
  const auto is_device = [](const std::string& path) {
    return !Capture(BaseName(path), R"(^(\w+:\w\w:\w\w\.\d)$)").empty();
  };
  // The root port is left out, since traffic that reaches it passes through the CPU anyway.
  for (std::string bridge = Parent(root.Resolve(device).value_or("")); is_device(Parent(bridge));
       bridge = Parent(bridge)) {
    const std::string config = Join(bridge, "config");
    if (RedirectsPeerTraffic(root.Read(config))) return MakeFact(BaseName(bridge), config, "file");
  }
  return {};
}

v1::Fact Iommu(const Root& root, const std::string& device) {
  const std::string type = Join(device, "iommu_group/type");
  if (root.Exists(type)) return FactFrom(root, type, "^(DMA(?:-FQ)?)");
  const std::string options = root.Read("/proc/cmdline");
  if (!Capture(options, R"((iommu=pt|iommu\.passthrough=1))").empty()) return {};
  return FactFrom(root, "/proc/cmdline", R"(((?:intel|amd)_iommu=on))");
}

// Whether an adapter could carry the GPUs' traffic. Ordinary Ethernet cards have an RDMA device
// too, so RoCE counts only at the speeds of a GPU fabric.
bool IsFabricAdapter(const Root& root, const std::string& adapter) {
  constexpr int kMellanox = 0x15b3;
  constexpr int kSlowestRoceFabric = 200;  // In Gb/s.
  const int vendor = HexFile(root, Join(adapter, "device/vendor"));
  if (vendor >= 0 && vendor != kMellanox) return false;
  const std::vector<std::string> ports = root.Glob(adapter, "ports/*");
  return ports.empty() || std::ranges::any_of(ports, [&](const std::string& port) {
           return !absl::StrContains(root.Read(Join(port, "state")), "DOWN") &&
                  (!root.Read(Join(port, "link_layer")).starts_with("Ethernet") ||
                   DottedVersion(root.Read(Join(port, "rate")))[0] >= kSlowestRoceFabric);
         });
}

v1::Fact KernelRelease(const Root& root) {
  return FirstKnown({FactFrom(root, "/proc/sys/kernel/osrelease", R"((\S+))"),
                     FactFrom(root, "/proc/version", R"(Linux version (\S+))")});
}

}  // namespace

v1::Host ReadHost(const Site& site) {
  const Root& root = site.root;
  v1::Host host;
  *host.mutable_kernel() = KernelRelease(root);
  const std::string pretty_name = R"re((?m)^PRETTY_NAME=["']?([^"'\r\n]+))re";
  *host.mutable_os() = FirstKnown({FactFrom(root, "/etc/os-release", pretty_name),
                                   FactFrom(root, "/usr/lib/os-release", pretty_name)});
  const v1::Fact container = FirstKnown(
      {Marker(root, "/.dockerenv", "docker"), Marker(root, "/run/.containerenv", "podman"),
       Marker(root, "/.singularity.d", "apptainer"),
       Marker(root, "/var/run/secrets/kubernetes.io", "kubernetes"),
       MakeFact(site.Variable("KUBERNETES_SERVICE_HOST").empty() ? "" : "kubernetes", "",
                "environment"),
       MakeFact(site.Variable("container"), "", "environment"),
       FactFrom(root, "/proc/1/cgroup", "(kubepods|docker|containerd|lxc)[-/.]")});
  if (!container.value().empty()) *host.mutable_container() = container;
  if (absl::StrContainsIgnoreCase(host.kernel().value(), "microsoft")) {
    *host.mutable_wsl() = MakeFact("WSL", host.kernel().path(), "the kernel's name");
  } else if (root.Exists("/usr/lib/wsl/lib")) {
    *host.mutable_wsl() = Marker(root, "/usr/lib/wsl/lib", "WSL");
  }
  *host.mutable_shared_memory() = SharedMemory(root);
  if (root.Exists("/var/lib/rpm") || root.Exists("/usr/lib/sysimage/rpm"))
    host.set_package_manager("dnf");
  if (root.Exists("/var/lib/dpkg/status")) host.set_package_manager("apt");
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_HOME", "CUDA_PATH",
                           "CUDA_VISIBLE_DEVICES", "CONDA_PREFIX", "VIRTUAL_ENV", "NCCL_HOME"}) {
    if (site.environment.contains(name)) (*host.mutable_environment())[name] = site.Variable(name);
  }
  for (const std::string& adapter : root.Glob("/sys/class/infiniband", "*")) {
    if (IsFabricAdapter(root, adapter)) {
      *host.add_rdma_devices() = MakeFact(BaseName(adapter), adapter, "it exists");
    }
  }
  return host;
}

v1::Driver ReadDriver(const Site& site, const Packages& system_packages) {
  const Root& root = site.root;
  v1::Driver driver;
  const std::string file = "/proc/driver/nvidia/version";
  // What follows the number shows that it was not cut short.
  *driver.mutable_kernel_module() =
      FirstKnown({FactFrom(root, file, R"(NVRM version:[^\n]*?\s(\d{3,}\.\d+(?:\.\d+)?)\s+\S)"),
                  FactFrom(root, "/sys/module/nvidia/version", R"(^(\d{3,}\.\d+(?:\.\d+)?)\s)")});
  const std::string module = Capture(root.Read(file), "NVRM version:([^\n]*Kernel Module)");
  if (!module.empty()) {
    *driver.mutable_module_flavour() =
        MakeFact(absl::StrContains(module, "Open") ? "open" : "proprietary", file, "file");
  }
  if (const std::string modules = root.Read("/proc/modules"); !modules.empty()) {
    std::vector<std::string> loaded = {"ib_umad", "nouveau",        "nv_peer_mem",
                                       "nvidia",  "nvidia_peermem", "nvidia_uvm"};
    std::erase_if(loaded, [&](const std::string& name) {
      // One that is built into the kernel is not in the list, but its devices show.
      const bool built_in = name == "ib_umad" && root.Exists("/sys/class/infiniband_mad");
      return !built_in && !absl::StrContains("\n" + modules, "\n" + name + " ");
    });
    *driver.mutable_loaded_modules() =
        MakeFact(absl::StrJoin(loaded, " "), "/proc/modules", "file");
  }
  driver.set_has_uvm_device(root.Exists("/dev/nvidia-uvm"));
  driver.set_has_nvidia_modprobe(root.Exists("/usr/bin/nvidia-modprobe"));
  ReadDriverFiles(site, system_packages, KernelRelease(root).value(), driver);
  return driver;
}

std::vector<v1::PciDevice> ReadPciDevices(const Root& root) {
  constexpr int kNvidia = 0x10de;
  constexpr int kFirstNvswitch = 0x1ac0;  // Old chipsets have the same class.
  std::vector<v1::PciDevice> devices;
  for (const std::string& path : root.Glob(kPciDevices, "*")) {
    if (HexFile(root, Join(path, "vendor")) != kNvidia) continue;
    const int id = HexFile(root, Join(path, "device"));
    const int type = HexFile(root, Join(path, "class")) / 0x100;
    const bool nvswitch = type == 0x0680 && (id >= kFirstNvswitch || id < 0);
    if (!nvswitch && type != 0x0300 && type != 0x0302) continue;
    v1::PciDevice& device = devices.emplace_back();
    device.set_address(BaseName(path));
    device.set_device_id(absl::StripAsciiWhitespace(root.Read(Join(path, "device"))));
    device.set_nvswitch(nvswitch);
    device.set_driver(root.LinkName(Join(path, "driver")));
    if (nvswitch) continue;
    device.set_compute_capability(ComputeCapabilityOfDevice(id).Text());
    if (const v1::Fact iommu = Iommu(root, path); !iommu.value().empty())
      *device.mutable_iommu() = iommu;
    if (const v1::Fact acs = Acs(root, path); !acs.value().empty()) *device.mutable_acs() = acs;
  }
  // A container may see the switches' device files and not the bus.
  if (std::ranges::none_of(devices, &v1::PciDevice::nvswitch)) {
    std::vector<std::string> switches = root.Glob("/proc/driver/nvidia-nvswitch/devices", "*");
    if (switches.empty()) switches = root.Glob("/dev", "nvidia-nvswitch[0-9]*");
    for (const std::string& path : switches) {
      devices.emplace_back().set_address(BaseName(path));
      devices.back().set_nvswitch(true);
    }
  }
  return devices;
}

std::vector<v1::Gpu> ReadGpus(const Root& root) {
  std::vector<v1::Gpu> gpus;
  for (const std::string& file : root.Glob("/proc/driver/nvidia/gpus", "*/information")) {
    const std::string text = root.Read(file);
    const auto field = [&](std::string_view name) {
      // The driver writes question marks for what it has not read yet.
      return Capture(text, absl::StrCat("(?m)^", name, R"(:[ \t]*([^?\s][^?\r\n]*?)\s*$)"));
    };
    v1::Gpu& gpu = gpus.emplace_back();
    gpu.set_pci_bus_id(BaseName(Parent(file)));
    gpu.set_model(field("Model"));
    gpu.set_uuid(field("GPU UUID"));
    gpu.set_vbios(field("Video BIOS"));
  }
  return gpus;
}

void CompleteGpu(const Root& root, v1::Gpu& gpu) {
  const std::string device = Join(kPciDevices, gpu.pci_bus_id());
  if (int node = 0; absl::SimpleAtoi(root.Read(Join(device, "numa_node")), &node) && node >= 0) {
    gpu.set_numa_node(node);
  }
  if (gpu.compute_capability().empty()) {
    DottedVersion capability = ComputeCapabilityOfModel(gpu.model());
    if (!capability.known())
      capability = ComputeCapabilityOfDevice(HexFile(root, Join(device, "device")));
    gpu.set_compute_capability(capability.Text());
  }
  const std::string speed = Capture(root.Read(Join(device, "max_link_speed")), R"(^([\d.]+ GT/s))");
  const std::string width = Capture(root.Read(Join(device, "max_link_width")), R"(^([1-9]\d?)\b)");
  if (gpu.pcie_link().empty() && !speed.empty() && !width.empty()) {
    gpu.set_pcie_link(absl::StrCat(speed, " x", width));
  }
}

}  // namespace gpugate
