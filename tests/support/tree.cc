#include "tests/support/tree.h"

#include <elf.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/doctor.h"
#include "agent/inventory/inventory.h"
#include "agent/inventory/version.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace fs = std::filesystem;
namespace {

template <typename Struct>
std::string BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// An ELF file with only a dynamic section, and one table for its strings and its sections' names.
std::string SharedLibrary(const std::vector<std::string>& needed, const std::string& run_path) {
  std::string strings(".dynstr\0.dynamic\0", 17);
  std::string dynamic;
  const auto add = [&](Elf64_Sxword tag, const std::string& text) {
    dynamic += BytesOf(Elf64_Dyn{.d_tag = tag, .d_un = {.d_val = strings.size()}});
    strings += text + '\0';
  };
  for (const std::string& name : needed) add(DT_NEEDED, name);
  if (!run_path.empty()) add(DT_RUNPATH, run_path);
  const size_t start = sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Shdr));
  return BytesOf(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                            .e_shoff = sizeof(Elf64_Ehdr),
                            .e_shnum = 2}) +
         BytesOf(Elf64_Shdr{.sh_offset = start, .sh_size = strings.size()}) +
         BytesOf(Elf64_Shdr{
             .sh_name = 8, .sh_offset = start + strings.size(), .sh_size = dynamic.size()}) +
         strings + dynamic;
}

}  // namespace

Tree& Tree::File(const std::string& path, std::string_view contents) {
  WriteFile(folder_.path() / path.substr(1), contents);
  return *this;
}

Tree& Tree::Link(const std::string& path, const std::string& target) {
  Remove(path);
  const fs::path link = folder_.path() / path.substr(1);
  fs::create_directories(link.parent_path());
  fs::create_symlink(target, link);
  return *this;
}

Tree& Tree::Remove(const std::string& path) {
  fs::remove_all(folder_.path() / path.substr(1));
  return *this;
}

Tree& Tree::Env(const std::string& name, const std::string& value) {
  environment_[name] = value;
  return *this;
}

Tree& Tree::Library(const std::string& folder, const std::string& stem,
                    const std::string& version) {
  const int major = DottedVersion(version)[0];
  const std::string file = absl::StrCat(stem, ".so.", version);
  return File(Join(folder, file))
      .Link(absl::StrCat(folder, "/", stem, ".so.", major >= 100 ? 1 : major), file);
}

Tree& Tree::Module(const std::string& version, bool open) {
  File("/proc/modules",
       "nvidia_uvm 1896448 0 - Live 0x0\nnvidia 14495744 1 nvidia_uvm, Live 0x0\n");
  return File("/proc/driver/nvidia/version",
              absl::StrCat("NVRM version: NVIDIA UNIX ",
                           open ? "Open Kernel Module for x86_64  " : "x86_64 Kernel Module  ",
                           version, "  Release Build\nGCC version:  gcc version 12.3.0\n"));
}

Tree& Tree::UserSpace(const std::string& version, const std::string& folder) {
  return Library(folder, "libcuda", version).Library(folder, "libnvidia-ml", version);
}

Tree& Tree::Gpu(const std::string& model, const std::string& device_id, int slot,
                const std::string& driver) {
  const std::string address = absl::StrFormat("0000:%02d:00.0", slot);
  const std::string device = "/sys/devices/pci0000:00/0000:00:01.0/0000:80:00.0/" + address;
  File(device + "/vendor", "0x10de\n").File(device + "/device", device_id + "\n");
  File(device + "/class", "0x030200\n").File(device + "/numa_node", "1\n");
  Link("/sys/bus/pci/devices/" + address, device).Remove(device + "/driver");
  if (!driver.empty()) Link(device + "/driver", "../../../bus/pci/drivers/" + driver);
  const std::string folder = "/proc/driver/nvidia/gpus/" + address;
  if (driver != "nvidia") return Remove(folder);
  return File(
      folder + "/information",
      absl::StrFormat(
          "Model: \t\t %s\nIRQ:   \t\t 41\nGPU UUID: \t GPU-%d\nVideo BIOS: \t 96.00.a5.00.1a\n",
          model, slot));
}

Tree& Tree::Toolkit(const std::string& path, const std::string& version) {
  const DottedVersion cuda(version);
  const std::string target = path + "/targets/x86_64-linux";
  File(path + "/bin/nvcc").Link(path + "/lib64", "targets/x86_64-linux/lib");
  Link(path + "/include", "targets/x86_64-linux/include");
  File(path + "/version.json",
       absl::StrCat(R"({"cuda": {"name": "CUDA SDK", "version": ")", version, R"(.1"}})"));
  File(target + "/include/cuda.h",
       absl::StrCat("#define CUDA_VERSION ", (1000 * cuda[0]) + (10 * cuda[1]), "\n"));
  File(target + "/include/cuda_runtime.h")
      .File(target + "/include/crt/host_config.h", "#if __GNUC__ > 13\n");
  Library(target + "/lib", "libcudart", version + ".127")
      .Library(target + "/lib", "libcublas", version + ".5.8");
  Link(target + "/lib/libcudart.so", absl::StrCat("libcudart.so.", cuda[0]));
  return File(target + "/lib/libcudart_static.a")
      .File(target + "/lib/libcudadevrt.a")
      .File(target + "/lib/stubs/libcuda.so");
}

Tree& Tree::Deb(const std::string& name, const std::string& version) {
  absl::StrAppendFormat(&dpkg_status_, "Package: %s\nStatus: install ok installed\nVersion: %s\n\n",
                        name, version);
  return File("/var/lib/dpkg/status", dpkg_status_);
}

Tree& Tree::Wheel(const std::string& name, const std::string& version, const std::string& file,
                  std::string_view contents) {
  File("/opt/venv/pyvenv.cfg").File("/opt/venv/bin/python3").Env("VIRTUAL_ENV", "/opt/venv");
  if (!file.empty()) File(Join(kSitePackages, file), contents);
  return File(absl::StrCat(kSitePackages, "/", name, "-", version, ".dist-info/RECORD"),
              absl::StrCat("nvidia/__init__.py,sha256=x,0\r\n", file, ",sha256=x,", contents.size(),
                           "\r\n"));
}

Tree& Tree::PyTorch(const std::string& cuda) {
  const int major = DottedVersion(cuda)[0];
  Wheel("torch", "2.7.0", "torch/version.py",
        "debug = False\ncuda: Optional[str] = '" + cuda + "'\n");
  return Wheel(
      major == 13 ? "nvidia_cuda_runtime" : absl::StrCat("nvidia_cuda_runtime_cu", major),
      cuda + ".77",
      absl::StrCat("nvidia/", major == 13 ? "cu13" : "cuda_runtime", "/lib/libcudart.so.", major));
}

Tree& Tree::Requires(const std::string& wheel, const std::string& requirement) {
  return Append(Join(kSitePackages, wheel + ".dist-info/METADATA"),
                "Requires-Dist: " + requirement);
}

Tree& Tree::Binary(const std::string& wheel, const std::string& file,
                   const std::vector<std::string>& needed, size_t padding,
                   const std::string& run_path) {
  const std::string contents = SharedLibrary(needed, run_path) + std::string(padding, '\0');
  return File(Join(kSitePackages, file), contents)
      .Append(Join(kSitePackages, wheel + ".dist-info/RECORD"),
              absl::StrCat(file, ",sha256=x,", contents.size()));
}

Tree& Tree::Append(const std::string& path, std::string_view line) {
  return File(path, absl::StrCat(Root(folder_.path()).Read(path), line, "\r\n"));
}

v1::Inventory Tree::Inventory() const {
  v1::Inventory inventory =
      ReadInventory({.root = Root(folder_.path()), .environment = environment_});
  Diagnose(inventory);
  return inventory;
}

}  // namespace gpugate
