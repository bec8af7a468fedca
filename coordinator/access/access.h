#ifndef GPUGATE_COORDINATOR_ACCESS_ACCESS_H_
#define GPUGATE_COORDINATOR_ACCESS_ACCESS_H_

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "coordinator/access/tokens.h"

namespace gpugate {

// Who may do what, and how often. Thread-safe.
class Access {
 public:
  static constexpr double kCallsPerSecond = 200;
  static constexpr double kBurst = 2000;

  // With no file, everybody is "local" and may do anything.
  static absl::StatusOr<std::unique_ptr<Access>> Open(std::filesystem::path tokens_file);

  // If the file has become unreadable or wrong, the old tokens stay in force.
  absl::Status Reload();

  // Unauthenticated or PermissionDenied, unless `token` has `role`.
  absl::StatusOr<Caller> Authorise(std::string_view token, Role role) const;

  // Counts a call. ResourceExhausted if the caller is past the limit. `now` is by a steady clock.
  absl::Status Admit(const Caller& caller, absl::Time now);

 private:
  explicit Access(std::filesystem::path tokens_file);

  const std::filesystem::path file_;
  mutable absl::Mutex mutex_;
  std::string text_ ABSL_GUARDED_BY(mutex_);
  Tokens tokens_ ABSL_GUARDED_BY(mutex_);
  // The rate limiter's state. For each caller, it is the time at which its calls so far would have
  // ended if they had come at the allowed rate.
  std::map<std::string, absl::Time> paid_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ACCESS_ACCESS_H_
