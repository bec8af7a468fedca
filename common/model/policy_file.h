#ifndef GPUGATE_COMMON_MODEL_POLICY_FILE_H_
#define GPUGATE_COMMON_MODEL_POLICY_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "gpugate/v1/policy.pb.h"

namespace gpugate {

// The flags --policy and --tolerance. docs/policy.md has the file's form.
class PolicyFlags {
 public:
  void Declare(Flags& flags);

  // Every error in the file starts "FILE:LINE: ".
  absl::StatusOr<v1::Policy> Load() const;
  // The flags as they were given.
  std::vector<std::string> Words() const;

 private:
  std::string file_;
  std::string tolerance_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_POLICY_FILE_H_
