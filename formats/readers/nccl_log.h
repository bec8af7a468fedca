// Finds the tables of nccl-tests in a log. nccl_results.h turns them into results.

#ifndef GPUGATE_FORMATS_READERS_NCCL_LOG_H_
#define GPUGATE_FORMATS_READERS_NCCL_LOG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/collective.h"

namespace gpugate {

// What one launch of one program printed.
struct NcclTest {
  // Named for the column that tells whether the values were right.
  enum class Layout {
    kRes,    // From 2017.
    kError,  // From 2019. Like the first, the largest difference from the expected value.
    kWrong,  // From 2022. A count of elements.
  };
  struct Rank {
    std::string host;
    int device = 0;
    std::string model;
    std::string group;  // Under NCCL_TESTS_SPLIT, each group is a communicator.
  };
  struct Timing {
    double seconds = 0;
    double algorithm_bandwidth = 0;  // Both in GB/s.
    double bus_bandwidth = 0;
    double rounding = 0.005;      // How far the printing may have moved either of them.
    std::optional<double> check;  // Absent for "N/A".
  };
  struct Row {
    int line = 0;
    uint64_t bytes = 0;
    uint64_t count = 0;
    Collective::Element element = {};
    std::string op;  // Empty if blank.
    int root = -1;
    std::vector<Timing> timings;  // Out of place, then in place if it has such columns.
  };
  // The sizes that were asked for: `first`, then each one times `factor` plus `step`.
  struct Sweep {
    uint64_t first = 0;
    uint64_t factor = 1;
    uint64_t step = 0;
  };

  int line = 0;              // Of the table's header.
  std::string program;       // Such as "all_reduce_perf". Empty before 2025.
  std::string nccl_version;  // If the log tells.
  std::optional<Sweep> sweep;
  std::map<int, Rank> ranks;  // Those that are listed, by number. A paste may lack any or all.
  bool list_ends_in_dots = false;
  int ranks_per_process = 1;
  Layout layout = Layout::kWrong;
  bool has_op_column = false;
  std::vector<Row> rows;   // Never empty.
  bool failed = false;     // Its last lines report wrong values.
  bool has_footer = true;  // Only a pasted table may lack it.
};

// Of a name under "type", including those of NCCL 1.
std::optional<Collective::Element> ElementOfNcclType(std::string_view name);

// 22803 is "2.28.3".
std::string NcclVersionOfCode(uint64_t code);

// Whether the text has a line that only nccl-tests prints.
bool MentionsNcclTests(std::string_view text);

// Whether it has such lines, but none of those with which a launch begins.
bool IsNcclExtract(std::string_view text);

// The names, without folders, of the files to which the log says that -J wrote the same results.
std::vector<std::string> JsonCopiesOfNcclLog(std::string_view text);

// Every test in the log, each with whole rows. Every error starts "FILE:LINE: " or "FILE: ".
absl::StatusOr<std::vector<NcclTest>> ParseNcclLog(std::string_view text, const std::string& file);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NCCL_LOG_H_
