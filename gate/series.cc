#include "gate/series.h"

#include <algorithm>
#include <ranges>

#include "common/model/results.h"
#include "common/model/revisions.h"
#include "common/model/units.h"

namespace gpugate {
namespace {

void AddWords(const google::protobuf::RepeatedPtrField<std::string>& words,
              std::set<std::string> SeriesExtras::* to, Series& series) {
  for (const std::string& word : words) {
    if (!((*series.extras).*to).contains(word)) (series.extras.Mutable().*to).insert(word);
  }
}

// Attention's gradients are summed in whatever order blocks finish, even where the bits often
// repeat.
bool IsSummedInAnyOrder(std::string_view benchmark) {
  return benchmark.starts_with("attention/") &&
         (benchmark.ends_with("/backward") || benchmark.ends_with("/tail"));
}

void AddFingerprint(const Attempt& attempt, FingerprintsSeen& seen) {
  using enum FingerprintsSeen::State;
  if (seen.state == kNone) {
    seen = {.digest = attempt.digest,
            .state = IsSummedInAnyOrder(attempt.kind->benchmark().name()) ? kVarying : kSteady};
  }
  if (seen.digest != attempt.digest) seen.state = kVarying;
  seen.error = std::isnan(attempt.error) ? INFINITY : std::max(seen.error, attempt.error);
}

void AddValue(const Attempt& attempt, int run, Series& series) {
  const double pace_cost = PaceCostOf(attempt);
  series.observations.Add({.run = run,
                           .counted_clock_mhz = attempt.counted_sm_clock_mhz,
                           .cost = CostOf(attempt.median, *series.benchmark) - pace_cost});
  if (attempt.pace > 0) series.pace.Add(attempt.pace, pace_cost);
  if (attempt.kind->has_fingerprint()) AddFingerprint(attempt, series.fingerprints);
  if (!attempt.kind->has_conditions()) return;
  ConditionsSeen& seen = series.conditions;
  seen.sm_clock.Add(attempt.sm_clock_mhz);
  seen.counted_sm_clock.Add(attempt.counted_sm_clock_mhz);
  seen.memory_clock.Add(attempt.memory_clock_mhz);
  seen.pcie_width = std::max(seen.pcie_width, attempt.pcie_width);
  const auto& throttle_reasons = attempt.details->conditions().throttle_reasons();
  const auto& transports = attempt.kind->conditions().transports();
  if (throttle_reasons.empty() && transports.empty()) return;
  AddWords(throttle_reasons, &SeriesExtras::throttle_reasons, series);
  AddWords(transports, &SeriesExtras::transports, series);
}

}  // namespace

void HostPace::Add(double seconds, double cost_taken_out) {
  log_sum_ += static_cast<float>(std::log(seconds));
  cost_sum_ += static_cast<float>(cost_taken_out);
  ++trials_;
}

void Series::Add(const Attempt& attempt, const v1::Benchmark* its_benchmark, int run) {
  if (attempts > 0 && benchmark != its_benchmark && !SameRevision(*benchmark, *its_benchmark)) {
    if (failures == 0) {
      attempts = 0;
      conditions = {};
      extras = {};
    }
    benchmark = its_benchmark;
    observations = {};
    pace = {};
    fingerprints = {};
    extras.Mutable().halves.clear();
  }
  if (attempts++ == 0) benchmark = its_benchmark;
  const v1::Status status = attempt.kind->status();
  if (status == v1::STATUS_OK) {
    AddValue(attempt, run, *this);
    return;
  }
  const std::string& message =
      (status == v1::STATUS_SKIPPED ? attempt.kind : attempt.details)->message();
  if (failures == 0 && (extras->status != status || extras->message != message)) {
    extras.Mutable().status = status;
    extras.Mutable().message = message;
  }
  if (!IsFailure(status)) return;
  ++failures;
  if (std::ranges::count(extras->failed_runs, run) == 0)
    extras.Mutable().failed_runs.push_back(run);
}

const Series* SeriesByName::Find(const std::string& name) const {
  const std::optional<uint32_t> number = names_->Find(name);
  return number ? &series_[*number] : nullptr;
}

bool SeriesByName::HasNamesOf(const SeriesByName& other) const {
  return names_.IsSharedWith(other.names_) ||
         std::ranges::equal(std::views::keys(names_->in_order()),
                            std::views::keys(other.names_->in_order()));
}

Series& SeriesByName::FindOrAdd(const std::string& name) {
  if (const std::optional<uint32_t> number = names_->Find(name)) return series_[*number];
  names_.Mutable().Add(name);
  return series_.emplace_back();
}

Series& SeriesByName::FindOrAdd(const std::string& name, const NameIndex& names, uint32_t number) {
  if (series_.empty()) {
    names_ = names;
    series_.resize(names->in_order().size());
  }
  return names_.IsSharedWith(names) ? series_[number] : FindOrAdd(name);
}

bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b) {
  // What was imported as "tokens/sec" is now read as "tokens/s".
  const auto is_spelling_of = [](const std::string& unit, const std::string& base) {
    const Unit parsed = ParseUnit(unit);
    return parsed.base == base && parsed.factor == 1;
  };
  return RevisionOfSamples(a) == RevisionOfSamples(b) && a.better() == b.better() &&
         (a.unit() == b.unit() || is_spelling_of(a.unit(), b.unit()));
}

bool WereBothMeasured(const Series* before, const Series& after) {
  return before != nullptr && !before->observations.empty() && !after.observations.empty() &&
         SameRevision(*before->benchmark, *after.benchmark);
}

}  // namespace gpugate
