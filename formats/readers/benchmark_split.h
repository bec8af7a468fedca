// A column that gpugate does not know may be a parameter, such as a batch size. If its rows were
// pooled, a slowdown at one size would be trimmed away as an outlier.

#ifndef GPUGATE_FORMATS_READERS_BENCHMARK_SPLIT_H_
#define GPUGATE_FORMATS_READERS_BENCHMARK_SPLIT_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// Splits each benchmark by the columns whose values repeat and whose groups clearly differ, in the
// same way on every side. The first side is the baseline. If `chosen` names any columns, those are
// used and no others; "none" pools everything. Returns notes that say what was done.
absl::StatusOr<std::vector<std::string>> SplitBenchmarks(std::span<ResultRows* const> sides,
                                                         const std::vector<std::string>& chosen);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_BENCHMARK_SPLIT_H_
