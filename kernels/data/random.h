// Random inputs that are a pure function of a seed and an index. The host and the GPU can each
// work out any element, so a reference never has to trust the memory that it is checking.

#ifndef GPUGATE_KERNELS_DATA_RANDOM_H_
#define GPUGATE_KERNELS_DATA_RANDOM_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

namespace gpugate {

// The mixing is SplitMix64's.
__host__ __device__ inline uint64_t RandomBits(uint64_t seed, uint64_t index) {
  uint64_t mixed = (seed * 0xd1342543de82ef95U) + (index * 0x9e3779b97f4a7c15U);
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31U);
}

// Uniform on [-1, 1) in steps of 2^(1 - bits).
__host__ __device__ inline float RandomFloat(uint64_t seed, uint64_t index, unsigned bits) {
  const auto steps = static_cast<int32_t>(RandomBits(seed, index) >> (64U - bits));
  return (static_cast<float>(steps) / static_cast<float>(1U << (bits - 1U))) - 1.0F;
}

// For inputs that are the same every time, so that outputs can be compared between trials.
inline constexpr uint64_t kFixedSeed = 0x67707567617465;

// An endless array: that of `seed`, plus `weight` times those of the next `addends` seeds.
struct RandomArray {
  uint64_t seed = 0;
  int addends = 0;
  float weight = 1;
  // With 16 of a float's 24 bits in use, sums of up to 256 arrays are exact in any order.
  unsigned bits = 16;
  float scale = 1;
  float offset = 0;
  // Above zero, the values are only -1, 0 and 1 before they are scaled, and this share are not
  // zero.
  float density = 0;
  uint64_t period = 0;       // After so many, the values repeat. Zero means never.
  bool two_of_four = false;  // Half of each four are zero, as sparse tensor cores need.

  // The array of `seed` alone.
  __host__ __device__ float Uniform(uint64_t index) const { return RandomFloat(seed, index, bits); }

  __host__ __device__ float operator[](uint64_t index) const {
    if (period != 0) index %= period;
    if (two_of_four && !IsOneOfTwo(index)) return 0;
    float value = Uniform(index);
    if (density > 0) value = fabsf(value) < density ? copysignf(1, value) : 0;
    for (int addend = 1; addend <= addends; ++addend) {
      value += weight * RandomFloat(seed + addend, index, bits);
    }
    return (value * scale) + offset;
  }

  __host__ __device__ bool IsOneOfTwo(uint64_t index) const {
    constexpr uint32_t kWaysToChooseTwo = 0x3569ac;  // One in each hexadecimal digit.
    const uint64_t way = RandomBits(~seed, index / 4) % 6;
    return ((kWaysToChooseTwo >> ((4 * way) + (index % 4))) & 1U) != 0;
  }
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_RANDOM_H_
