#ifndef GPUGATE_AGENT_TRIALS_OWN_LIBRARIES_H_
#define GPUGATE_AGENT_TRIALS_OWN_LIBRARIES_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace gpugate {

// The libraries that a stack has of its own, and does not take from the default stack. For each
// name that a program may ask for, such as libcudnn.so.9, the path of the file with its links
// resolved.
using OwnLibraries = std::map<std::string, std::string>;

// Those of one component.
OwnLibraries PartOf(const OwnLibraries& libraries, std::string_view component);

// Gives `folder` a link to each.
absl::Status LinkInto(const std::filesystem::path& folder, const OwnLibraries& libraries);

// An error if `file` was loaded though the stack has another of its name. With `whole_components`,
// also if the stack has its component under other names.
absl::Status CheckLoaded(const std::string& file, const OwnLibraries& libraries,
                         bool whole_components);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_OWN_LIBRARIES_H_
