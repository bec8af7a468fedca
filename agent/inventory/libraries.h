#ifndef GPUGATE_AGENT_INVENTORY_LIBRARIES_H_
#define GPUGATE_AGENT_INVENTORY_LIBRARIES_H_

#include <map>
#include <string>
#include <vector>

#include "agent/inventory/facts.h"
#include "agent/inventory/loader.h"
#include "agent/inventory/packages.h"

namespace gpugate {

// Finds NVIDIA's libraries and reads the facts of each copy. It reads each folder once.
class LibraryScanner {
 public:
  // Both arguments must outlive the scanner.
  LibraryScanner(const Root& root, const Packages& system_packages)
      : root_(root), system_packages_(system_packages) {}

  // Every copy along `path`, with the one that is picked and the ones that are shadowed marked.
  // Among builds for different CUDA versions, the stack's own folders, the library path and then
  // `toolkit` choose, as they do in the runner.
  std::vector<v1::Library> Scan(const std::vector<SearchFolder>& path, const v1::Toolkit* toolkit);

  // The copies in one folder.
  const std::vector<v1::Library>& In(const std::string& folder);

 private:
  const Root& root_;
  const Packages& system_packages_;
  std::map<std::string, std::vector<v1::Library>> folders_;
};

// The copy of a component that an application gets, or null.
const v1::Library* PickedLibrary(const v1::InstalledStack& stack, std::string_view component);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_LIBRARIES_H_
