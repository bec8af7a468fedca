#include "coordinator/api/work_queue.h"

#include <utility>

namespace gpugate {

WorkQueue::WorkQueue(int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this] {
      while (const std::function<void()> job = Take()) job();
    });
  }
}

WorkQueue::~WorkQueue() {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
}

void WorkQueue::Post(std::function<void()> job) {
  const absl::MutexLock lock(mutex_);
  jobs_.push_back(std::move(job));
}

std::function<void()> WorkQueue::Take() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return closed_ || !jobs_.empty();
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&has_news));
  if (jobs_.empty()) return nullptr;
  std::function<void()> job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

}  // namespace gpugate
