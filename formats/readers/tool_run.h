#ifndef GPUGATE_FORMATS_READERS_TOOL_RUN_H_
#define GPUGATE_FORMATS_READERS_TOOL_RUN_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"

namespace gpugate {

// Collects what another tool wrote to one file, so that its reader need only name each result.
// After the first error nothing more is added, and status() has that error.
class ToolRun {
 public:
  struct Metric {
    std::string name;
    std::string unit = "s";  // One from which ParseUnit can tell the direction.
    std::vector<int> gpus;   // The tool's numbers for them.
  };

  // What the tool says of one process.
  struct Process {
    std::string node;
    std::map<int, std::string> models;                          // By the GPU's number.
    std::map<std::string, std::string> versions;                // With the keys of v1::Stack.
    std::vector<std::pair<std::string, std::string>> settings;  // Which may split a benchmark.
  };

  ToolRun(const ReadOptions& options, ResultRows& rows) : options_(options), rows_(rows) {}

  // What is added from here on is a new trial, of which nothing is known yet.
  void StartProcess();
  Process& process() { return process_; }
  int process_number() const { return processes_; }

  // For a tool that starts a process for each sample: the next samples are of its `number`-th.
  void SetRepetition(size_t number) { repetition_ = number; }

  // A value that is not a positive number is a failure, except that a time of 0 is left out.
  void Add(const Metric& metric, double value);
  void AddStatus(const Metric& metric, v1::Status status, std::string_view message);

  // `reason` completes "left out, as ...".
  void LeaveOut(std::string_view name, std::string_view reason);

  const absl::Status& status() const { return status_; }

  // Notes what was left out.
  void Finish();

  // For a reader whose format holds more than a Metric does.
  const ReadOptions& options() const { return options_; }
  ResultRows& rows() { return rows_; }

 private:
  void Describe(const std::string& written_unit);
  void AddRow(const Metric& metric, ResultRows::Row row);

  const ReadOptions& options_;
  ResultRows& rows_;
  absl::Status status_;
  Process process_;
  int processes_ = 0;
  size_t repetition_ = 0;
  v1::Benchmark benchmark_;  // Of the last metric, which the next sample often shares.
  std::string written_unit_;
  double factor_ = 1;
  absl::flat_hash_map<std::string, std::string> names_;    // By FoldedName.
  std::map<std::string, std::set<std::string>> left_out_;  // By reason.
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_TOOL_RUN_H_
