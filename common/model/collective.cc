#include "common/model/collective.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace gpugate {

bool Collective::Reduces() const {
  return pattern == Pattern::kAllReduce || pattern == Pattern::kReduceScatter ||
         pattern == Pattern::kReduce;
}

bool Collective::HasRoot() const {
  return pattern == Pattern::kBroadcast || pattern == Pattern::kReduce;
}

bool Collective::CanBeInPlace() const {
  return pattern != Pattern::kAllToAll && pattern != Pattern::kSendReceive;
}

bool Collective::IsSharded() const {
  return pattern == Pattern::kAllGather || pattern == Pattern::kReduceScatter ||
         pattern == Pattern::kAllToAll;
}

uint64_t Collective::ElementBytes() const {
  constexpr std::array<uint64_t, 12> kBytes = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  return kBytes[static_cast<size_t>(element)];
}

uint64_t Collective::Count(int ranks) const {
  const uint64_t elements = bytes / ElementBytes();
  if (!IsSharded()) return elements;
  const uint64_t shard = elements / ranks;
  const uint64_t excess = elements % ranks == 0 ? 0 : shard % (16 / ElementBytes());
  return std::max<uint64_t>(shard - excess, 1);
}

uint64_t Collective::BytesMoved(int ranks) const {
  return Count(ranks) * ElementBytes() * (IsSharded() ? ranks : 1);
}

}  // namespace gpugate
