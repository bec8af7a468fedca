#ifndef GPUGATE_COMMON_BASE_HUGE_PAGE_POOL_H_
#define GPUGATE_COMMON_BASE_HUGE_PAGE_POOL_H_

#include <cstddef>
#include <memory_resource>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace gpugate {

// Memory for many large blocks of a few sizes. It asks for huge pages, which take far fewer page
// faults to fill and fewer TLB misses to read. Nothing goes back to the system until the pool ends.
// Thread-safe.
class HugePagePool final : public std::pmr::memory_resource {
 public:
  HugePagePool();

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* block, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  absl::Mutex mutex_;
  std::pmr::monotonic_buffer_resource fresh_ ABSL_GUARDED_BY(mutex_);
  // By size and alignment. The standard pools would round each size up to a power of two.
  absl::flat_hash_map<std::pair<size_t, size_t>, std::vector<void*>> freed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_HUGE_PAGE_POOL_H_
