// Works out what a table of nccl-tests may leave unsaid: its collective, and its ranks.

#ifndef GPUGATE_FORMATS_READERS_NCCL_LAUNCH_H_
#define GPUGATE_FORMATS_READERS_NCCL_LAUNCH_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/readers/nccl_log.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

struct NcclLaunch {
  std::string_view program;           // One of NcclTestNames().
  Collective::Pattern like = {};      // Whose suffixes its benchmarks' names take.
  bool sharded = false;               // Its sizes are divided among the ranks.
  std::vector<NcclTest::Rank> ranks;  // All those of rank 0's communicator, listed or not.
};

// The programs of nccl-tests, without "_perf".
std::vector<std::string> NcclTestNames();

// Call it before copying a listed rank for those that are not listed.
absl::Status CheckLengthOfRank(const NcclTest::Rank& rank);

// The list of ranks is always checked against the table. What had to be assumed is noted in `rows`.
absl::StatusOr<NcclLaunch> IdentifyLaunch(const NcclTest& test, const ReadOptions& options,
                                          ResultRows& rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NCCL_LAUNCH_H_
