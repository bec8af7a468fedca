// Where the dynamic loader looks, worked out from files alone.

#ifndef GPUGATE_AGENT_INVENTORY_LOADER_H_
#define GPUGATE_AGENT_INVENTORY_LOADER_H_

#include <string>
#include <vector>

#include "agent/inventory/facts.h"

namespace gpugate {

struct SearchFolder {
  std::string path;
  std::string found_by;  // See v1::Library. Empty for a folder that the loader does not search.
  // If set, the loader sees only this file here, since its cache lists files and not folders.
  std::string only_file;
  std::string configured_in;
};

// Lists folders in the loader's order: LD_PRELOAD, `stack_folders`, and then the rest.
class Loader {
 public:
  explicit Loader(const Site& site);

  std::vector<SearchFolder> SearchPath(const std::vector<std::string>& stack_folders) const;

 private:
  std::vector<SearchFolder> preloaded_;
  std::vector<SearchFolder> folders_;
};

// Where distributions keep libraries, under "/usr" or another prefix.
std::vector<std::string> SystemLibraryFolders(const Root& root, const std::string& prefix);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_LOADER_H_
