#include "coordinator/web/sessions.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "common/base/digest.h"

namespace gpugate {

std::string Sessions::Begin(const std::string& token, absl::Time now) {
  constexpr size_t kMostSessions = 10'000;
  std::array<unsigned char, 32> random = {};
  CHECK_EQ(RAND_bytes(random.data(), random.size()), 1);
  std::string id = absl::BytesToHexString(std::string(random.begin(), random.end()));
  const absl::MutexLock lock(mutex_);
  if (sessions_.size() >= kMostSessions)
    sessions_.erase(
        std::ranges::min_element(sessions_, {}, [](const auto& one) { return one.second.end; }));
  sessions_[Digest(id)] = {.token = token, .end = now + kLifetime};
  return id;
}

void Sessions::End(const std::string& id) {
  const absl::MutexLock lock(mutex_);
  sessions_.erase(Digest(id));
}

std::string Sessions::TokenOf(const std::string& id, absl::Time now) const {
  const absl::MutexLock lock(mutex_);
  const auto session = sessions_.find(Digest(id));
  return session != sessions_.end() && now < session->second.end ? session->second.token : "";
}

}  // namespace gpugate
