#include "formats/reports/inventory_text.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "formats/reports/findings_text.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string Section(std::string_view title, const Table& table) {
  return absl::StrCat(Printable(title), "\n", table.empty() ? "  none found\n" : table.Text("  "),
                      "\n");
}

std::string ValueOf(const v1::Fact& fact) {
  return fact.value().empty() ? "unknown" : fact.value();
}

std::string SourceOf(const v1::Fact& fact) {
  if (fact.source().empty() || fact.source() == "file") return fact.path();
  return fact.path().empty() ? fact.source() : absl::StrCat(fact.path(), " (", fact.source(), ")");
}

// A fact with neither a value nor a path is about something that is not there.
void AddFact(Table& table, const std::string& name, const v1::Fact& fact,
             bool even_if_absent = false) {
  if (fact.value().empty() && fact.path().empty()) {
    if (even_if_absent) table.Add({name, "not found"});
    return;
  }
  table.Add({name, ValueOf(fact), SourceOf(fact)});
}

Table HostTable(const v1::Host& host) {
  Table table({});
  AddFact(table, "os", host.os());
  AddFact(table, "kernel", host.kernel());
  AddFact(table, "container", host.container());
  AddFact(table, "wsl", host.wsl());
  for (const v1::Fact& adapter : host.rdma_devices()) AddFact(table, "rdma adapter", adapter);
  return table;
}

Table DriverTable(const v1::Inventory& inventory) {
  const v1::Driver& driver = inventory.driver();
  Table table({});
  AddFact(table, "kernel module", driver.kernel_module(), /*even_if_absent=*/true);
  AddFact(table, "module flavour", driver.module_flavour());
  AddFact(table, "user-space driver", driver.user_space(), /*even_if_absent=*/true);
  AddFact(table, "newest CUDA it supports", driver.newest_cuda());
  AddFact(table, "fabric manager", driver.fabric_manager());
  AddFact(table, "nvlink subnet manager", driver.nvlink_subnet_manager());
  for (const v1::KernelModuleFile& file : driver.module_files()) {
    table.Add({"module on disk", ValueOf(file.version()), file.path()});
  }
  for (const v1::Fact& file : driver.gsp_firmware()) AddFact(table, "gsp firmware", file);
  return table;
}

Table GpuTable(const v1::Inventory& inventory) {
  const auto on_off = [](bool known, bool on) {
    const std::string word = on ? "on" : "off";
    return known ? word : "";
  };
  Table table(
      {"BUS", "MODEL", "UUID", "SM", "VBIOS", "ECC", "MIG", "POWER LIMIT", "PCIE", "NUMA", "NOTE"});
  std::set<std::string> listed;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    listed.insert(gpu.pci_bus_id());
    table.Add({gpu.pci_bus_id(), gpu.model(), gpu.uuid(), gpu.compute_capability(), gpu.vbios(),
               on_off(gpu.has_ecc_enabled(), gpu.ecc_enabled()),
               on_off(gpu.has_mig_enabled(), gpu.mig_enabled()),
               gpu.has_power_limit_watts() ? absl::StrCat(gpu.power_limit_watts(), " W") : "",
               gpu.pcie_link(), gpu.has_numa_node() ? absl::StrCat(gpu.numa_node()) : "",
               gpu.hidden() ? "hidden by CUDA_VISIBLE_DEVICES" : ""});
  }
  for (const v1::PciDevice& device : inventory.pci_devices()) {
    if (listed.contains(device.address())) continue;
    table.Add({device.address(), device.nvswitch() ? "NVSwitch" : "device " + device.device_id(),
               "", device.compute_capability(), "", "", "", "", "", "",
               "from sysfs; driver: " + (device.driver().empty() ? "none" : device.driver())});
  }
  return table;
}

Table ToolkitTable(const v1::Inventory& inventory) {
  Table table({"VERSION", "ORIGIN", "PATH", "VERSION FROM", "ACTIVE BECAUSE"});
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    table.Add({ValueOf(toolkit.version()), toolkit.origin(), toolkit.path(),
               toolkit.version().source(), toolkit.active_because()});
  }
  return table;
}

std::string StateOf(const v1::Library& library) {
  if (library.found_by().empty()) return "not on the loader's path";
  if (!library.shadowed_by().empty()) return "shadowed";
  return (library.picked() ? "picked, by " : "also on ") + library.found_by();
}

Table LibraryTable(const v1::InstalledStack& stack) {
  Table table({"LIBRARY", "VERSION", "FROM", "STATE", "PATH", "NOTES"});
  for (const v1::Library& library : stack.libraries()) {
    std::vector<std::string> notes(library.architectures().begin(), library.architectures().end());
    if (library.has_built_for()) notes.insert(notes.begin(), "CUDA " + library.built_for().value());
    if (!library.kind().empty()) notes.push_back(library.kind());
    table.Add({library.component(), ValueOf(library.version()), library.version().source(),
               StateOf(library), library.path(), absl::StrJoin(notes, " ")});
  }
  for (const v1::Library& library : stack.bundled_libraries()) {
    table.Add({library.component(), ValueOf(library.version()), library.version().source(),
               "bundled in " + library.bundled_in(), library.path(), ""});
  }
  return table;
}

Table FrameworkTable(const v1::Inventory& inventory) {
  Table table({"STACK", "FRAMEWORK", "VERSION", "BUILT FOR CUDA", "FROM"});
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    for (const v1::Framework& framework : stack.frameworks()) {
      table.Add({stack.name(), framework.name(), ValueOf(framework.version()),
                 ValueOf(framework.built_for()), SourceOf(framework.built_for())});
    }
  }
  return table;
}

Table StackTable(const v1::Inventory& inventory) {
  Table table({"STACK", "KIND", "LOADS", "DOCTOR", "PATH"});
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    std::vector<std::string> loads;
    for (const v1::Library& library : stack.libraries()) {
      const std::string& name = library.component();
      if (library.picked() && (name == "cublas" || name == "cudnn" || name == "nccl")) {
        loads.push_back(name + " " + ValueOf(library.version()));
      }
    }
    table.Add({stack.name(), stack.kind(), absl::StrJoin(loads, ", "),
               CountFindings(stack.findings()),
               stack.path() + (stack.active_python() ? " (python3)" : "")});
  }
  return table;
}

}  // namespace

std::string InventoryText(const v1::Inventory& inventory, const std::string& stack) {
  std::string text =
      Section("Host", HostTable(inventory.host())) + Section("Driver", DriverTable(inventory));
  if (!inventory.cuda_error().empty())
    absl::StrAppend(&text, Printable(inventory.cuda_error()), "\n\n");
  text += Section("GPUs, from " + inventory.gpus_source(), GpuTable(inventory));
  text += Section("Toolkits", ToolkitTable(inventory));
  for (const v1::InstalledStack& installed : inventory.stacks()) {
    if (installed.name() != stack) continue;
    Table tools({});
    AddFact(tools, "gcc", installed.gcc(), /*even_if_absent=*/true);
    AddFact(tools, "ninja", installed.ninja(), /*even_if_absent=*/true);
    text += Section("Libraries of the stack " + stack, LibraryTable(installed)) +
            Section("Its build tools", tools);
  }
  text +=
      Section("Frameworks", FrameworkTable(inventory)) + Section("Stacks", StackTable(inventory));
  text.pop_back();
  return text;
}

}  // namespace gpugate
