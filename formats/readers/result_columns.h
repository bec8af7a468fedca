// What gpugate's own columns mean, whether a row comes from CSV or from JSON.

#ifndef GPUGATE_FORMATS_READERS_RESULT_COLUMNS_H_
#define GPUGATE_FORMATS_READERS_RESULT_COLUMNS_H_

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// Those up to kComponent describe the benchmark.
enum Column {
  kBenchmark,
  kUnit,
  kBetter,
  kBound,
  kTolerance,
  kRevision,
  kComponent,
  kValue,
  kNode,
  kGpu,
  kModel,
  kRun,
  kTrial,
  kStack,
  kStatus,
  kMessage,
  kConditions,
  kContext,
  kTime,
  kColumns
};
inline constexpr std::array<std::string_view, kColumns> kColumnNames = {
    "benchmark", "unit",    "better",     "bound",   "tolerance", "revision", "component",
    "value",     "node",    "gpu",        "model",   "run",       "trial",    "stack",
    "status",    "message", "conditions", "context", "time"};

// In any letter case. Absent for a column that gpugate does not know.
std::optional<Column> ColumnNamed(std::string_view name);

// Reads the rows of one file.
class ColumnReader {
 public:
  using Cells = std::array<std::string_view, kColumns>;

  struct Record {
    int line = 0;
    Cells cells;
    std::span<const OtherColumns::Cell> other_cells;
    bool value_is_json_number = false;  // Then its point is a decimal mark.
  };

  // The marks are '.' or ','. `chosen_mark` is the user's, or else 0; `usual_mark` is the one that
  // the file's format suggests.
  ColumnReader(char chosen_mark, char usual_mark, ResultRows& rows)
      : mark_(chosen_mark), usual_mark_(usual_mark), rows_(rows) {}

  absl::Status Add(const Record& record);

  // Settles what values such as "1,234" mean, from the rest of the file. The error starts
  // "FILE:LINE: ".
  absl::Status Finish(const std::string& file);

 private:
  struct Described {
    v1::Benchmark benchmark;
    double factor = 1;  // From the written unit to the benchmark's.
  };
  struct AmbiguousValue {
    size_t row;
    char mark;
    double as_thousands;
  };

  static absl::StatusOr<Described> DescribeAfresh(const Cells& cells);
  absl::StatusOr<const Described*> Describe(const Cells& cells);
  absl::StatusOr<double> ReadValue(const Record& record, double factor);
  std::optional<absl::Time> ReadTime(std::string_view cell);

  char mark_;  // The decimal mark, or 0 until a value shows it.
  char usual_mark_;
  ResultRows& rows_;
  std::vector<AmbiguousValue> ambiguous_;
  // The first ambiguous value whose mark is not the usual one, with its line.
  std::optional<std::pair<std::string, int>> doubtful_;
  absl::flat_hash_map<std::string, Described> described_;
  std::string key_;
  // Many rows in a row have the same time.
  std::string time_cell_;
  std::optional<absl::Time> time_;
  v1::Trial context_;
  v1::Conditions conditions_;
  v1::Measurement fingerprinted_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_COLUMNS_H_
