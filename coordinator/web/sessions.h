#ifndef GPUGATE_COORDINATOR_WEB_SESSIONS_H_
#define GPUGATE_COORDINATOR_WEB_SESSIONS_H_

#include <map>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace gpugate {

// Browsers that have signed in. A cookie holds only a random id, which is no use to the gRPC port,
// and a restart ends every session. Thread-safe.
class Sessions {
 public:
  static constexpr absl::Duration kLifetime = absl::Hours(12);

  // Returns its id. Past a limit, the oldest session ends. Times are by a steady clock.
  std::string Begin(const std::string& token, absl::Time now);
  void End(const std::string& id);
  // Empty if there is no such session.
  std::string TokenOf(const std::string& id, absl::Time now) const;

 private:
  struct Session {
    std::string token;
    absl::Time end;
  };

  mutable absl::Mutex mutex_;
  std::map<std::string, Session> sessions_ ABSL_GUARDED_BY(mutex_);  // By the digest of the id.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_SESSIONS_H_
