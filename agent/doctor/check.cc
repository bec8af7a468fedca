#include "agent/doctor/check.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/toolkits.h"

namespace gpugate {

bool CheckContext::Gpu::is_geforce() const {
  return absl::StrContains(name, "GeForce") || absl::StrContainsIgnoreCase(name, "TITAN");
}

CheckContext::CheckContext(const v1::Inventory& node, const v1::InstalledStack& examined)
    : inventory(node),
      stack(examined),
      driver(node.driver()),
      toolkit(examined.toolkit().empty() ? ActiveToolkit(node)
                                         : FindToolkit(node, examined.toolkit())),
      libcuda(PickedLibrary(examined, "libcuda")),
      module(driver.kernel_module().value()),
      newest_cuda(driver.newest_cuda().value()) {
  // A compat libcuda that is older than the module has a finding of its own, and limits nothing.
  if (libcuda != nullptr && libcuda->kind() == "compat" && module.known() &&
      DottedVersion(libcuda->version().value())[0] < module[0]) {
    newest_cuda = NewestCudaOf(module);
  }
  for (const v1::Gpu& gpu : node.gpus()) {
    if (!gpu.hidden()) gpus.push_back({gpu.model(), DottedVersion(gpu.compute_capability())});
  }
  for (const v1::PciDevice& device : node.pci_devices()) {
    if (!node.gpus().empty() || device.nvswitch() || device.driver() != "nvidia") continue;
    gpus.push_back({"the GPU at " + device.address(), DottedVersion(device.compute_capability())});
  }
}

bool CheckContext::CuInitReturned(int status) const {
  const v1::Library* tried = PickedLibrary(inventory.stacks(0), "libcuda");
  const bool same =
      libcuda == nullptr || tried == nullptr || libcuda->real_path() == tried->real_path();
  return same && driver.has_cuda_status() && driver.cuda_status() == status;
}

bool CheckContext::HasModule(std::string_view name) const {
  return absl::StrContains(" " + driver.loaded_modules().value() + " ",
                           absl::StrCat(" ", name, " "));
}

std::string CheckContext::Variable(const std::string& name) const {
  const auto& environment = inventory.host().environment();
  return environment.contains(name) ? environment.at(name) : "";
}

const v1::Library* CheckContext::MatchingCopyBehind(const v1::Library& library) const {
  for (const v1::Library& other : stack.libraries()) {
    if (other.shadowed_by() == library.path() && other.kind().empty() && module.known() &&
        DottedVersion(other.version().value()) == module) {
      return &other;
    }
  }
  return nullptr;
}

const v1::InstalledStack* CheckContext::ActivePython() const {
  const auto python = std::ranges::find_if(inventory.stacks(), &v1::InstalledStack::active_python);
  return is_default() && python != inventory.stacks().end() ? &*python : nullptr;
}

Fix CheckContext::HowToAvoid(const v1::Library& library) const {
  const std::string folder = Parent(library.path());
  if (library.found_by() == "LD_PRELOAD") return "unset LD_PRELOAD";
  // No ldconfig follows, because it would point the link at the newer file again.
  if (const v1::Library* right = MatchingCopyBehind(library);
      right != nullptr && Parent(right->path()) == folder) {
    return absl::StrCat("sudo ln -sf ", Quoted(BaseName(right->path())), " ",
                        Quoted(library.path()));
  }
  if (library.found_by() == "LD_LIBRARY_PATH") return Fix::TakeOffLibraryPath(folder);
  // A folder that holds nothing else can leave the loader's configuration. A file in a shared
  // folder must be moved instead.
  const bool own_folder = BaseName(folder) == "stubs" || absl::StrContains(folder, "/compat");
  if (own_folder && !library.configured_in().empty()) {
    const std::string pattern =
        absl::StrReplaceAll(folder, {{"\\", "\\\\"}, {"|", "\\|"}, {"[", "\\["}});
    return absl::StrCat("sudo sed -i ", Quoted("\\|^" + pattern + "|d"), " ",
                        Quoted(library.configured_in()), " && sudo ldconfig");
  }
  return absl::StrCat("sudo mv ", Quoted(library.path()), " ",
                      Quoted(Join(folder, "disabled-" + BaseName(library.path()))),
                      " && sudo ldconfig");
}

std::string CheckContext::HowToInstall(std::string_view deb, std::string_view rpm) const {
  return inventory.host().package_manager() == "dnf" ? absl::StrCat("sudo dnf install ", rpm)
                                                     : absl::StrCat("sudo apt-get install ", deb);
}

std::string CheckContext::Pip() const {
  return Quoted(stack.python().empty() ? "python3" : stack.python()) + " -m pip";
}

Findings RunChecks(const std::vector<Check>& checks, const CheckContext& context) {
  Findings findings;
  for (const v1::InstalledStack* stack : {&context.stack, context.ActivePython()}) {
    if (stack == nullptr) continue;
    const CheckContext each(context.inventory, *stack);
    for (const Check check : checks) std::ranges::move(check(each), std::back_inserter(findings));
  }
  return findings;
}

}  // namespace gpugate
