#ifndef GPUGATE_COORDINATOR_WEB_KEPT_ANSWER_H_
#define GPUGATE_COORDINATOR_WEB_KEPT_ANSWER_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/base/steady_time.h"

namespace gpugate {

// An answer that may be too slow to work out for each page. While it is quick, every page gets a
// fresh one. Otherwise pages get the last that Refresh made. Thread-safe.
template <typename Response>
class KeptAnswer {
 public:
  struct Answer {
    Response response;
    absl::Time time;  // When the work began, by the wall clock.
    absl::Duration cost;
  };

  explicit KeptAnswer(std::function<absl::StatusOr<Response>()> work_out)
      : work_out_(std::move(work_out)) {}

  absl::StatusOr<std::shared_ptr<const Answer>> Get() {
    constexpr absl::Duration kQuick = absl::Milliseconds(200);
    std::shared_ptr<const Answer> kept = Kept();
    if (kept != nullptr && kept->cost > kQuick) return kept;
    RETURN_IF_ERROR(WorkOut());
    return Kept();
  }

  // Call it often. It works at most once a minute, and for a twentieth of the time.
  absl::Status Refresh() {
    const std::shared_ptr<const Answer> kept = Kept();
    if (kept != nullptr &&
        absl::AbsDuration(absl::Now() - kept->time) < std::max(absl::Minutes(1), 20 * kept->cost)) {
      return absl::OkStatus();
    }
    return WorkOut();
  }

 private:
  std::shared_ptr<const Answer> Kept() const {
    const absl::MutexLock lock(mutex_);
    return kept_;
  }

  absl::Status WorkOut() {
    const absl::Time time = absl::Now();
    const absl::Time start = SteadyNow();
    ASSIGN_OR_RETURN(Response response, work_out_());
    const absl::MutexLock lock(mutex_);
    kept_ = std::make_shared<const Answer>(std::move(response), time, SteadyNow() - start);
    return absl::OkStatus();
  }

  const std::function<absl::StatusOr<Response>()> work_out_;
  mutable absl::Mutex mutex_;
  std::shared_ptr<const Answer> kept_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_KEPT_ANSWER_H_
