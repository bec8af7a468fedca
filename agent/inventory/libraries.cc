#include "agent/inventory/libraries.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "agent/inventory/elf.h"
#include "agent/inventory/library_facts.h"
#include "agent/inventory/version.h"

namespace gpugate {
namespace {

// "libnccl.so.2" for "libnccl.so.2.28.3": what an application asks for. CUDA 10's names, such as
// libcudart.so.10.1, keep two parts.
std::string LoadName(const v1::Library& library) {
  std::string name = BaseName(library.path());
  const size_t dot = name.find(".so.");
  if (dot == std::string::npos) return name;
  const DottedVersion suffix(name.substr(dot + 4));
  const std::string stem = name.substr(0, dot + 4);
  if (IsDriverComponent(library.component())) return stem + "1";
  return suffix.size() <= 2 ? name : stem + std::to_string(suffix[0]);
}

// The file names of each build of a component, shortest first.
std::map<int, std::vector<std::string>> GroupByBuild(const std::vector<std::string>& names,
                                                     const Component& component) {
  const std::string prefix = std::string(component.stem) + ".so.";
  std::map<int, std::vector<std::string>> builds;
  for (auto name = std::ranges::lower_bound(names, prefix);
       name != names.end() && name->starts_with(prefix); ++name) {
    const std::string suffix = name->substr(prefix.size());
    if (suffix.find_first_not_of("0123456789.") != std::string::npos) continue;
    builds[IsDriverComponent(component.name) ? 1 : DottedVersion(suffix)[0]].push_back(*name);
  }
  for (auto& [major, files] : builds) std::ranges::stable_sort(files, {}, &std::string::size);
  return builds;
}

void MarkPicked(std::vector<v1::Library>& libraries, const v1::Toolkit* toolkit) {
  std::set<std::string> toolkit_names;
  for (const v1::Library& library : libraries) {
    if (toolkit != nullptr && toolkit->path() != "/usr" &&
        IsInside(library.real_path(), toolkit->path())) {
      toolkit_names.insert(LoadName(library));
    }
  }
  const auto preference = [&](const v1::Library& library) {
    const std::string& found_by = library.found_by();
    const bool chosen = found_by == "stack" || found_by.starts_with("LD_");
    const std::string name = LoadName(library);
    // Among chosen folders the first wins, so they must all compare equal.
    return chosen ? std::tuple(2, DottedVersion())
                  : std::tuple(toolkit_names.contains(name) ? 1 : 0,
                               DottedVersion(name.substr(name.find(".so") + 3).erase(0, 1)));
  };
  std::map<std::string, v1::Library*> best;
  for (v1::Library& library : libraries) {
    if (library.found_by().empty() || !library.shadowed_by().empty()) continue;
    v1::Library*& leader = best[library.component()];
    if (leader == nullptr || preference(library) > preference(*leader)) leader = &library;
  }
  for (const auto& [component, library] : best) library->set_picked(true);
}

}  // namespace

const std::vector<v1::Library>& LibraryScanner::In(const std::string& folder) {
  const auto [entry, is_new] = folders_.try_emplace(folder);
  if (!is_new) return entry->second;
  const std::vector<std::string> names = root_.List(folder);
  for (const Component& component : kComponents) {
    auto builds = GroupByBuild(names, component);
    // A stub has only this name, and some programs ask for it.
    if (component.name == "libcuda" && builds.empty()) builds[1] = {"libcuda.so"};
    for (const auto& [major, files] : builds) {
      const std::string path = Join(folder, files.front());
      if (!root_.Size(path) || ElfFile(root_.Open(path)).is_32_bit()) continue;
      v1::Library library = DescribeLibrary(root_, system_packages_, component, folder, files);
      if (path.ends_with(".so") && library.kind() != "stub") continue;
      entry->second.push_back(std::move(library));
    }
  }
  return entry->second;
}

std::vector<v1::Library> LibraryScanner::Scan(const std::vector<SearchFolder>& path,
                                              const v1::Toolkit* toolkit) {
  std::vector<v1::Library> libraries;
  std::set<std::string> seen;
  std::map<std::string, std::string> winners;  // By the name that is asked for.
  for (const SearchFolder& folder : path) {
    for (v1::Library library : In(folder.path)) {
      const bool listed = folder.only_file.empty() ||
                          root_.Resolve(Join(folder.path, folder.only_file)) == library.real_path();
      // An unpacked driver has an NVML too, but only the kernel module's own can work.
      if (folder.found_by == "stack" && library.component() == "nvml") continue;
      if (!listed || !seen.insert(library.real_path()).second) continue;
      library.set_found_by(folder.found_by);
      library.set_configured_in(folder.configured_in);
      if (!folder.found_by.empty()) {
        const auto [winner, is_first] = winners.try_emplace(LoadName(library), library.path());
        if (!is_first) library.set_shadowed_by(winner->second);
        // A real libcuda also hides a later stub, whose name is libcuda.so.
        if (library.component() == "libcuda") winners.try_emplace("libcuda.so", library.path());
      }
      libraries.push_back(std::move(library));
    }
  }
  MarkPicked(libraries, toolkit);
  std::ranges::stable_sort(libraries, {}, [](const v1::Library& library) {
    return std::ranges::find(kComponents, library.component(), &Component::name);
  });
  return libraries;
}

const v1::Library* PickedLibrary(const v1::InstalledStack& stack, std::string_view component) {
  const auto found = std::ranges::find_if(stack.libraries(), [&](const v1::Library& library) {
    return library.picked() && library.component() == component;
  });
  return found == stack.libraries().end() ? nullptr : &*found;
}

}  // namespace gpugate
