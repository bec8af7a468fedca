#ifndef GPUGATE_CLI_SUPPORT_RUN_FLAGS_H_
#define GPUGATE_CLI_SUPPORT_RUN_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "common/model/suites.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// The flags that say what a run measures, for `run` and `schedule add`.
class RunFlags {
 public:
  void Declare(Flags& flags);

  absl::StatusOr<v1::RunSpec> Spec() const;

 private:
  std::vector<std::string> patterns_;
  std::string suite_ = std::string(kDefaultSuite);
  std::string stack_ = std::string(kDefaultStack);
  int trials_ = kDefaultTrials;
  std::string selector_;
  std::string group_;
  int calls_ = 0;
  absl::Duration soak_;
  bool exhaustive_ = false;
  std::vector<std::string> settings_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_RUN_FLAGS_H_
