#ifndef GPUGATE_CLI_SUPPORT_FILE_EVIDENCE_H_
#define GPUGATE_CLI_SUPPORT_FILE_EVIDENCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/readers/result_files.h"
#include "gate/evidence.h"

namespace gpugate {

struct FileEvidence {
  Evidence evidence;
  bool has_logs_of_several_hosts = false;
};

// Each path is a file of results, or a folder of them.
absl::StatusOr<FileEvidence> ReadFileEvidence(ResultFiles& files, const std::string& baseline,
                                              const std::string& candidate);

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_FILE_EVIDENCE_H_
