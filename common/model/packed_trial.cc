#include "common/model/packed_trial.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "common/base/compression.h"
#include "common/base/digest.h"
#include "common/base/median.h"
#include "common/base/message_fields.h"
#include "common/model/limits.h"
#include "common/model/results.h"
#include "gpugate/packed/v1/packed.pb.h"

namespace gpugate {
namespace {

constexpr int kNoExponent = 99;
// A double holds these exactly, so a whole number times or over one is the nearest double to it.
constexpr auto kPowersOfTen = [] {
  std::array<double, 23> powers = {1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

bool IsUsable(int exponent) { return exponent > -22 && exponent < 22; }

double Scale(double value, int exponent) {
  return exponent < 0 ? value / kPowersOfTen[-exponent] : value * kPowersOfTen[exponent];
}

int ExponentForSixDigits(const v1::Measurement& measurement) {
  const auto [least, most] = std::ranges::minmax(measurement.samples());
  if (IsWorkload(measurement.benchmark()) || measurement.benchmark().unit() == "B" || least <= 0 ||
      most > 1e6 * least)
    return kNoExponent;
  const int exponent = static_cast<int>(std::floor(std::log10(least))) - 5;
  return IsUsable(exponent) ? exponent : kNoExponent;
}

bool LosesNothing(const v1::Measurement& measurement, int exponent) {
  return IsUsable(exponent) && std::ranges::all_of(measurement.samples(), [&](double sample) {
           return Scale(std::round(Scale(sample, -exponent)), exponent) == sample;
         });
}

absl::Status Mismatched() {
  return absl::DataLossError("the parts of a packed trial do not fit together");
}

bool IsMeasurements(const google::protobuf::FieldDescriptor& field) {
  return field.number() == v1::Trial::kMeasurementsFieldNumber;
}

class Packer {
 public:
  Packer(const v1::Trial& trial, Precision precision) : precision_(precision) {
    v1::Trial& rest = *summary_.mutable_trial();
    CopyFieldsExcept(IsMeasurements, trial, rest);
    rest.mutable_unknown_fields()->MergeFrom(trial.unknown_fields());  // A newer agent's.
    v1::Trial& software = *layout_.mutable_software();
    if (rest.has_stack()) software.set_allocated_stack(rest.release_stack());
    software.mutable_loaded_files()->Swap(rest.mutable_loaded_files());
    // One copy at a time, which reuses the memory of the last one's strings.
    v1::Measurement& copy = *google::protobuf::Arena::Create<v1::Measurement>(&arena_);
    for (const v1::Measurement& measurement : trial.measurements()) Take(copy = measurement);
  }

  PackedTrial Finish() const {
    return {Digest(layout_), Compress(layout_), Compress(summary_), Compress(samples_)};
  }

 private:
  // Whatever is not taken out of the measurement is its kind, so no field can be lost.
  void Take(v1::Measurement& measurement) {
    const uint32_t index = layout_.kind_of_size();
    const Attempt attempt = AttemptOf(measurement);
    if (attempt.pace > 0) {
      summary_.add_paced(index);
      summary_.add_paces(static_cast<float>(attempt.pace));
      summary_.add_pace_costs(static_cast<float>(attempt.pace_cost));
    }
    TakePlace(measurement);
    TakeSamples(measurement, attempt.median);
    TakeDetails(measurement, index);
    samples_.add_pace_counts(measurement.conditions().host_paces_size());
    if (measurement.has_conditions()) TakeConditions(*measurement.mutable_conditions());
    if (measurement.has_fingerprint()) {
      summary_.add_digests(attempt.digest);
      summary_.add_errors(attempt.error);
      measurement.mutable_fingerprint()->Clear();
    }
    CHECK(measurement.SerializeToString(&kind_));
    const auto [kind, is_new] = kinds_.try_emplace(kind_, kinds_.size());
    if (is_new) *layout_.add_kinds() = measurement;
    layout_.add_kind_of(kind->second);
  }

  void TakePlace(v1::Measurement& measurement) {
    std::vector<uint32_t> gpus;
    for (const std::string& uuid : measurement.gpus()) {
      const auto [gpu, is_new] = gpus_.try_emplace(uuid, gpus_.size());
      if (is_new) summary_.add_gpus(uuid);
      gpus.push_back(gpu->second);
    }
    const auto [place, is_new] = places_.try_emplace(gpus, places_.size());
    if (is_new) layout_.add_places()->mutable_gpus()->Assign(gpus.begin(), gpus.end());
    layout_.add_place_of(place->second);
    measurement.clear_gpus();
  }

  void TakeSamples(v1::Measurement& measurement, double median) {
    samples_.add_counts(measurement.samples_size());
    if (measurement.samples().empty()) return;
    int exponent = ExponentForSixDigits(measurement);
    if (precision_ == Precision::kExact && !LosesNothing(measurement, exponent))
      exponent = kNoExponent;
    summary_.add_exponents(exponent);
    if (exponent == kNoExponent) {
      summary_.add_exact_medians(median);
      samples_.mutable_exact()->MergeFrom(measurement.samples());
    } else {
      for (double& sample : *measurement.mutable_samples())
        sample = std::round(Scale(sample, -exponent));
      const int64_t tenths = std::llround(10 * Median(measurement.samples()));
      summary_.add_medians(tenths - std::exchange(last_median_, tenths));
      for (const double sample : measurement.samples())
        samples_.add_offsets(std::llround(sample) - (tenths / 10));
    }
    measurement.clear_samples();
  }

  void TakeDetails(v1::Measurement& measurement, uint32_t index) {
    const bool has_message =
        measurement.status() != v1::STATUS_SKIPPED && !measurement.message().empty();
    const bool has_readings = !measurement.conditions().throttle_reasons().empty() ||
                              !measurement.conditions().timeline().empty();
    if (!has_message && !has_readings && !IsFailure(measurement.status())) return;
    summary_.add_detailed(index);
    v1::Measurement& details = *summary_.add_details();
    if (has_message) details.mutable_message()->swap(*measurement.mutable_message());
    details.set_wrong_elements(measurement.wrong_elements());
    measurement.clear_wrong_elements();
    details.mutable_culprits()->Swap(measurement.mutable_culprits());
    if (!has_readings) return;
    v1::Conditions& conditions = *measurement.mutable_conditions();
    details.mutable_conditions()->mutable_throttle_reasons()->Swap(
        conditions.mutable_throttle_reasons());
    details.mutable_conditions()->mutable_timeline()->Swap(conditions.mutable_timeline());
  }

  void TakeConditions(v1::Conditions& conditions) {
    summary_.add_sm_clocks(conditions.sm_clock_mhz());
    summary_.add_memory_clocks(conditions.memory_clock_mhz());
    summary_.add_counted_clocks(conditions.counted_sm_clock_mhz());
    summary_.add_pcie_widths(conditions.pcie_width());
    summary_.add_temperatures(conditions.temperature_celsius());
    summary_.add_powers(conditions.power_watts());
    samples_.mutable_paces()->MergeFrom(conditions.host_paces());
    conditions.clear_sm_clock_mhz();
    conditions.clear_memory_clock_mhz();
    conditions.clear_counted_sm_clock_mhz();
    conditions.clear_pcie_width();
    conditions.clear_temperature_celsius();
    conditions.clear_power_watts();
    conditions.clear_host_paces();
  }

  Precision precision_;
  google::protobuf::Arena arena_;  // A layout has thousands of small parts.
  packed::v1::Layout& layout_ = *google::protobuf::Arena::Create<packed::v1::Layout>(&arena_);
  packed::v1::Summary& summary_ = *google::protobuf::Arena::Create<packed::v1::Summary>(&arena_);
  packed::v1::Samples samples_;
  // These three give positions.
  absl::flat_hash_map<std::string, uint32_t> kinds_;
  absl::flat_hash_map<std::string, uint32_t> gpus_;
  absl::flat_hash_map<std::vector<uint32_t>, uint32_t> places_;
  int64_t last_median_ = 0;
  std::string kind_;
};

// Reads a list from its start. Past its end, it gives zeros and clears `fits`.
template <typename T>
class Column {
 public:
  Column(const google::protobuf::RepeatedField<T>& values, bool& fits)
      : rest_(values), fits_(fits) {}

  std::span<const T> Next(size_t count) {
    fits_ &= count <= rest_.size();
    const std::span taken = rest_.first(std::min(count, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  T Next() {
    if (rest_.empty()) {
      fits_ = false;
      return T();
    }
    const T value = rest_.front();
    rest_ = rest_.subspan(1);
    return value;
  }

 private:
  std::span<const T> rest_;
  bool& fits_;
};

// How a measurement's samples were rounded.
struct Decimals {
  int exponent = kNoExponent;
  int64_t tenths = 0;  // Its median.
};

// Reads the medians of the measurements that are OK, in their order.
class Medians {
 public:
  Medians(const packed::v1::Summary& summary, bool& fits)
      : exponents_(summary.exponents(), fits),
        steps_(summary.medians(), fits),
        exact_(summary.exact_medians(), fits) {}

  double Next() {
    last_.exponent = exponents_.Next();
    if (!IsUsable(last_.exponent)) return exact_.Next();
    last_.tenths = static_cast<int64_t>(static_cast<uint64_t>(last_.tenths) +
                                        static_cast<uint64_t>(steps_.Next()));
    return Scale(static_cast<double>(last_.tenths), last_.exponent - 1);
  }
  const Decimals& last() const { return last_; }

 private:
  Column<int32_t> exponents_;
  Column<int64_t> steps_;
  Column<double> exact_;
  Decimals last_;
};

bool ReadAttempts(const packed::v1::Summary& packed, TrialSummary& into) {
  bool fits = true;
  Medians medians(packed, fits);
  Column sm_clocks(packed.sm_clocks(), fits);
  Column memory_clocks(packed.memory_clocks(), fits);
  Column counted_clocks(packed.counted_clocks(), fits);
  Column pcie_widths(packed.pcie_widths(), fits);
  Column temperatures(packed.temperatures(), fits);
  Column powers(packed.powers(), fits);
  Column digests(packed.digests(), fits);
  Column errors(packed.errors(), fits);
  into.attempts.clear();
  for (const TrialLayout::Slot& slot : into.layout->slots) {
    const v1::Measurement& kind = into.layout->kinds[slot.kind];
    Attempt& attempt = into.attempts.emplace_back(&kind, &kind);
    if (kind.status() == v1::STATUS_OK) attempt.median = medians.Next();
    if (kind.has_conditions()) {
      attempt.sm_clock_mhz = sm_clocks.Next();
      attempt.memory_clock_mhz = memory_clocks.Next();
      attempt.counted_sm_clock_mhz = counted_clocks.Next();
      attempt.pcie_width = pcie_widths.Next();
      attempt.temperature_celsius = temperatures.Next();
      attempt.power_watts = powers.Next();
    }
    if (kind.has_fingerprint()) {
      attempt.digest = digests.Next();
      attempt.error = errors.Next();
    }
  }
  Column paces(packed.paces(), fits);
  Column pace_costs(packed.pace_costs(), fits);
  for (const uint32_t index : packed.paced()) {
    if (index >= into.attempts.size()) return false;
    into.attempts[index].pace = paces.Next();
    into.attempts[index].pace_cost = pace_costs.Next();
  }
  for (int i = 0; i < packed.detailed_size(); ++i) {
    if (packed.detailed(i) >= into.attempts.size() || i >= into.details.size()) return false;
    into.attempts[packed.detailed(i)].details = &into.details[i];
  }
  return fits;
}

// In the order of their names, which is the order in which a gate walks through their series.
void NumberBenchmarks(TrialLayout& layout) {
  const auto name_of = [&](const TrialLayout::Slot* slot) -> const std::string& {
    return layout.kinds[slot->kind].benchmark().name();
  };
  std::vector<TrialLayout::Slot*> slots;
  slots.reserve(layout.slots.size());
  for (TrialLayout::Slot& slot : layout.slots) slots.push_back(&slot);
  std::ranges::sort(slots, {}, name_of);
  for (TrialLayout::Slot* slot : slots)
    slot->benchmark = layout.places[slot->place].benchmarks.Mutable().Add(name_of(slot));
}

absl::Status ReadSummary(const std::shared_ptr<const TrialLayout>& layout,
                         packed::v1::Summary& packed, TrialSummary& into) {
  into.layout = layout;
  into.trial.Swap(packed.mutable_trial());
  into.trial.clear_measurements();
  if (layout->software.has_stack()) *into.trial.mutable_stack() = layout->software.stack();
  into.details.Swap(packed.mutable_details());
  into.places.resize(layout->places.size());
  for (size_t i = 0; i < into.places.size(); ++i) {
    into.places[i].clear_gpus();
    for (const uint32_t gpu : layout->places[i].gpus) {
      if (std::cmp_greater_equal(gpu, packed.gpus_size())) return Mismatched();
      into.places[i].add_gpus(packed.gpus(static_cast<int>(gpu)));
    }
  }
  return ReadAttempts(packed, into) ? absl::OkStatus() : Mismatched();
}

// With their medians as their samples.
void AddMeasurements(const TrialSummary& summary, v1::Trial& trial) {
  for (size_t i = 0; i < summary.attempts.size(); ++i) {
    const Attempt& attempt = summary.attempts[i];
    v1::Measurement& measurement = *trial.add_measurements() = *attempt.kind;
    if (attempt.details != attempt.kind) measurement.MergeFrom(*attempt.details);
    *measurement.mutable_gpus() = summary.places[summary.layout->slots[i].place].gpus();
    if (attempt.kind->status() == v1::STATUS_OK) measurement.add_samples(attempt.median);
    if (attempt.kind->has_fingerprint()) {
      measurement.mutable_fingerprint()->set_digest(attempt.digest);
      measurement.mutable_fingerprint()->set_error(attempt.error);
    }
    if (!attempt.kind->has_conditions()) continue;
    v1::Conditions& conditions = *measurement.mutable_conditions();
    conditions.CopyFrom(ConditionsOf(attempt));
    *conditions.mutable_timeline() = attempt.details->conditions().timeline();
    if (attempt.pace > 0) conditions.add_host_paces(static_cast<float>(attempt.pace));
  }
}

bool PutSamplesBack(const packed::v1::Summary& summary, const packed::v1::Samples& samples,
                    v1::Trial& trial) {
  bool fits = true;
  Medians medians(summary, fits);
  Column counts(samples.counts(), fits);
  Column pace_counts(samples.pace_counts(), fits);
  Column offsets(samples.offsets(), fits);
  Column exact(samples.exact(), fits);
  Column paces(samples.paces(), fits);
  for (v1::Measurement& measurement : *trial.mutable_measurements()) {
    if (const std::span own = paces.Next(pace_counts.Next()); !own.empty())
      measurement.mutable_conditions()->mutable_host_paces()->Assign(own.begin(), own.end());
    const size_t count = counts.Next();
    if (measurement.status() != v1::STATUS_OK) continue;
    medians.Next();
    const auto [exponent, tenths] = medians.last();
    const int64_t middle = tenths / 10;
    const std::span own = exact.Next(IsUsable(exponent) ? 0 : count);
    measurement.mutable_samples()->Assign(own.begin(), own.end());
    for (const int64_t offset : offsets.Next(count - std::min(count, own.size())))
      measurement.add_samples(Scale(static_cast<double>(middle) + static_cast<double>(offset),
                                    IsUsable(exponent) ? exponent : 0));
  }
  return fits;
}

}  // namespace

PackedTrial Pack(const v1::Trial& trial, Precision precision) {
  return Packer(trial, precision).Finish();
}

absl::StatusOr<std::shared_ptr<const TrialLayout>> UnpackLayout(std::string_view layout) {
  packed::v1::Layout packed;
  RETURN_IF_ERROR(Decompress(layout, packed));
  if (packed.kind_of_size() != packed.place_of_size()) return Mismatched();
  auto read = std::make_shared<TrialLayout>();
  read->software = packed.software();
  read->kinds.assign(packed.kinds().begin(), packed.kinds().end());
  for (const auto& place : packed.places())
    read->places.push_back({.gpus = {place.gpus().begin(), place.gpus().end()}});
  // A small layout must not stand for more than a trial may hold.
  size_t bytes = 0;
  for (int i = 0; i < packed.kind_of_size(); ++i) {
    const uint32_t kind = packed.kind_of(i);
    const uint32_t place = packed.place_of(i);
    if (kind >= read->kinds.size() || place >= read->places.size()) return Mismatched();
    bytes += 2 + read->kinds[kind].ByteSizeLong() + (2 * read->places[place].gpus.size());
    if (bytes > kLargestTrial) return Mismatched();
    read->slots.push_back({kind, place});
  }
  NumberBenchmarks(*read);
  // A node's GPUs then share one index.
  for (size_t i = 1; i < read->places.size(); ++i) {
    NameIndex& own = read->places[i].benchmarks;
    if (const NameIndex& before = read->places[i - 1].benchmarks;
        own->in_order() == before->in_order())
      own = before;
  }
  return read;
}

absl::Status UnpackSummary(const std::shared_ptr<const TrialLayout>& layout,
                           std::string_view summary, TrialSummary& into) {
  thread_local packed::v1::Summary packed;  // Its lists keep their room from one trial to the next.
  RETURN_IF_ERROR(Decompress(summary, packed));
  return ReadSummary(layout, packed, into);
}

absl::StatusOr<v1::Trial> Unpack(const std::shared_ptr<const TrialLayout>& layout,
                                 std::string_view summary, std::string_view samples) {
  packed::v1::Summary packed;
  RETURN_IF_ERROR(Decompress(summary, packed));
  TrialSummary read;
  RETURN_IF_ERROR(ReadSummary(layout, packed, read));
  v1::Trial trial = std::move(read.trial);
  *trial.mutable_loaded_files() = layout->software.loaded_files();
  AddMeasurements(read, trial);
  if (samples.empty()) {
    trial.set_medians_only(true);
    return trial;
  }
  packed::v1::Samples values;
  RETURN_IF_ERROR(Decompress(samples, values));
  if (!PutSamplesBack(packed, values, trial)) return Mismatched();
  return trial;
}

}  // namespace gpugate
