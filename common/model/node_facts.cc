#include "common/model/node_facts.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpugate {
namespace {

std::string OrUnknown(const v1::Fact& fact) {
  return fact.value().empty() ? "unknown" : fact.value();
}

void AddGpus(const v1::Inventory& inventory, NodeFacts& facts) {
  std::map<std::string, std::set<std::string>> values;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    values["gpu model"].insert(gpu.model());
    values["vbios"].insert(gpu.vbios());
    values["pcie link"].insert(gpu.pcie_link());
    if (gpu.has_ecc_enabled()) values["ecc"].insert(gpu.ecc_enabled() ? "on" : "off");
    if (gpu.has_mig_enabled()) values["mig"].insert(gpu.mig_enabled() ? "on" : "off");
    if (gpu.has_power_limit_watts())
      values["power limit"].insert(absl::StrCat(gpu.power_limit_watts(), " W"));
  }
  facts["gpus"] = absl::StrCat(inventory.gpus_size());
  for (const auto& [name, distinct] : values) facts[name] = absl::StrJoin(distinct, ", ");
}

void AddStack(const v1::InstalledStack& stack, NodeFacts& facts) {
  const bool is_default = stack.kind() == "default";
  const std::string prefix = is_default ? "" : stack.name() + " ";
  for (const v1::Library& library : stack.libraries()) {
    // A named stack's other libraries come from the default stack, whose facts list them already.
    if (library.picked() && (is_default || library.found_by() == "stack")) {
      facts[prefix + library.component()] = OrUnknown(library.version());
    }
  }
  for (const v1::Framework& framework : stack.frameworks()) {
    facts[prefix + framework.package()] = OrUnknown(framework.version());
  }
}

}  // namespace

NodeFacts FactsOf(const v1::Inventory& inventory) {
  const v1::Stack& loaded = inventory.default_stack();
  NodeFacts facts(loaded.settings().begin(), loaded.settings().end());
  facts["kernel"] = inventory.host().kernel().value();
  facts["os"] = inventory.host().os().value();
  facts["kernel module"] = inventory.driver().kernel_module().value();
  facts["module flavour"] = inventory.driver().module_flavour().value();
  facts["fabric manager"] = inventory.driver().fabric_manager().value();
  if (loaded.versions().contains("driver")) facts["driver"] = loaded.versions().at("driver");
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (!toolkit.active_because().empty()) facts["toolkit"] = OrUnknown(toolkit.version());
  }
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    // A driver that lies in a folder changes nothing about the node.
    if (stack.kind() != "driver") AddStack(stack, facts);
  }
  AddGpus(inventory, facts);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::vector<FactChange> DiffFacts(const FactMap& before, const FactMap& after) {
  std::map<std::string, std::pair<std::string, std::string>> values;
  for (const auto& [name, value] : before) values[name].first = value;
  for (const auto& [name, value] : after) values[name].second = value;
  std::vector<FactChange> changes;
  for (const auto& [name, value] : values) {
    if (value.first != value.second) changes.push_back({name, value.first, value.second});
  }
  return changes;
}

std::vector<FactChange> DiffVersions(const v1::Stack& before, const v1::Stack& after) {
  std::vector<FactChange> changes = DiffFacts(before.versions(), after.versions());
  if (before.revision() != after.revision()) {
    std::erase_if(changes, [](const FactChange& change) {
      return change.name == "libcuda" || change.name == "ptxjit" || change.name == "cuda";
    });
  }
  for (const auto& [name, old_build, new_build] : DiffFacts(before.builds(), after.builds())) {
    if (old_build.empty() || new_build.empty()) continue;
    auto change = std::ranges::lower_bound(changes, name, {}, &FactChange::name);
    if (change == changes.end() || change->name != name) {
      const std::string version = after.versions().contains(name) ? after.versions().at(name) : "";
      change = changes.insert(change, {name, version, version});
    } else if (!change->before.empty() && !change->after.empty()) {
      continue;
    }
    change->before = VersionWithBuild(change->before, old_build);
    change->after = VersionWithBuild(change->after, new_build);
  }
  return changes;
}

bool IsSameStack(const v1::Stack& before, const v1::Stack& after) {
  return DiffVersions(before, after).empty() &&
         DiffFacts(before.settings(), after.settings()).empty();
}

std::string VersionWithBuild(const std::string& version, const std::string& build) {
  if (build.empty()) return version;
  return absl::StrCat(version, version.empty() ? "" : ", ", "build ", build.substr(0, 8));
}

}  // namespace gpugate
