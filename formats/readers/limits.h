// What the readers refuse to go past. Each is well above real use; docs/results.md lists them.

#ifndef GPUGATE_FORMATS_READERS_LIMITS_H_
#define GPUGATE_FORMATS_READERS_LIMITS_H_

#include <cstddef>

namespace gpugate {

// Of one file.
inline constexpr size_t kLargestFile = size_t{256} << 20U;
inline constexpr size_t kLargestJson = size_t{64} << 20U;
inline constexpr size_t kMostJsonValues = 8'000'000;
inline constexpr size_t kDeepestJson = 100;
inline constexpr size_t kMostColumns = 16'384;  // As in a spreadsheet.
inline constexpr size_t kLongestName = 4096;
inline constexpr size_t kMostRanksInALog = 65'536;   // In one launch.
inline constexpr size_t kLongestHostAndModel = 512;  // Of a rank, which unlisted ranks copy.

// Of one side of a comparison.
inline constexpr size_t kMostRows = 4'000'000;
inline constexpr size_t kMostSeries = 250'000;  // Benchmarks times places.
inline constexpr size_t kMostGpusOfRows = 64'000'000;
inline constexpr size_t kMostUnlistedRanks = 500'000;

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_LIMITS_H_
