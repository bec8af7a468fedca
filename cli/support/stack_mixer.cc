#include "cli/support/stack_mixer.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/inventory/inventory.h"
#include "agent/inventory/libraries.h"
#include "common/model/components.h"
#include "common/model/stack_settings.h"

namespace gpugate {

absl::StatusOr<StackMixer> StackMixer::Create(const std::vector<StackConfig>& configs,
                                              const std::string& first, const std::string& second) {
  const v1::Inventory inventory =
      ReadInventory({.environment = CurrentEnvironment(), .live = true}, configs);
  StackMixer mixer;
  for (const auto& [source, name] : {std::pair(&mixer.first_, &first), {&mixer.second_, &second}}) {
    ASSIGN_OR_RETURN(const v1::InstalledStack* installed, FindStack(inventory, *name));
    *source = {.installed = *installed,
               .libraries = LibrariesOf(*installed),
               .settings = StackSettings(EnvironmentFor(*installed, CurrentEnvironment()))};
  }
  for (const auto& [one, other] :
       {std::pair(&mixer.first_, &mixer.second_), {&mixer.second_, &mixer.first_}}) {
    for (const auto& [name, path] : one->libraries) {
      if (!other->libraries.contains(name) || other->libraries.at(name) != path)
        mixer.differing_.emplace(ComponentOfFile(name));
    }
    for (const auto& [name, value] : one->settings) {
      if (!other->settings.contains(name) || other->settings.at(name) != value)
        mixer.differing_.insert(name);
    }
  }
  return mixer;
}

absl::StatusOr<StackConfig> StackMixer::Mix(const Components& from_second) {
  for (const std::string& component : from_second) {
    if (differing_.contains(component)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the two stacks do not differ in \"", component, "\"; they differ in ",
                     differing_.empty() ? "nothing" : absl::StrJoin(differing_, ", ")));
  }
  StackConfig mix = {.name = "mix"};
  // A component that its source does not have of its own is left to the default stack, as it is
  // there.
  OwnLibraries links;
  for (const Source* source : {&first_, &second_}) {
    const auto is_taken = [&](std::string_view component) {
      return from_second.contains(std::string(component)) == (source == &second_);
    };
    for (const auto& library : source->libraries) {
      if (is_taken(ComponentOfFile(library.first))) links.insert(library);
    }
    for (const auto& [name, value] : source->installed.settings()) {
      if (is_taken(name)) mix.settings[name] = value;
    }
  }
  ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
  RETURN_IF_ERROR(LinkInto(folder.path(), links));
  mix.library_path = {folder.path()};
  folders_.push_back(std::move(folder));
  return mix;
}

std::string StackMixer::Source::ValueOf(const std::string& component) const {
  if (settings.contains(component)) return settings.at(component);
  if (const v1::Library* library = PickedLibrary(installed, component))
    return library->version().value().empty() ? library->real_path() : library->version().value();
  const OwnLibraries own = PartOf(libraries, component);
  return own.empty() ? "" : own.begin()->second;
}

}  // namespace gpugate
