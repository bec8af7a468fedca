// What each rank puts into a collective, and what must come out. Both are pure functions of a seed,
// so no rank has to trust another's memory, and the expected value costs the same for any number of
// ranks. The values are integers that the element type holds exactly, as it does every partial
// result, so the order of a reduction does not matter.

#ifndef GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTIONS_H_
#define GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTIONS_H_

#include <cstdint>

#include "common/model/collective.h"
#include "kernels/data/random.h"

namespace gpugate {

class Contributions {
 public:
  Contributions(const Collective& collective, int ranks, uint64_t seed)
      : collective_(collective),
        reduces_(collective.Reduces()),
        ranks_(ranks),
        count_(collective.Count(ranks)),
        seed_(seed),
        limit_(LargestExact(collective.element)),
        addends_(ranks_ < limit_ / 2 ? ranks_ : limit_ / 2) {}

  __host__ __device__ Collective::Element element() const { return collective_.element; }

  uint64_t InputCount() const {
    const bool whole = collective_.IsSharded() && collective_.pattern != Pattern::kAllGather;
    return count_ * (whole ? ranks_ : 1);
  }

  uint64_t OutputCount(int rank) const {
    if (collective_.pattern == Pattern::kReduce && rank != collective_.root) return 0;
    const bool whole = collective_.IsSharded() && collective_.pattern != Pattern::kReduceScatter;
    return count_ * (whole ? ranks_ : 1);
  }

  __host__ __device__ double Input(uint64_t rank, uint64_t index) const {
    if (!reduces_) return static_cast<double>(1 + Draw(kDraws + rank, index, limit_));
    // Each element gives the ranks their parts in a different order.
    const uint64_t place = Remainder(rank + Draw(kOrder, index, ranks_), ranks_);
    return static_cast<double>(Operand(place, index));
  }

  __host__ __device__ double Output(uint64_t rank, uint64_t index) const {
    switch (collective_.pattern) {
      case Pattern::kAllGather:
        return Input(index / count_, index % count_);
      case Pattern::kAllToAll:
        return Input(index / count_, (rank * count_) + (index % count_));
      case Pattern::kBroadcast:
        return Input(collective_.root, index);
      case Pattern::kSendReceive:
        return Input((rank + ranks_ - 1) % ranks_, index);
      case Pattern::kReduceScatter:
        return Reduced((rank * count_) + index);
      default:
        return Reduced(index);
    }
  }

  // The relative error that is allowed. NCCL averages floating-point values by scaling each first,
  // which rounds unless the scale is a power of two.
  __host__ __device__ double Slack() const {
    const bool rounds = reduces_ && collective_.op == Operator::kAverage && !IsInteger() &&
                        (ranks_ & (ranks_ - 1)) != 0;
    return rounds ? static_cast<double>(addends_ + 2) / static_cast<double>(limit_) : 0;
  }

 private:
  using Element = Collective::Element;
  using Operator = Collective::Operator;
  using Pattern = Collective::Pattern;

  // Independent random streams.
  static constexpr uint64_t kOrder = 0;
  static constexpr uint64_t kBase = 1;
  static constexpr uint64_t kRaised = 2;
  static constexpr uint64_t kDraws = 3;

  // Every integer up to this one is exact. A 64-bit type stops where a double does.
  static uint64_t LargestExact(Element element) {
    switch (element) {
      case Element::kFloat8E5M2:
        return 8;
      case Element::kFloat8E4M3:
        return 16;
      case Element::kInt8:
      case Element::kUint8:
        return 126;
      case Element::kBfloat16:
        return 256;
      case Element::kHalf:
        return 2048;
      case Element::kFloat:
        return uint64_t{1} << 24U;
      case Element::kInt32:
      case Element::kUint32:
        return uint64_t{1} << 30U;
      default:
        return uint64_t{1} << 52U;
    }
  }

  __host__ __device__ bool IsInteger() const { return collective_.element < Element::kHalf; }

  // A GPU divides slowly, and most divisors here are powers of two.
  __host__ __device__ static uint64_t Remainder(uint64_t value, uint64_t divisor) {
    return (divisor & (divisor - 1)) == 0 ? value & (divisor - 1) : value % divisor;
  }

  __host__ __device__ uint64_t Draw(uint64_t stream, uint64_t index, uint64_t below) const {
    return Remainder(RandomBits(RandomBits(seed_, stream), index), below);
  }

  // A sum is of `addends_` equal values, the first few of them raised by one.
  __host__ __device__ uint64_t Base(uint64_t index) const {
    return 1 + Draw(kBase, index, (limit_ / addends_) - 1);
  }
  __host__ __device__ uint64_t Raised(uint64_t index) const {
    return Draw(kRaised, index, addends_ + 1);
  }

  __host__ __device__ uint64_t Operand(uint64_t place, uint64_t index) const {
    const uint64_t half = limit_ / 2;
    if (collective_.op == Operator::kSum || collective_.op == Operator::kAverage) {
      return place < addends_ ? Base(index) + (place < Raised(index) ? 1 : 0) : 0;
    }
    const uint64_t low = 1 + Draw(kDraws + place, index, half);
    if (collective_.op == Operator::kProduct) {
      if (place > 1) return 1;
      return place == 0 ? low : 2;
    }
    // The first place holds the extreme.
    return (place == 0) == (collective_.op == Operator::kMax) ? half + low : low;
  }

  __host__ __device__ double Reduced(uint64_t index) const {
    if (collective_.op == Operator::kSum || collective_.op == Operator::kAverage) {
      const uint64_t sum = (addends_ * Base(index)) + Raised(index);
      const uint64_t divisor = collective_.op == Operator::kAverage ? ranks_ : 1;
      const uint64_t remainder = IsInteger() ? sum % divisor : 0;
      return static_cast<double>(sum - remainder) / static_cast<double>(divisor);
    }
    const bool doubled = collective_.op == Operator::kProduct && ranks_ > 1;
    return static_cast<double>(Operand(0, index) * (doubled ? 2 : 1));
  }

  Collective collective_;
  bool reduces_;
  uint64_t ranks_;
  uint64_t count_;
  uint64_t seed_;
  uint64_t limit_;
  uint64_t addends_;  // With more ranks than the type can count, the rest add zero.
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTIONS_H_
