#include "common/base/huge_page_pool.h"

#include <algorithm>
#include <vector>

#include "common/base/parallel.h"
#include "gtest/gtest.h"

namespace gpugate {
namespace {

TEST(HugePagePoolTest, ListsThatGrowOnSeveralThreadsKeepTheirOwnValues) {
  constexpr int kLength = 50'000;
  HugePagePool pool;
  std::vector<std::pmr::vector<size_t>> lists;
  std::generate_n(std::back_inserter(lists), 32, [&] { return std::pmr::vector<size_t>(&pool); });
  ForEachOnThreads(lists.size(), 4,
                   [&](size_t i) { std::fill_n(std::back_inserter(lists[i]), kLength, i); });
  for (size_t i = 0; i < lists.size(); ++i) EXPECT_EQ(std::ranges::count(lists[i], i), kLength);
}

TEST(HugePagePoolTest, AFreedBlockServesTheNextOfItsSize) {
  HugePagePool pool;
  void* const first = pool.allocate(20'000);
  pool.deallocate(first, 20'000);
  EXPECT_NE(pool.allocate(30'000), first);
  EXPECT_EQ(pool.allocate(20'000), first);
  EXPECT_NE(pool.allocate(20'000), first);
}

}  // namespace
}  // namespace gpugate
