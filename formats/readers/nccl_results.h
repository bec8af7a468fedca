#ifndef GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_
#define GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

struct NcclLogOptions {
  // One of NcclTestNames(), for the tables that leave theirs in doubt.
  std::string collective;
  // Names hosts by their order, so that logs of one shape are trials of one place.
  bool pool_hosts = false;
};

// The programs of nccl-tests, without "_perf".
std::vector<std::string> NcclTestNames();

// Whether ReadNcclLog made it. Its GPUs are then only those that were used, and have no UUIDs.
inline bool IsFromNcclLog(const v1::Trial& trial) {
  return !trial.ranks().empty() && !trial.has_start_time();
}

// Each launch in the log is a trial, with the benchmark names of live results. Every error starts
// with `file`.
absl::Status ReadNcclLog(std::string_view text, const std::string& file,
                         const NcclLogOptions& options, ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NCCL_RESULTS_H_
