#ifndef GPUGATE_CLI_SUPPORT_STACK_MIXER_H_
#define GPUGATE_CLI_SUPPORT_STACK_MIXER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/inventory/stacks.h"
#include "common/base/files.h"
#include "gate/bisection.h"

namespace gpugate {

// Makes stacks that take some components from one stack of this machine, and the rest from another.
class StackMixer {
 public:
  static absl::StatusOr<StackMixer> Create(const std::vector<StackConfig>& configs,
                                           const std::string& first, const std::string& second);

  // The libraries and settings in which the two differ.
  const Components& differing() const { return differing_; }

  // Returns a stack that lasts as long as the mixer.
  absl::StatusOr<StackConfig> Mix(const Components& from_second);

  // A component's version, or a setting's value. Empty if that stack lacks it.
  std::string ValueInFirst(const std::string& component) const { return first_.ValueOf(component); }
  std::string ValueInSecond(const std::string& component) const {
    return second_.ValueOf(component);
  }

 private:
  struct Source {
    std::string ValueOf(const std::string& component) const;

    v1::InstalledStack installed;
    OwnLibraries libraries;
    Environment settings;  // With those that it inherits.
  };

  StackMixer() = default;

  Source first_;
  Source second_;
  Components differing_;
  std::vector<TemporaryFolder> folders_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_STACK_MIXER_H_
