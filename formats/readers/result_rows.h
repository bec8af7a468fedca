#ifndef GPUGATE_FORMATS_READERS_RESULT_ROWS_H_
#define GPUGATE_FORMATS_READERS_RESULT_ROWS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "formats/readers/other_columns.h"
#include "formats/readers/vocabulary.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// The model of a GPU that a file uses and does not describe.
inline constexpr std::string_view kUnknownGpu = "unknown GPU";

// Gives a benchmark whose file states no tolerance the default for its bound and unit.
void SetDefaultTolerance(v1::Benchmark& benchmark);

// The samples of one side of a comparison. Readers add them in any order; they are held compactly,
// and given back as trials.
class ResultRows {
 public:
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
    std::optional<absl::Time> time;
    std::span<const OtherColumns::Cell> other_cells;
    // Everything of the trial but its measurements, if the file has that.
    const v1::Trial* context = nullptr;
    // The stack's versions, if the file has those and no context.
    const std::map<std::string, std::string>* versions = nullptr;
    const v1::Conditions* conditions = nullptr;
    const v1::ResultFingerprint* fingerprint = nullptr;
  };

  // A sample with a value, as the choice of a split needs it. The ids mean nothing else.
  struct Measured {
    uint32_t row;
    uint32_t trial;
    uint32_t series;  // The benchmark in one place.
    const std::string* stack;
    double value;
  };

  // Something that a reader assumed or left out in the file with that index.
  struct FileNote {
    size_t file;
    std::string text;
  };

  // With `runs_by_day`, rows that have a time and no run are a run for each day.
  explicit ResultRows(Vocabulary& vocabulary, bool runs_by_day = false)
      : vocabulary_(vocabulary), runs_by_day_(runs_by_day) {}

  // Ids of runs and trials are local to a file.
  void StartFile();
  void EndFile() { file_ = {}; }  // Optional: it frees their memory sooner.
  absl::Status Add(const Row& row);
  // The number for a run of the current file.
  int RunOf(std::string_view id);
  void SetValue(size_t row, double value) { samples_[row].value = value; }
  void Note(std::string text);
  // Counts ranks that a reader is about to make up, whose memory the file's size does not bound.
  absl::Status AllowUnlistedRanks(size_t count);

  size_t size() const { return samples_.size(); }
  size_t files() const { return files_; }
  const std::vector<FileNote>& notes() const { return notes_; }
  const OtherColumns& other_columns() const { return other_columns_; }
  std::set<std::string> BenchmarkNames() const;
  bool HasFailure() const;
  std::map<std::string_view, std::vector<Measured>> MeasuredByBenchmark() const;

  // Adds "/COLUMN=VALUE" to the names of the given benchmarks, for each of their given columns.
  absl::Status Split(const std::map<std::string, std::vector<std::string>>& columns_by_benchmark);

  // In the order in which they first appeared, with the index of their file. Call this last.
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
    std::optional<absl::Time> time;
  };
  struct Sample {
    uint32_t trial;
    uint32_t series;
    double value;
    v1::Status status;
    Name message;
  };
  struct CurrentFile {
    absl::flat_hash_map<std::string, int> run_ids;
    absl::flat_hash_map<std::tuple<int, Name, Name, std::string>, uint32_t> trial_ids;
    absl::flat_hash_map<std::tuple<int, Name, uint32_t>, int> rows_without_a_trial;
    absl::flat_hash_map<std::pair<int, Name>, int> trial_counts;
    std::set<std::string> noted;
  };

  absl::Status CheckLimits(const Row& row);
  absl::StatusOr<uint32_t> SeriesOf(Name node, std::vector<Name> gpus,
                                    const v1::Benchmark& benchmark);
  uint32_t TrialOf(const Row& row, Name node, uint32_t series);
  void Describe(uint32_t index, v1::Trial& trial) const;
  void Describe(const Sample& first, v1::Measurement& measurement) const;

  Vocabulary& vocabulary_;
  bool runs_by_day_;
  std::vector<Series> series_;
  std::vector<Trial> trials_;
  std::vector<Sample> samples_;
  OtherColumns other_columns_;
  absl::flat_hash_map<std::tuple<Name, std::vector<Name>, Name, int>, uint32_t> series_ids_;
  // A trial with no context has the GPUs that are measured anywhere on its node.
  std::map<Name, std::map<std::string, std::string>> models_by_node_and_gpu_;
  std::map<uint32_t, v1::Trial> contexts_;
  std::map<uint32_t, std::map<std::string, std::string>> versions_;
  std::map<Name, uint32_t> first_trial_with_versions_;  // By node.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, v1::Conditions> conditions_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, v1::ResultFingerprint> fingerprints_;
  std::set<std::string, std::less<>> messages_;
  std::map<int, size_t> files_by_run_;
  std::vector<FileNote> notes_;
  size_t files_ = 0;
  size_t gpus_of_rows_ = 0;
  size_t unlisted_ranks_ = 0;

  CurrentFile file_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_ROWS_H_
