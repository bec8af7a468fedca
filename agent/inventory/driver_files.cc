#include "agent/inventory/driver_files.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/inventory/elf.h"
#include "agent/inventory/version.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr const char* kDriverVersionPattern = R"((\d{3,}\.\d+(?:\.\d+)?))";

// Images and older distributions may lack the link from /lib to /usr/lib.
std::string UnderLib(const Root& root, const std::string& name) {
  return root.IsFolder("/lib/" + name) ? "/lib/" + name : "/usr/lib/" + name;
}

// `folder` is one kernel's. Debian gives the module names such as nvidia-current.ko.
std::set<std::string> ModulePaths(const Root& root, const std::string& folder) {
  const RE2 module(R"((?:.*/)?nvidia(?:-(?:current|tesla|legacy|open|\d+)[\w-]*)?\.ko(?:\.\w+)?)");
  const RE2 companion(R"(-(?:uvm|drm|modeset|peermem)\.ko)");
  std::set<std::string> paths;
  const std::string index = root.Read(Join(folder, "modules.dep"), size_t{8} << 20U);
  for (std::string_view line : absl::StrSplit(index, '\n')) {
    line = line.substr(0, line.find(':'));
    if (absl::StrContains(line, "nvidia")) paths.insert(Join(folder, std::string(line)));
  }
  for (const char* place : {"updates", "updates/dkms", "extra", "extra/nvidia*", "weak-updates",
                            "kernel/nvidia*", "kernel/drivers/video"}) {
    for (const std::string& path : root.Glob(folder, absl::StrCat(place, "/nvidia*.ko*"))) {
      paths.insert(path);
    }
  }
  std::erase_if(paths, [&](const std::string& path) {
    return !RE2::FullMatch(path, module) || RE2::PartialMatch(path, companion);
  });
  return paths;
}

// A compressed module tells nothing but what its path says.
v1::KernelModuleFile DescribeModule(const Root& root, const std::string& kernel,
                                    const std::string& path) {
  constexpr size_t kLargestInfo = size_t{1} << 16U;
  v1::KernelModuleFile file;
  file.set_path(path);
  file.set_kernel(kernel);
  std::string info = ElfFile(root.Open(path)).Section(".modinfo", kLargestInfo);
  if (info.empty()) info = root.Read(path, kLargestInfo);
  const std::string version = Capture(info, absl::StrCat(R"(\bversion=)", kDriverVersionPattern));
  if (!version.empty()) *file.mutable_version() = MakeFact(version, path, "modinfo");
  const std::string license = Capture(info, R"(\blicense=(NVIDIA|Dual MIT/GPL))");
  if (!license.empty()) {
    *file.mutable_flavour() =
        MakeFact(license == "NVIDIA" ? "proprietary" : "open", path, "modinfo");
  } else if (!Capture(path, R"((/nvidia[\w-]*-open\b))").empty()) {
    *file.mutable_flavour() = MakeFact("open", path, "file name");
  }
  return file;
}

void ReadModuleFiles(const Root& root, const std::string& kernel, v1::Driver& driver) {
  for (const std::string& folder : root.Glob(UnderLib(root, "modules"), "*")) {
    if (BaseName(folder) == kernel) driver.set_modules_folder(folder);
    for (const std::string& path : ModulePaths(root, folder)) {
      *driver.add_module_files() = DescribeModule(root, BaseName(folder), path);
    }
  }
  for (const std::string& folder : root.Glob("/usr/src", "nvidia-*")) {
    const std::string version = Capture(
        BaseName(folder),
        absl::StrCat("^nvidia-(?:open-|srv-|current-|current-open-)?", kDriverVersionPattern, "$"));
    if (DottedVersion(version) <= DottedVersion(driver.module_source().value())) continue;
    *driver.mutable_module_source() = MakeFact(version, folder, "file name");
  }
}

void ReadFirmware(const Root& root, const std::string& kernel, v1::Driver& driver) {
  const std::string top = UnderLib(root, "firmware");
  // An image often has the folder with nothing in it, which says nothing of the host's.
  if (!root.List(top).empty()) driver.set_firmware_folder(top);
  // The GPU Operator points the kernel at its driver container with this parameter.
  const std::string extra =
      Capture(root.Read("/sys/module/firmware_class/parameters/path"), R"(^(/\S+))");
  if (!extra.empty() && !root.IsFolder(extra)) driver.clear_firmware_folder();
  const std::string updates = Join(top, "updates");
  for (const std::string& folder :
       std::set{extra, Join(updates, kernel), Join(updates, ""), Join(top, kernel), top + "/"}) {
    for (const std::string& path : root.Glob(folder, "nvidia/[0-9]*/gsp*.bin*")) {
      if (root.Size(path).value_or(0) == 0) continue;
      *driver.add_gsp_firmware() = MakeFact(BaseName(Parent(path)), path, "file name");
    }
  }
  const std::string parameters = "/proc/driver/nvidia/params";
  const std::string setting = Capture(root.Read(parameters), R"(\bEnableGpuFirmware: (\d+))");
  if (!setting.empty()) *driver.mutable_gsp_setting() = MakeFact(setting, parameters, "file");
}

v1::Fact FabricManager(const Site& site, const Packages& system_packages) {
  for (const Package& package : system_packages) {
    if (!Capture(package.name, R"(^(nvidia-fabric-?manager)(?:-\d+)?$)").empty()) {
      return MakeFact(Capture(package.version, R"(^([\d.]+))"), package.record, package.manager);
    }
  }
  const std::string program = site.FindProgram("nv-fabricmanager");
  const std::string banner = site.root.Read(program, size_t{64} << 20U);
  return MakeFact(Capture(banner, R"((?i)Fabric Manager version is ?: ?(\d{3}\.[\d.]+))"), program,
                  "its banner");
}

v1::Fact NvlinkSubnetManager(const Site& site, const Packages& system_packages) {
  if (const Package* package = FindPackage(system_packages, "nvlsm")) return package->VersionFact();
  const std::string usual = "/opt/nvidia/nvlsm/sbin/nvlsm";
  return MakeFact("", site.root.Exists(usual) ? usual : site.FindProgram("nvlsm"), "");
}

}  // namespace

void ReadDriverFiles(const Site& site, const Packages& system_packages, const std::string& kernel,
                     v1::Driver& driver) {
  ReadModuleFiles(site.root, kernel, driver);
  ReadFirmware(site.root, kernel, driver);
  *driver.mutable_fabric_manager() = FabricManager(site, system_packages);
  if (v1::Fact manager = NvlinkSubnetManager(site, system_packages); !manager.path().empty()) {
    *driver.mutable_nvlink_subnet_manager() = std::move(manager);
  }
  const RE2 part(
      "nvidia-(?:open|driver|dkms|kernel|headless|firmware).*|libnvidia-(?:compute|ml).*|"
      "libcuda1.*|cuda-drivers.*|firmware-nvidia-.*gsp.*|linux-modules-nvidia-.*");
  for (const Package& package : system_packages) {
    if (RE2::FullMatch(package.name, part)) {
      (*driver.mutable_packages())[package.name] = package.version;
    }
  }
}

void RecogniseLinkedCompat(const Root& root, const v1::Inventory& inventory,
                           std::vector<v1::Library>& libraries) {
  const auto picked = [&](std::string_view component) {
    return std::ranges::find_if(libraries, [&](const v1::Library& library) {
      return library.picked() && library.component() == component;
    });
  };
  const auto libcuda = picked("libcuda");
  if (libcuda == libraries.end() || !libcuda->kind().empty()) return;
  const std::string& module_text = inventory.driver().kernel_module().value();
  const DottedVersion module(module_text);
  const DottedVersion version(libcuda->version().value());
  // Whoever names a newer driver as a stack means it to run over the module that is loaded.
  if (libcuda->found_by() == "stack" && version.Contradicts(module) && version > module) {
    libcuda->set_kind("compat");
    return;
  }
  // A compat package has no NVML, whereas an upgrade that awaits its reboot replaces both.
  const auto nvml = picked("nvml");
  const DottedVersion nvml_version(nvml == libraries.end() ? "" : nvml->version().value());
  const bool in_container = inventory.host().has_container();
  if (!version.Contradicts(module) || nvml_version.Contradicts(module) ||
      (!nvml_version.known() && !in_container)) {
    return;
  }

  const std::string hosts = Join(Parent(libcuda->path()), "libcuda.so." + module_text);
  const bool has_hosts = root.Size(hosts).value_or(0) > 0;
  const bool in_compat_folder =
      std::ranges::any_of(std::vector{"cuda*/compat/", "cuda*/compat/lib*/"}, [&](auto* folder) {
        const std::string pattern = absl::StrCat(folder, "libcuda.so.", libcuda->version().value());
        return !root.Glob("/usr/local", pattern).empty();
      });
  if (in_compat_folder || (in_container && has_hosts && version > module)) {
    libcuda->set_kind("compat");
  }
  if (!has_hosts) return;
  v1::Library beside;
  beside.set_component("libcuda");
  beside.set_path(hosts);
  beside.set_real_path(root.Resolve(hosts).value_or(hosts));
  *beside.mutable_version() = MakeFact(module_text, hosts, "file name");
  beside.set_found_by(libcuda->found_by());
  beside.set_shadowed_by(libcuda->path());
  libraries.insert(libcuda + 1, std::move(beside));
}

}  // namespace gpugate
