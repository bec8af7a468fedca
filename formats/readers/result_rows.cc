#include "formats/readers/result_rows.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/timestamps.h"
#include "common/model/results.h"
#include "common/model/suites.h"
#include "common/model/units.h"
#include "formats/readers/limits.h"

namespace gpugate {
namespace {

// A collective's model is written "8 x MODEL". The result is empty if its GPUs are of several
// models.
std::string_view ModelOfEach(const ResultRows::Row& row) {
  if (row.gpus.size() == 1) return row.model;
  if (absl::StrContains(row.model, " + ")) return "";
  return absl::StripPrefix(row.model, absl::StrCat(row.gpus.size(), " x "));
}

absl::Status OverLimit(size_t limit, std::string_view what) {
  return absl::ResourceExhaustedError(absl::StrCat("the limit is ", limit, " ", what));
}

}  // namespace

void SetDefaultTolerance(v1::Benchmark& benchmark) {
  const bool is_rate = ParseUnit(benchmark.unit()).better == v1::BETTER_HIGHER;
  const double if_gpu_bound = is_rate ? 0.03 : 0.10;
  benchmark.set_tolerance(benchmark.bound() == v1::BOUND_HOST ? 0.50 : if_gpu_bound);
}

void ResultRows::StartFile() {
  ++files_;
  EndFile();
}

absl::Status ResultRows::Add(const Row& row) {
  RETURN_IF_ERROR(CheckLimits(row));
  const Name node = &vocabulary_.Spelling(row.node);
  std::vector<Name> gpus(row.gpus.size());
  std::ranges::transform(row.gpus, gpus.begin(),
                         [this](std::string_view gpu) { return &vocabulary_.Spelling(gpu); });
  const size_t known_series = series_.size();
  ASSIGN_OR_RETURN(const uint32_t series, SeriesOf(node, std::move(gpus), *row.benchmark));
  if (series == known_series) {
    const std::string& each = vocabulary_.Spelling(ModelOfEach(row));
    for (const Name gpu : series_[series].gpus) {
      std::string& model = models_by_node_and_gpu_[node][*gpu];
      if (model.empty()) model = each;
    }
  }
  const uint32_t trial = TrialOf(row, node, series);
  RETURN_IF_ERROR(other_columns_.Add(samples_.size(), row.other_cells));
  if (row.context != nullptr) contexts_.try_emplace(trial, *row.context);
  if (row.versions != nullptr && versions_.try_emplace(trial, *row.versions).second &&
      versions_[first_trial_with_versions_.try_emplace(node, trial).first->second] !=
          *row.versions) {
    Note(
        "these results have other versions than earlier ones from the same node, and a comparison "
        "takes only one stack; keep one version on each side");
  }
  if (row.conditions != nullptr) conditions_.try_emplace({trial, series}, *row.conditions);
  if (row.fingerprint != nullptr) fingerprints_.try_emplace({trial, series}, *row.fingerprint);
  samples_.push_back(
      {.trial = trial,
       .series = series,
       .value = row.value,
       .status = row.status,
       .message = row.message.empty() ? nullptr : &*messages_.emplace(row.message).first});
  return absl::OkStatus();
}

void ResultRows::Note(std::string text) {
  if (file_.noted.insert(text).second)
    notes_.push_back({.file = files_ - 1, .text = std::move(text)});
}

absl::Status ResultRows::AllowUnlistedRanks(size_t count) {
  unlisted_ranks_ += count;
  if (unlisted_ranks_ <= kMostUnlistedRanks) return absl::OkStatus();
  return OverLimit(kMostUnlistedRanks, "ranks a side that the logs do not list");
}

absl::Status ResultRows::CheckLimits(const Row& row) {
  if (samples_.size() == kMostRows) return OverLimit(kMostRows, "rows a side");
  gpus_of_rows_ += row.gpus.size();
  if (gpus_of_rows_ > kMostGpusOfRows)
    return OverLimit(kMostGpusOfRows, "GPUs, added up over the rows of a side");
  // A file may give a name once, and it is then copied for many rows.
  size_t longest = std::max({row.node.size(), row.model.size(), row.stack.size(),
                             row.benchmark->name().size(), row.benchmark->unit().size()});
  for (const std::string_view gpu : row.gpus) longest = std::max(longest, gpu.size());
  if (longest > kLongestName) return OverLimit(kLongestName, "bytes in a name");
  if (!vocabulary_.Spelling(row.benchmark->name()).empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("a benchmark has no name");
}

absl::StatusOr<uint32_t> ResultRows::SeriesOf(Name node, std::vector<Name> gpus,
                                              const v1::Benchmark& benchmark) {
  const Name name = &vocabulary_.Spelling(benchmark.name());
  const auto [entry, is_new] =
      series_ids_.try_emplace({node, gpus, name, benchmark.revision()}, series_.size());
  if (is_new) {
    if (series_.size() == kMostSeries)
      return OverLimit(kMostSeries, "pairs of a benchmark and a GPU a side");
    series_.push_back({.node = node, .gpus = std::move(gpus), .benchmark = benchmark});
    series_.back().benchmark.set_name(*name);
  }
  const v1::Benchmark& first = series_[entry->second].benchmark;
  if (is_new || first.unit() != benchmark.unit() || first.better() != benchmark.better()) {
    v1::Benchmark spelt = benchmark;
    spelt.set_name(*name);
    RETURN_IF_ERROR(vocabulary_.CheckUnit(spelt));
  }
  return entry->second;
}

std::set<std::string> ResultRows::BenchmarkNames() const {
  std::set<std::string> names;
  for (const Series& series : series_) names.insert(series.benchmark.name());
  return names;
}

bool ResultRows::HasFailure() const {
  return std::ranges::any_of(samples_, IsFailure, &Sample::status);
}

std::map<std::string_view, std::vector<ResultRows::Measured>> ResultRows::MeasuredByBenchmark()
    const {
  std::map<std::string_view, std::vector<Measured>> measured;
  for (uint32_t row = 0; row < samples_.size(); ++row) {
    const Sample& sample = samples_[row];
    if (sample.status != v1::STATUS_OK) continue;
    const std::string& name = vocabulary_.Spelling(series_[sample.series].benchmark.name());
    measured[name].push_back({.row = row,
                              .trial = sample.trial,
                              .series = sample.series,
                              .stack = trials_[sample.trial].stack,
                              .value = sample.value});
  }
  return measured;
}

absl::Status ResultRows::Split(
    const std::map<std::string, std::vector<std::string>>& columns_by_benchmark) {
  for (uint32_t row = 0; row < samples_.size(); ++row) {
    Sample& sample = samples_[row];
    const auto columns = columns_by_benchmark.find(series_[sample.series].benchmark.name());
    if (columns == columns_by_benchmark.end()) continue;
    Series part = series_[sample.series];
    for (const std::string& column : columns->second) {
      if (const std::string_view value = other_columns_.Find(row, column); !value.empty())
        absl::StrAppend(part.benchmark.mutable_name(), "/", column, "=", value);
    }
    auto conditions = conditions_.extract({sample.trial, sample.series});
    auto fingerprint = fingerprints_.extract({sample.trial, sample.series});
    ASSIGN_OR_RETURN(sample.series, SeriesOf(part.node, std::move(part.gpus), part.benchmark));
    if (conditions) conditions_.try_emplace({sample.trial, sample.series}, conditions.mapped());
    if (fingerprint) fingerprints_.try_emplace({sample.trial, sample.series}, fingerprint.mapped());
  }
  return absl::OkStatus();
}

// A run keeps its number if it has one that is free.
int ResultRows::RunOf(std::string_view id) {
  if (const auto known = file_.run_ids.find(id); known != file_.run_ids.end()) return known->second;
  constexpr int kLargestKept = 1'000'000'000;
  int run = 0;
  if (!absl::SimpleAtoi(id, &run) || run < 1 || run > kLargestKept || files_by_run_.contains(run)) {
    run = files_by_run_.empty() ? 1 : files_by_run_.rbegin()->first + 1;
  }
  files_by_run_[run] = files_ - 1;
  return file_.run_ids[id] = run;
}

uint32_t ResultRows::TrialOf(const Row& row, Name node, uint32_t series) {
  const int run = runs_by_day_ && row.run.empty() && row.time
                      ? RunOf(absl::FormatTime("%F", *row.time, absl::UTCTimeZone()))
                      : RunOf(row.run);
  const Name stack = &vocabulary_.Spelling(row.stack.empty() ? kDefaultStack : row.stack);
  // A row with no trial is a trial of its own. The gate judges each series alone, so the n-th such
  // rows of all series can share one, which saves memory.
  std::string id = row.trial.empty()
                       ? absl::StrCat("\n", ++file_.rows_without_a_trial[{run, stack, series}])
                       : std::string(row.trial);
  const auto [entry, is_new] =
      file_.trial_ids.try_emplace({run, node, stack, std::move(id)}, trials_.size());
  if (is_new)
    trials_.push_back(
        {.run = run, .number = ++file_.trial_counts[{run, node}], .node = node, .stack = stack});
  if (auto& time = trials_[entry->second].time; !time) time = row.time;
  return entry->second;
}

void ResultRows::Describe(uint32_t index, v1::Trial& trial) const {
  const Trial& entry = trials_[index];
  trial.Clear();
  if (const auto context = contexts_.find(index); context != contexts_.end())
    trial = context->second;
  if (entry.time) *trial.mutable_start_time() = ToTimestamp(*entry.time);
  trial.set_run(entry.run);
  trial.set_number(entry.number);
  trial.set_node(*entry.node);
  trial.mutable_stack()->set_name(*entry.stack);
  if (const auto versions = versions_.find(index); versions != versions_.end())
    trial.mutable_stack()->mutable_versions()->insert(versions->second.begin(),
                                                      versions->second.end());
  for (v1::Gpu& gpu : *trial.mutable_gpus()) {
    gpu.set_uuid(vocabulary_.Spelling(gpu.uuid()));
    gpu.set_model(vocabulary_.Spelling(gpu.model()));
  }
  const auto gpus = models_by_node_and_gpu_.find(entry.node);
  if (contexts_.contains(index) || gpus == models_by_node_and_gpu_.end()) return;
  for (const auto& [uuid, model] : gpus->second) {
    v1::Gpu& gpu = *trial.add_gpus();
    gpu.set_uuid(uuid);
    gpu.set_model(model);
  }
}

void ResultRows::Describe(const Sample& first, v1::Measurement& measurement) const {
  const Series& series = series_[first.series];
  *measurement.mutable_benchmark() = series.benchmark;
  for (const Name gpu : series.gpus) measurement.add_gpus(*gpu);
  measurement.set_status(v1::STATUS_OK);
  const auto conditions = conditions_.find({first.trial, first.series});
  if (conditions != conditions_.end()) *measurement.mutable_conditions() = conditions->second;
  const auto fingerprint = fingerprints_.find({first.trial, first.series});
  if (fingerprint != fingerprints_.end()) *measurement.mutable_fingerprint() = fingerprint->second;
}

void ResultRows::ForEachTrial(const std::function<void(const v1::Trial&, size_t)>& visit) {
  std::ranges::stable_sort(
      samples_, {}, [](const Sample& sample) { return std::pair(sample.trial, sample.series); });
  v1::Trial trial;
  for (auto sample = samples_.begin(); sample != samples_.end();) {
    const uint32_t index = sample->trial;
    Describe(index, trial);
    v1::Measurement* measurement = nullptr;
    for (; sample != samples_.end() && sample->trial == index; ++sample) {
      if (measurement == nullptr || sample->series != (sample - 1)->series) {
        measurement = trial.add_measurements();
        Describe(*sample, *measurement);
      }
      // One failed row fails the whole measurement, and outranks a skip.
      if (sample->status > measurement->status()) {
        measurement->set_status(sample->status);
        measurement->set_message(sample->message == nullptr ? "" : *sample->message);
        measurement->clear_samples();
      }
      if (measurement->status() == v1::STATUS_OK) measurement->add_samples(sample->value);
    }
    visit(trial, files_by_run_.at(trial.run()));
  }
}

}  // namespace gpugate
