#include "agent/workloads/element_types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace gpugate {
namespace {

template <typename Stored>
Stored StoredAt(const char* stored, size_t index) {
  Stored value;
  std::memcpy(&value, stored + (index * sizeof(Stored)), sizeof(Stored));
  return value;
}

template <typename Stored>
void DecodePlain(const char* stored, std::span<double> elements) {
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = static_cast<double>(StoredAt<Stored>(stored, i));
}

// Every value of a small floating-point type, by its bits. E4M3 has no infinity, and one NaN of
// each sign.
std::vector<double> ValuesOfSmallFloat(unsigned exponent_bits, unsigned fraction_bits) {
  const unsigned sign = 1U << (exponent_bits + fraction_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned top_exponent = (1U << exponent_bits) - 1;
  std::vector<double> values(2 * size_t{sign});
  for (unsigned bits = 0; bits < sign; ++bits) {
    const unsigned exponent = bits / one;
    const bool is_finite = exponent_bits == 4 ? bits != sign - 1 : exponent != top_exponent;
    const int power = static_cast<int>(std::max(exponent, 1U) - (top_exponent / 2) - fraction_bits);
    values[bits] = is_finite ? std::ldexp((bits % one) + (exponent > 0 ? one : 0), power) : NAN;
    values[bits + sign] = -values[bits];
  }
  return values;
}

template <typename Bits, unsigned kExponentBits>
void DecodeSmallFloat(const char* stored, std::span<double> elements) {
  static const auto& values =
      *new std::vector(ValuesOfSmallFloat(kExponentBits, (8 * sizeof(Bits)) - 1 - kExponentBits));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = values[StoredAt<Bits>(stored, i)];
}

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"F64", "f8", 8, DecodePlain<double>},
    {"F32", "f4", 4, DecodePlain<float>},
    {"F16", "f2", 2, DecodeSmallFloat<uint16_t, 5>},
    {"BF16", "", 2, DecodeSmallFloat<uint16_t, 8>},
    {"F8_E4M3", "", 1, DecodeSmallFloat<uint8_t, 4>},
    {"F8_E5M2", "", 1, DecodeSmallFloat<uint8_t, 5>},
    {"I64", "i8", 8, DecodePlain<int64_t>},
    {"I32", "i4", 4, DecodePlain<int32_t>},
    {"I16", "i2", 2, DecodePlain<int16_t>},
    {"I8", "i1", 1, DecodePlain<int8_t>},
    {"U64", "u8", 8, DecodePlain<uint64_t>},
    {"U32", "u4", 4, DecodePlain<uint32_t>},
    {"U16", "u2", 2, DecodePlain<uint16_t>},
    {"U8", "u1", 1, DecodePlain<uint8_t>},
    {"BOOL", "b1", 1, DecodePlain<uint8_t>},
});

}  // namespace

const StoredType* FindStoredType(std::string_view name) {
  const auto* type = std::ranges::find_if(kStoredTypes, [&](const StoredType& one) {
    return one.name == name || one.numpy_name == name;
  });
  return type == kStoredTypes.end() || name.empty() ? nullptr : type;
}

}  // namespace gpugate
