#include "agent/workloads/metric_samples.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/trials/workload_config.h"
#include "common/model/limits.h"
#include "common/model/results.h"
#include "formats/readers/numbers.h"
#include "formats/readers/result_files.h"

namespace gpugate {
namespace {

// Of one metric. Later ones are left out.
constexpr size_t kMostSamples = 100'000;
constexpr size_t kMostStoredSamples = 201;
constexpr size_t kFewestForTail = 100;

Unit UnitOfMetric(std::string_view written) {
  written = absl::StripAsciiWhitespace(written);
  Unit unit = ParseUnit(written.empty() || written == "-" ? kNoUnit : written);
  if (unit.better == v1::BETTER_UNSPECIFIED) unit.better = v1::BETTER_UNCHANGED;
  return unit;
}

// Programs print a point as their decimal mark, and at most a comma between thousands.
std::optional<double> ParseSample(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  const std::optional<WrittenNumber> number = ParseWrittenNumber(text);
  if (!number) return std::nullopt;
  return number->ambiguous ? std::round(1000 * number->value) : number->value;
}

// As many as are stored, evenly by rank, so that the median stays.
std::vector<double> Thinned(std::vector<double> samples) {
  if (samples.size() <= kMostStoredSamples) return samples;
  std::ranges::sort(samples);
  std::vector<double> kept(kMostStoredSamples);
  for (size_t i = 0; i < kept.size(); ++i)
    kept[i] = samples[i * (samples.size() - 1) / (kept.size() - 1)];
  return kept;
}

// The worst but for one in a hundred.
double Tail(std::vector<double> samples, v1::Better better) {
  std::ranges::sort(samples);
  const size_t worse = std::min(samples.size(), 1 + (samples.size() / 100));
  return better == v1::BETTER_HIGHER ? samples[worse - 1] : samples[samples.size() - worse];
}

}  // namespace

MetricSamples::MetricSamples(const runner::v1::Workload& workload) : workload_(workload) {
  for (const runner::v1::Workload::Metric& metric : workload.metrics()) {
    patterns_.emplace_back(std::make_unique<RE2>(metric.pattern(), RE2::Quiet),
                           UnitOfMetric(metric.unit()));
    metrics_[metric.name()] = {.unit = patterns_.back().second.base,
                               .better = patterns_.back().second.better};
  }
}

void MetricSamples::ReadLine(std::string_view line) {
  static constexpr LazyRE2 kColour = {R"(\x1b\[[0-9;?]*[A-Za-z])"};
  // A launcher may put a rank or a time before it.
  static constexpr LazyRE2 kSample = {
      R"(\bgpugate:\s*(\w[\w./-]{0,99})(?:\s*[:=]\s*|\s+)((?i:[-+]?(?:nan|inf(?:inity)?|[\d.,]*\d\.?(?:e[-+]?\d+)?)))\s*([^\d\s.,].{0,39})?$)"};
  std::string text(absl::StripTrailingAsciiWhitespace(line));
  if (absl::StrContains(text, '\x1b')) RE2::GlobalReplace(&text, *kColour, "");
  std::string_view value;
  if (absl::StrContains(text, "gpugate:")) {
    std::string name;
    std::string_view unit;
    if (RE2::PartialMatch(text, *kSample, &name, &value, &unit)) {
      if (units_.size() > kMostWorkloadMetrics) units_.clear();
      if (!units_.contains(unit)) units_.emplace(unit, UnitOfMetric(unit));
      Add(name, value, units_.find(unit)->second);
    } else if (unread_line_.empty()) {
      unread_line_ = text.substr(text.find("gpugate:"), 200);
    }
  }
  for (size_t i = 0; i < patterns_.size(); ++i) {
    if (RE2::PartialMatch(text, *patterns_[i].first, &value))
      Add(workload_.metrics(static_cast<int>(i)).name(), value, patterns_[i].second);
  }
}

MetricSamples::Metric* MetricSamples::Find(const std::string& name) {
  if (metrics_.contains(name) || metrics_.size() < kMostWorkloadMetrics) return &metrics_[name];
  Metric& excess = metrics_["other_metrics"];
  excess.status = v1::STATUS_ERROR;
  excess.message =
      absl::StrCat("a workload may have ", kMostWorkloadMetrics, " metrics, and this one has more");
  return nullptr;
}

void MetricSamples::Add(const std::string& name, std::string_view value, const Unit& unit) {
  Metric* const metric = Find(name);
  if (metric == nullptr || metric->status != v1::STATUS_OK) return;
  const auto fail = [&](v1::Status status, std::string_view why) {
    metric->status = status;
    metric->message = absl::StrCat("sample ", metric->samples.size() + 1, " is \"",
                                   value.substr(0, 40), "\", ", why);
  };
  if (metric->unit.empty()) *metric = {.unit = unit.base, .better = unit.better};
  const std::optional<double> number = ParseSample(value);
  if (!number) {
    fail(v1::STATUS_ERROR, "which is not a number");
  } else if (!std::isfinite(*number * unit.factor)) {
    fail(v1::STATUS_WRONG, "which is not finite");
  } else if (metric->unit != unit.base) {
    fail(v1::STATUS_ERROR,
         absl::StrCat("in ", unit.base, ", and the earlier ones were in ", metric->unit));
  } else if (metric->samples.size() < kMostSamples) {
    metric->samples.push_back(*number * unit.factor);
  }
}

void MetricSamples::ReadResultsFile(const std::string& path) {
  ResultFiles files;
  const absl::Status read = files.Read({path}, [&](const v1::Trial& trial, const auto& /*file*/) {
    for (const v1::Measurement& measurement : trial.measurements()) {
      Metric* const metric = Find(measurement.benchmark().name());
      if (metric == nullptr || IsFailure(metric->status)) continue;
      metric->unit = measurement.benchmark().unit();
      metric->better = measurement.benchmark().better();
      metric->is_of_steps = false;
      metric->status = measurement.status();
      metric->message = measurement.message();
      metric->samples.insert(metric->samples.end(), measurement.samples().begin(),
                             measurement.samples().end());
    }
  });
  notes_.insert(files.notes().begin(), files.notes().end());
  if (!read.ok())
    metrics_["results"] = {.status = v1::STATUS_ERROR, .message = std::string(read.message())};
}

void MetricSamples::ReportTo(runner::v1::WorkloadResult& result) const {
  for (const auto& [name, metric] : metrics_) Report(name, metric, result);
  for (const std::string& note : notes_) result.add_notes(note);
  if (unread_line_.empty()) return;
  result.add_notes(
      absl::StrCat("The workload ", workload_.name(), " printed \"", unread_line_,
                   R"(", which is not "gpugate: NAME VALUE UNIT", so it was not judged.)"));
}

void MetricSamples::Report(const std::string& name, const Metric& metric,
                           runner::v1::WorkloadResult& result) const {
  const bool is_taken = name == "wall_time" || name == "gpu_memory" || name == "host_memory";
  const auto add = [&](const std::string& suffix,
                       const std::vector<double>& samples) -> v1::Measurement& {
    v1::Measurement& measurement = *result.add_measurements();
    *measurement.mutable_benchmark() =
        WorkloadBenchmark(workload_.name(), absl::StrCat(is_taken ? "own_" : "", name, suffix),
                          metric.unit.empty() ? std::string(kNoUnit) : metric.unit, metric.better);
    measurement.mutable_samples()->Assign(samples.begin(), samples.end());
    measurement.set_status(v1::STATUS_OK);
    return measurement;
  };
  const auto add_failure = [&](v1::Status status, const std::string& message) {
    v1::Measurement& failure = add("", {});
    failure.set_status(status);
    failure.set_message(message);
  };
  // A few samples are far noisier than the median of many.
  const auto add_noisy = [&](const std::string& suffix, double sample, double tolerance) {
    v1::Benchmark& benchmark = *add(suffix, {sample}).mutable_benchmark();
    benchmark.set_bound(v1::BOUND_HOST);
    benchmark.set_tolerance(tolerance);
  };
  if (metric.status != v1::STATUS_OK) {
    add_failure(metric.status, metric.message);
    return;
  }
  std::vector<double> samples = metric.samples;
  if (samples.empty()) {
    add_failure(v1::STATUS_ERROR, "its pattern matched no line of the output");
    return;
  }

  const bool is_speed = metric.better != v1::BETTER_UNCHANGED && metric.unit != "B";
  const double first = samples.front();
  size_t warm_up = is_speed && metric.is_of_steps ? std::max<size_t>(1, samples.size() / 10) : 0;
  if (workload_.has_warm_up() && metric.is_of_steps) warm_up = workload_.warm_up();
  warm_up = std::min(warm_up, samples.size() - 1);
  samples.erase(samples.begin(), samples.begin() + static_cast<ptrdiff_t>(warm_up));
  if (metric.better != v1::BETTER_UNCHANGED && std::ranges::min(samples) <= 0) {
    add_failure(
        v1::STATUS_ERROR,
        "a sample is zero or negative, which no time, rate or size can be; print more digits");
    return;
  }

  add("", Thinned(samples));
  if (is_speed && warm_up > 0 && first > 0) add_noisy("/first", first, /*tolerance=*/0.50);
  if (is_speed && metric.samples.size() >= kFewestForTail)
    add_noisy("/p99", Tail(samples, metric.better), /*tolerance=*/0.20);
}

}  // namespace gpugate
