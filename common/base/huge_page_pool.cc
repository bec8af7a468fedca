#include "common/base/huge_page_pool.h"

#include <sys/mman.h>

#include <new>

namespace gpugate {
namespace {

class HugePageMappings final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, bytes, MADV_HUGEPAGE);  // Ordinary pages will do where there are none.
    return start;
  }
  void do_deallocate(void* start, size_t bytes, size_t /*alignment*/) override {
    munmap(start, bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* Mappings() {
  static auto* const mappings = new HugePageMappings;
  return mappings;
}

// Too small for a huge page, so that a small job does not pay for one. Each next one is larger.
constexpr size_t kFirstMapping = size_t{1} << 20U;

}  // namespace

HugePagePool::HugePagePool() : fresh_(kFirstMapping, Mappings()) {}

void* HugePagePool::do_allocate(size_t bytes, size_t alignment) {
  const absl::MutexLock lock(mutex_);
  std::vector<void*>& freed = freed_[{bytes, alignment}];
  if (freed.empty()) return fresh_.allocate(bytes, alignment);
  void* const block = freed.back();
  freed.pop_back();
  return block;
}

void HugePagePool::do_deallocate(void* block, size_t bytes, size_t alignment) {
  const absl::MutexLock lock(mutex_);
  freed_[{bytes, alignment}].push_back(block);
}

}  // namespace gpugate
