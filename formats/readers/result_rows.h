#ifndef GPUGATE_FORMATS_READERS_RESULT_ROWS_H_
#define GPUGATE_FORMATS_READERS_RESULT_ROWS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// What must mean the same in every file of a comparison.
class Vocabulary {
 public:
  // The first spelling of `name` that was seen, in whatever letter case. The reference is stable.
  const std::string& Spelling(std::string_view name);

  // Fails if the same revision of the benchmark has had another unit or direction.
  absl::Status CheckUnit(const v1::Benchmark& benchmark);

 private:
  absl::node_hash_map<std::string, std::string> spellings_;
  absl::flat_hash_map<std::pair<std::string, int>, std::pair<std::string, v1::Better>> units_;
};

// Samples in any order, held compactly, and given back as trials.
class ResultRows {
 public:
  static constexpr size_t kMostRows = 4'000'000;
  static constexpr size_t kMostSeries = 250'000;  // Benchmarks times places.

  struct Row {
    std::string_view node;
    std::vector<std::string_view> gpus;
    std::string_view model;
    std::string_view run;
    std::string_view trial;  // If empty, the row is a trial of its own.
    std::string_view stack;
    const v1::Benchmark* benchmark = nullptr;
    v1::Status status = v1::STATUS_OK;
    std::string_view message;
    double value = 0;
    // Everything of the trial but its measurements, in files that gpugate wrote.
    const v1::Trial* context = nullptr;
    const v1::Conditions* conditions = nullptr;
  };

  explicit ResultRows(Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  // Ids of runs and trials are local to a file.
  void StartFile();
  absl::Status Add(const Row& row);

  size_t size() const { return samples_.size(); }
  void SetValue(size_t row, double value) { samples_[row].value = value; }

  // In the order in which they first appeared, with the index of their file.
  void ForEachTrial(const std::function<void(const v1::Trial&, size_t file)>& visit);

 private:
  using Name = const std::string*;

  struct Series {
    Name node;
    std::vector<Name> gpus;
    v1::Benchmark benchmark;
  };
  struct Trial {
    int run;
    int number;
    Name node;
    Name stack;
  };
  struct Sample {
    uint32_t trial;
    uint32_t series;
    double value;
    v1::Status status;
    Name message;
  };

  absl::StatusOr<uint32_t> SeriesOf(const Row& row, Name node);
  uint32_t TrialOf(const Row& row, Name node, uint32_t series);
  int RunOf(std::string_view id);
  void Describe(uint32_t index, v1::Trial& trial) const;
  void Describe(const Sample& first, v1::Measurement& measurement) const;

  Vocabulary& vocabulary_;
  std::vector<Series> series_;
  std::vector<Trial> trials_;
  std::vector<Sample> samples_;
  absl::flat_hash_map<std::tuple<Name, std::vector<Name>, Name, int>, uint32_t> series_ids_;
  // A file that names no GPUs of its own has those that are measured anywhere on the node.
  std::map<Name, std::map<std::string, std::string>> models_by_node_and_gpu_;
  std::map<uint32_t, v1::Trial> contexts_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, v1::Conditions> conditions_;
  std::set<std::string, std::less<>> messages_;
  std::map<int, size_t> files_by_run_;
  size_t files_ = 0;

  // Of the current file.
  absl::flat_hash_map<std::string, int> run_ids_;
  absl::flat_hash_map<std::tuple<int, Name, Name, std::string>, uint32_t> trial_ids_;
  absl::flat_hash_map<std::tuple<int, Name, uint32_t>, int> rows_without_a_trial_;
  absl::flat_hash_map<std::pair<int, Name>, int> trial_counts_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_ROWS_H_
