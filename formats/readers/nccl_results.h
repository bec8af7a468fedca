#ifndef GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_
#define GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "formats/readers/nccl_log.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// Whether the trial came from nccl-tests. Its GPUs are then only those that were used, and have no
// UUIDs.
inline bool IsFromNcclLog(const v1::Trial& trial) {
  return !trial.ranks().empty() && !trial.has_start_time();
}

// Adds one launch as one trial, with the benchmark names of live results.
absl::Status AddNcclTest(const NcclTest& test, const ReadOptions& options, ResultRows& rows);

// Adds every launch in the log. Every error starts
// with `file`.
absl::Status ReadNcclLog(std::string_view text, const std::string& file, const ReadOptions& options,
                         ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_
