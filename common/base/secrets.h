#ifndef GPUGATE_COMMON_BASE_SECRETS_H_
#define GPUGATE_COMMON_BASE_SECRETS_H_

#include <string>
#include <vector>

#include "common/base/environment.h"

namespace gpugate {

// Hides the secrets in text that is to be stored or shown.
class SecretMask {
 public:
  // It learns the values of the variables and the flags whose names speak of a secret.
  SecretMask(const Environment& environment, const std::vector<std::string>& command);

  // Also hides whatever looks like a secret: a well-known kind of token, a password in a URL, or
  // the value after a name such as api_key.
  std::string Apply(std::string text) const;

 private:
  std::vector<std::string> secrets_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_SECRETS_H_
