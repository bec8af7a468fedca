#include "formats/readers/result_rows.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/model/results.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

// A collective's model is written "8 x MODEL". Empty if its GPUs are of several.
std::string_view ModelOfEach(const ResultRows::Row& row) {
  if (row.gpus.size() == 1) return row.model;
  if (absl::StrContains(row.model, " + ")) return "";
  return absl::StripPrefix(row.model, absl::StrCat(row.gpus.size(), " x "));
}

}  // namespace

const std::string& Vocabulary::Spelling(std::string_view name) {
  if (const auto known = spellings_.find(name); known != spellings_.end()) return known->second;
  const std::string spaced = absl::StrReplaceAll(name, {{"\u00a0", " "}});
  const std::string_view tidy = absl::StripAsciiWhitespace(spaced);
  return spellings_.try_emplace(absl::AsciiStrToLower(tidy), tidy).first->second;
}

absl::Status Vocabulary::CheckUnit(const v1::Benchmark& benchmark) {
  const auto& [unit, better] = units_
                                   .try_emplace({benchmark.name(), benchmark.revision()},
                                                benchmark.unit(), benchmark.better())
                                   .first->second;
  if (unit != benchmark.unit()) {
    return absl::InvalidArgumentError(absl::StrFormat("\"%s\" is in %s here, and in %s elsewhere",
                                                      benchmark.name(), benchmark.unit(), unit));
  }
  if (better == benchmark.better()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "\"%s\" is better when higher in one place, and when lower in another", benchmark.name()));
}

void ResultRows::StartFile() {
  ++files_;
  run_ids_.clear();
  trial_ids_.clear();
  rows_without_a_trial_.clear();
  trial_counts_.clear();
}

absl::Status ResultRows::Add(const Row& row) {
  if (samples_.size() == kMostRows)
    return absl::ResourceExhaustedError(absl::StrCat("the limit is ", kMostRows, " rows a side"));
  const Name node = &vocabulary_.Spelling(row.node);
  ASSIGN_OR_RETURN(const uint32_t series, SeriesOf(row, node));
  const uint32_t trial = TrialOf(row, node, series);
  if (row.context != nullptr) contexts_.try_emplace(trial, *row.context);
  if (row.conditions != nullptr) conditions_.try_emplace({trial, series}, *row.conditions);
  samples_.push_back(
      {.trial = trial,
       .series = series,
       .value = row.value,
       .status = row.status,
       .message = row.message.empty() ? nullptr : &*messages_.emplace(row.message).first});
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> ResultRows::SeriesOf(const Row& row, Name node) {
  std::vector<Name> gpus(row.gpus.size());
  std::ranges::transform(row.gpus, gpus.begin(),
                         [this](std::string_view gpu) { return &vocabulary_.Spelling(gpu); });
  const Name name = &vocabulary_.Spelling(row.benchmark->name());
  const auto [entry, is_new] =
      series_ids_.try_emplace({node, gpus, name, row.benchmark->revision()}, series_.size());
  if (is_new) {
    if (series_.size() == kMostSeries) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the limit is ", kMostSeries, " pairs of a benchmark and a GPU a side"));
    }
    series_.push_back({.node = node, .gpus = gpus, .benchmark = *row.benchmark});
    series_.back().benchmark.set_name(*name);
    const std::string& each = vocabulary_.Spelling(ModelOfEach(row));
    for (const Name gpu : gpus) {
      std::string& model = models_by_node_and_gpu_[node][*gpu];
      if (model.empty()) model = each;
    }
  }
  const v1::Benchmark& first = series_[entry->second].benchmark;
  if (is_new || first.unit() != row.benchmark->unit() ||
      first.better() != row.benchmark->better()) {
    v1::Benchmark spelt = *row.benchmark;
    spelt.set_name(*name);
    RETURN_IF_ERROR(vocabulary_.CheckUnit(spelt));
  }
  return entry->second;
}

// A run keeps its number if it has one that is free.
int ResultRows::RunOf(std::string_view id) {
  if (const auto known = run_ids_.find(id); known != run_ids_.end()) return known->second;
  constexpr int kLargestKept = 1'000'000'000;
  int run = 0;
  if (!absl::SimpleAtoi(id, &run) || run < 1 || run > kLargestKept || files_by_run_.contains(run)) {
    run = files_by_run_.empty() ? 1 : files_by_run_.rbegin()->first + 1;
  }
  files_by_run_[run] = files_ - 1;
  return run_ids_[id] = run;
}

uint32_t ResultRows::TrialOf(const Row& row, Name node, uint32_t series) {
  const int run = RunOf(row.run);
  const Name stack = &vocabulary_.Spelling(row.stack.empty() ? kDefaultStack : row.stack);
  // The gate judges each series alone, so the n-th lone rows of all of them may share a trial.
  std::string id = row.trial.empty()
                       ? absl::StrCat("\n", ++rows_without_a_trial_[{run, stack, series}])
                       : std::string(row.trial);
  const auto [entry, is_new] =
      trial_ids_.try_emplace({run, node, stack, std::move(id)}, trials_.size());
  if (is_new)
    trials_.push_back(
        {.run = run, .number = ++trial_counts_[{run, node}], .node = node, .stack = stack});
  return entry->second;
}

void ResultRows::Describe(uint32_t index, v1::Trial& trial) const {
  const Trial& entry = trials_[index];
  trial.Clear();
  if (const auto context = contexts_.find(index); context != contexts_.end())
    trial = context->second;
  trial.set_run(entry.run);
  trial.set_number(entry.number);
  trial.set_node(*entry.node);
  trial.mutable_stack()->set_name(*entry.stack);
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
