#ifndef GPUGATE_COMMON_MODEL_COLLECTIVE_H_
#define GPUGATE_COMMON_MODEL_COLLECTIVE_H_

#include <cstdint>

namespace gpugate {

// One NCCL operation with fixed parameters. Plain enough for device code.
struct Collective {
  enum class Pattern {
    kAllReduce,
    kAllGather,
    kReduceScatter,
    kBroadcast,
    kReduce,
    kAllToAll,
    kSendReceive,  // Each rank to the next, in a ring.
  };
  // These two are numbered as in NCCL.
  enum class Element {
    kInt8,
    kUint8,
    kInt32,
    kUint32,
    kInt64,
    kUint64,
    kHalf,
    kFloat,
    kDouble,
    kBfloat16,
    kFloat8E4M3,
    kFloat8E5M2,
  };
  enum class Operator { kSum, kProduct, kMax, kMin, kAverage };

  Pattern pattern = Pattern::kAllReduce;
  uint64_t bytes = 0;  // Of a rank's larger buffer: the "size" of nccl-tests.
  Element element = Element::kFloat;
  Operator op = Operator::kSum;
  int root = 0;
  bool in_place = false;

  bool Reduces() const;
  bool HasRoot() const;
  // NCCL does not define the others in place.
  bool CanBeInPlace() const;
  // Whether `bytes` is divided among the ranks.
  bool IsSharded() const;
  uint64_t ElementBytes() const;

  // The count that NCCL is given. Shards that do not come out even are rounded down to 16 bytes,
  // as in nccl-tests, but never to nothing.
  uint64_t Count(int ranks) const;
  // `bytes`, after that rounding.
  uint64_t BytesMoved(int ranks) const;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_COLLECTIVE_H_
