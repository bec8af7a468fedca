#ifndef GPUGATE_AGENT_WORKLOADS_LIBRARY_AUDIT_H_
#define GPUGATE_AGENT_WORKLOADS_LIBRARY_AUDIT_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "agent/trials/own_libraries.h"
#include "common/base/files.h"

namespace gpugate {

// Makes the programs that this process starts load a stack's libraries, and learns what they load.
class LibraryAudit {
 public:
  // Changes this process's environment.
  static absl::StatusOr<LibraryAudit> Begin(const OwnLibraries& libraries);

  // NVIDIA's libraries among what the loader reported, and among `mapped`, which also covers the
  // processes that dropped the audit from their environment.
  std::set<std::string> LoadedFiles(std::set<std::string> mapped) const;

 private:
  explicit LibraryAudit(TemporaryFolder folder) : folder_(std::move(folder)) {}

  TemporaryFolder folder_;
};

// The version and build of each component that has a file among `files`.
std::map<std::string, std::string> DescribeComponents(const std::set<std::string>& files);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_LIBRARY_AUDIT_H_
