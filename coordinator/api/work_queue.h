#ifndef GPUGATE_COORDINATOR_API_WORK_QUEUE_H_
#define GPUGATE_COORDINATOR_API_WORK_QUEUE_H_

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace gpugate {

// Threads for work that waits on the disk, which gRPC's own must never do. Thread-safe.
class WorkQueue {
 public:
  explicit WorkQueue(int threads);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  // Finishes what is queued.
  ~WorkQueue();

  void Post(std::function<void()> job) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // Null once the queue is closed and empty.
  std::function<void()> Take() ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Mutex mutex_;
  std::deque<std::function<void()>> jobs_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_API_WORK_QUEUE_H_
