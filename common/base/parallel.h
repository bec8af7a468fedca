#ifndef GPUGATE_COMMON_BASE_PARALLEL_H_
#define GPUGATE_COMMON_BASE_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace gpugate {

// Calls `work` once with each number below `count`, on up to `most_threads` threads.
inline void ForEachOnThreads(size_t count, size_t most_threads,
                             absl::FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(count, most_threads)) helpers.emplace_back(take_turns);
  take_turns();
}

// The same, on no more threads than there are cores.
inline void ParallelFor(size_t count, size_t most_threads, absl::FunctionRef<void(size_t)> work) {
  ForEachOnThreads(count, std::min<size_t>(most_threads, std::thread::hardware_concurrency()),
                   work);
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_PARALLEL_H_
