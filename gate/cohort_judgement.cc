#include "gate/cohort_judgement.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "common/base/phrases.h"
#include "common/model/results.h"
#include "gate/judge.h"
#include "gate/waivers.h"

namespace gpugate {
namespace {

// After heavy work, an H100's tensor cores run about 4% slow for seconds or minutes, and the driver
// reports the same clock. Returns the cost of a fall that looks like that one, or zero.
double ClockStep(const Pair& pair, std::span<const Observation> candidate) {
  if (pair.baseline == nullptr) return 0;
  const auto fall = [](const MeanClock& before, const MeanClock& after) {
    return before.megahertz() > 0 && after.megahertz() > 0
               ? std::log(before.megahertz() / after.megahertz())
               : 0;
  };
  if (candidate.back().counted_clock_mhz == 0) return 0;
  MeanClock counted;
  for (const Observation& trial : candidate) counted.Add(trial.counted_clock_mhz);
  constexpr double kLeastStep = 0.02;
  constexpr double kMostStep = 0.05;
  const ConditionsSeen& before = pair.baseline->conditions;
  const double step = fall(before.counted_sm_clock, counted);
  const bool hidden = fall(before.sm_clock, pair.candidate->conditions.sm_clock) < step / 2;
  if (!hidden || step <= kLeastStep || step >= kMostStep) return 0;
  // Where the memory is the limit, the counted clock wanders and the time does not follow it.
  std::vector<double> clocks;
  clocks.reserve(pair.baseline->observations.size());
  for (const Observation& trial : pair.baseline->observations.All())
    clocks.push_back(trial.counted_clock_mhz);
  return RobustSpread(clocks) < kLeastStep / 2 * before.counted_sm_clock.megahertz() ? step : 0;
}

// Hosts differ in how closely a driver's cost follows their pace. Returns how much of a slowdown
// could come from this host's exponent being another than the one that the benchmark states.
double PaceDoubt(const Pair& pair) {
  // A queued launch states 0.6, and has had 0.45 to 0.9.
  constexpr double kMostAbove = 0.3;
  constexpr double kMostBelow = 0.15;
  if (pair.baseline == nullptr || !pair.baseline->pace.known() || !pair.candidate->pace.known())
    return 0;
  const double slower = std::log(pair.candidate->pace.seconds() / pair.baseline->pace.seconds());
  return slower * (slower > 0 ? kMostAbove : -kMostBelow);
}

// What a shift is held against, as costs.
struct Bars {
  double passing = 0;
  double failing = 0;
  double noticeable = 0;     // A smaller change is not worth listing.
  bool by_estimate = false;  // Only the estimate must stay under the passing bar, not its interval.
  int looks = 1;             // How many share the risk.
};

v1::Assessment Assess(const Estimate& shift, const Bars& bars, size_t comparisons) {
  const double widened = kRisk / static_cast<double>(comparisons) / bars.looks;
  if (shift.Clears(bars.failing, widened)) return v1::ASSESSMENT_REGRESSED;
  const auto may_reach = [&] {
    return bars.looks == 1 ? shift.Reaches(bars.passing)
                           : shift.High(kRisk / bars.looks) > bars.passing;
  };
  if (bars.by_estimate ? shift.value > bars.passing : may_reach()) return v1::ASSESSMENT_SUSPECT;
  if (std::abs(shift.value) > bars.noticeable) {
    if (shift.Clears(0, widened)) return v1::ASSESSMENT_TOLERATED;
    Estimate gain = shift;
    gain.value = -shift.value;
    if (gain.Clears(0, widened)) return v1::ASSESSMENT_IMPROVED;
  }
  return v1::ASSESSMENT_UNCHANGED;
}

// `assess` takes a limit. What does not pass its own is tried against the waiver's ceiling.
v1::Assessment AssessWithWaiver(double limit, const v1::Waiver* waiver, const auto& assess) {
  const v1::Assessment plain = assess(limit);
  if (plain < v1::ASSESSMENT_SUSPECT || waiver == nullptr) return plain;
  const v1::Assessment excused = assess(std::max(limit, CeilingOf(*waiver)));
  return excused < v1::ASSESSMENT_SUSPECT ? v1::ASSESSMENT_WAIVED : excused;
}

bool IsHostBound(const Cohort& cohort) { return cohort.benchmark.bound() == v1::BOUND_HOST; }

double Noticeable(const Cohort& cohort, double limit) {
  constexpr double kWorthSayingOfAHost = 0.10;
  return std::min(limit / 3, IsHostBound(cohort) ? kWorthSayingOfAHost : kWorthSaying);
}

int LooksOf(const Cohort& cohort) { return cohort.sequential ? kMostSequentialLooks : 1; }

std::vector<double> CostsOf(std::span<const Observation> trials) {
  std::vector<double> costs(trials.size());
  std::ranges::transform(trials, costs.begin(), &Observation::cost);
  return costs;
}

double SpreadOf(std::span<const Observation> trials) {
  return std::sqrt(DescribeSample(CostsOf(trials)).variance);
}

// A difference is held against the size of the baseline's value. One that is near zero has no size
// to speak of, so the default tolerance is also kept at three of its standard deviations.
double ScaleOf(const Cohort& cohort) {
  if (!IsJudgedByDifference(cohort.benchmark)) return 1;
  double baseline = 0;
  double candidate = 0;
  for (const Pair& pair : cohort.pairs) {
    baseline = std::max({baseline, std::abs(TrimmedMean(pair.baseline->observations.All())),
                         60 * SpreadOf(pair.baseline->observations.All())});
    candidate = std::max(candidate, std::abs(TrimmedMean(pair.candidate->observations.All())));
  }
  if (baseline > 0) return baseline;
  return candidate > 0 ? candidate : 1;
}

// In the benchmark's unit, and few enough to plot.
void SetValues(std::vector<double> costs, const v1::Benchmark& benchmark,
               google::protobuf::RepeatedField<double>& values) {
  constexpr size_t kMostValues = 64;
  const size_t count = std::min(costs.size(), kMostValues);
  if (count < costs.size()) std::ranges::sort(costs);
  values.Reserve(static_cast<int>(count));
  for (size_t i = 0; i < count; ++i)
    values.Add(ValueOf(costs[i * (costs.size() - 1) / std::max<size_t>(count - 1, 1)], benchmark));
}

// Null if there is none that can be compared.
const Series* FirstBaselineOf(const Pair& pair, const Cohort& cohort) {
  const Series* original = cohort.sides->first_baseline.Find(*pair.place, cohort.benchmark.name());
  return WereBothMeasured(original, *pair.candidate) && !IsJudgedByDifference(cohort.benchmark) &&
                 original->pace.known() == pair.candidate->pace.known()
             ? original
             : nullptr;
}

void Prefetch(const Pair& pair) {
  constexpr size_t kCacheLine = 64;
  __builtin_prefetch(pair.place);
  for (const Series* series : {pair.baseline, pair.candidate}) {
    for (size_t offset = 0; series != nullptr && offset < sizeof(Series); offset += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const char*>(series) + offset);
  }
}

// How much more evidence a suspect needs, if its estimate stays where it is.
void SayWhatWouldSettle(std::span<const Observation> before, std::span<const Observation> after,
                        double distance, double least_spread, v1::Comparison& comparison) {
  constexpr double kMostTrialsAdvised = 200;
  // Failing takes the widened interval, which is about twice as wide.
  const double errors_needed = distance > 0 ? 4 : 2.2;
  const double allowed = std::pow(distance / errors_needed, 2);
  const double baseline = EstimateCost(before, least_spread).variance;
  const double candidate = EstimateCost(after, least_spread).variance;
  const auto trials = static_cast<double>(after.size());
  comparison.set_baseline_limited(baseline >= allowed && baseline >= candidate);
  const double needed =
      baseline < allowed ? trials * std::max(candidate / (allowed - baseline), 2.0) : INFINITY;
  if (needed <= kMostTrialsAdvised)
    comparison.set_trials_to_settle(static_cast<int>(std::ceil(needed)));
}

}  // namespace

CohortJudgement::CohortJudgement(const Cohort& cohort, const Evidence& evidence,
                                 Multiplicity multiplicity, std::pmr::memory_resource* memory)
    : cohort_(&cohort),
      evidence_(&evidence),
      scale_(ScaleOf(cohort)),
      tolerance_(cohort.allowed_difference ? *cohort.allowed_difference / scale_
                                           : cohort.benchmark.tolerance()),
      limit_(IsJudgedByDifference(cohort.benchmark) ? tolerance_ : std::log1p(tolerance_)),
      least_spread_(IsHostBound(cohort) ? kLeastHostSpread : kLeastGpuSpread),
      pairs_(multiplicity.pairs),
      cohorts_(multiplicity.cohorts),
      drift_(cohort.sides->controls && !cohort.paired && !IsJudgedByDifference(cohort.benchmark)
                 ? MeasureDrift(cohort, cohort.sides->controls->candidate)
                 : Drift()),
      members_(memory) {
  // Host-bound results drift by more than a boot or a stray trial could add.
  const bool is_steady = !IsHostBound(cohort) && !IsJudgedByDifference(cohort.benchmark);
  StrayCount in_baseline;
  // In one of a few sizes, so that the next cohort can take the same block.
  members_.reserve(std::bit_ceil(cohort.pairs.size()));
  for (const Pair& pair : cohort.pairs) {
    constexpr size_t kAhead = 8;
    if (members_.size() + kAhead < cohort.pairs.size())
      Prefetch(cohort.pairs[members_.size() + kAhead]);
    AddMember(pair);
    if (is_steady) CountFirstStrays(members_.back(), in_baseline);
  }
  DescribeWave();
  TakeOutRareSteps();
  if (is_steady) LearnFromMembers(in_baseline, multiplicity);
  for (Member& member : members_) JudgeMember(member, multiplicity);
  JudgeModel(multiplicity);
}

size_t CohortJudgement::suspects() const {
  return std::ranges::count(members_, v1::ASSESSMENT_SUSPECT, &Member::assessment);
}

void CohortJudgement::AddMember(const Pair& pair) {
  const Member* const last = members_.empty() ? nullptr : &members_.back();
  Member& member = members_.emplace_back();
  member.pair = pair;
  member.drift = drift_.shift;
  if (last != nullptr)
    member.node = last->node + (last->pair.place->node == pair.place->node ? 0 : 1);
  SeriesObservations::List baseline;
  if (!cohort_->peers) {
    baseline = pair.baseline->observations.All();
    member.before = {EstimateCost(baseline, least_spread_), pair.baseline->pace.cost(),
                     baseline.size()};
  }
  SeriesObservations::List trials = WithoutDrift(pair.candidate->observations.All(), drift_.shift);
  member.runs = cohort_->sequential ? PooledRuns{.agreed = std::move(trials)}
                                    : PoolRuns(std::move(trials), baseline, limit_);
  EstimateMember(member);
}

void CohortJudgement::EstimateMember(Member& member) const {
  const SeriesObservations::List& candidate = member.runs.agreed;
  member.after = {EstimateCost(candidate, least_spread_), member.pair.candidate->pace.cost(),
                  candidate.size()};
  if (cohort_->sequential) {
    EstimateSequentially(member);
    return;
  }
  member.shift = cohort_->peers ? ShiftFrom(*cohort_->peers, member.after.cost, 1)
                                : EstimateShift(member.pair.baseline->observations.All(),
                                                member.before.cost, candidate, member.after.cost);
  member.pace_doubt = PaceDoubt(member.pair);
  member.clock_step = ClockStep(member.pair, candidate);
  member.step_taken_out = steps_are_rare_ && member.clock_step > 0;
  if (member.step_taken_out) member.shift.value -= std::exchange(member.clock_step, 0);
}

void CohortJudgement::EstimateSequentially(Member& member) const {
  const SeriesObservations::List baseline = member.pair.baseline->observations.All();
  const bool by_difference = IsJudgedByDifference(cohort_->benchmark);
  // A count or a loss is often the same to the last digit.
  const double least_spread = by_difference ? 1e-9 * scale_ : least_spread_;
  if (cohort_->paired) {
    std::vector<double> differences = CostsOf(member.runs.agreed);
    for (size_t i = 0; i < differences.size(); ++i) differences[i] -= baseline[i].cost;
    member.shift = EstimateMeanDifference(differences, least_spread);
  } else {
    // The looks are one sitting, and not runs whose spread would say something.
    SeriesObservations::List trials = member.runs.agreed;
    for (Observation& trial : trials) trial.run = 0;
    member.shift = EstimateShift(baseline, trials, least_spread);
    member.sitting = by_difference ? 0 : 2 * RobustSpread(CostsOf(baseline));
  }
  if (!by_difference) return;
  member.direction = std::copysign(1, member.shift.value);
  member.shift.value = std::abs(member.shift.value) / scale_;
  member.shift.variance /= scale_ * scale_;
}

double CohortJudgement::SlowdownOf(double shift) const {
  return IsJudgedByDifference(cohort_->benchmark) ? shift : std::expm1(shift);
}

// A stack that lowered the clock would lower it on most GPUs. On a few, it is their own doing.
void CohortJudgement::TakeOutRareSteps() {
  const auto stepped = [](const Member& member) { return member.clock_step > 0; };
  steps_are_rare_ =
      8 * std::max<ptrdiff_t>(std::ranges::count_if(members_, stepped), 1) <= std::ssize(members_);
  for (Member& member : members_) {
    if (stepped(member)) EstimateMember(member);
  }
}

void CohortJudgement::CountFirstStrays(Member& member, StrayCount& in_baseline) const {
  const double limit =
      member.pair.waiver != nullptr ? std::max(limit_, CeilingOf(*member.pair.waiver) / 2) : limit_;
  const Reading& usual = cohort_->peers ? member.after : member.before;
  member.stray_threshold = StrayThreshold(usual.cost, usual.trials, limit);
  if (cohort_->sequential) {
    for (const auto& [run, look] : ByRun(member.runs.agreed))
      member.strays.Add(CountStrays(look, member.stray_threshold));
  } else {
    member.strays.Add(CountStrays(member.runs.agreed, member.stray_threshold));
  }
  if (!cohort_->peers)
    in_baseline += CountStrays(member.pair.baseline->observations.All(), member.stray_threshold);
}

void CohortJudgement::LearnFromMembers(const StrayCount& in_baseline, Multiplicity multiplicity) {
  StrayCount after;
  std::vector<Estimate> shifts;
  for (const Member& member : members_) {
    after += member.strays.total;
    if (!cohort_->peers) shifts.push_back(member.shift);
  }
  stray_rule_ = StrayRule(in_baseline, after, members_.size());
  if (cohort_->paired) return;  // No boot lies between the two.

  // The chances, over the whole gate, that a reboot alone leaves it undecided, and that it fails
  // it.
  constexpr double kUndecidedByChance = 0.005;
  constexpr double kFailedByChance = 0.0005;
  boots_ = BootSpread(shifts, limit_);
  usual_reach_ = boots_.Reach(kUndecidedByChance / static_cast<double>(multiplicity.pairs));
  utmost_reach_ = boots_.Reach(kFailedByChance / static_cast<double>(multiplicity.pairs));
}

void CohortJudgement::Recheck(size_t look, Multiplicity multiplicity) {
  const std::vector<Side>& looks = cohort_->sides->rechecks;
  if (cohort_->sequential || look >= looks.size() || assessment_ == v1::ASSESSMENT_REGRESSED)
    return;
  bool changed = false;
  std::map<const Side*, Drift> drifts = {{nullptr, Drift()}};
  for (Member& member : members_) {
    const Series* fresh = looks[look].Find(*member.pair.place, cohort_->benchmark.name());
    if (fresh == nullptr || fresh->observations.size() < kFewestTrials ||
        !SameRevision(*fresh->benchmark, cohort_->benchmark) ||
        member.assessment == v1::ASSESSMENT_REGRESSED) {
      continue;
    }
    const Side* controls = ControlsBeside(*cohort_, fresh->observations.All().front().run);
    if (!drifts.contains(controls)) drifts[controls] = MeasureDrift(*cohort_, *controls);
    const Drift& drift = drifts[controls];
    // The drift may have gone or grown since, so without controls this look can be read neither
    // way.
    if (drift_.shift.value != 0 && drift.nodes.empty()) continue;
    const SeriesObservations::List trials = WithoutDrift(fresh->observations.All(), drift.shift);
    member.strays.Add(CountStrays(trials, member.stray_threshold));
    if (member.assessment == v1::ASSESSMENT_SUSPECT) {
      member.drift = drift.shift;
      JudgeAgain(member, *fresh, multiplicity);
      changed = true;
    } else if (stray_rule_.IsIntermittent(member.strays)) {
      // It was measured again beside a suspect, and what that showed is not dropped.
      member.intermittent = true;
      member.assessment = v1::ASSESSMENT_SUSPECT;
    }
  }
  if (changed) JudgeModel(multiplicity);
}

void CohortJudgement::JudgeAgain(Member& member, const Series& fresh,
                                 Multiplicity multiplicity) const {
  std::ranges::copy(
      std::exchange(member.runs.agreed, WithoutDrift(fresh.observations.All(), member.drift)),
      std::back_inserter(member.earlier_looks));
  member.pair.candidate = &fresh;
  member.rechecked = true;
  EstimateMember(member);
  JudgeMember(member, multiplicity);
  if (member.assessment != v1::ASSESSMENT_SUSPECT) return;

  // The earlier looks chose the suspect, so they may help to clear it but never to fail it.
  Member whole = member;
  std::ranges::copy(std::exchange(whole.earlier_looks, {}), std::back_inserter(whole.runs.agreed));
  EstimateMember(whole);
  JudgeMember(whole, multiplicity);
  if (whole.assessment < v1::ASSESSMENT_SUSPECT) member = std::move(whole);
}

void CohortJudgement::JudgeMember(Member& member, Multiplicity multiplicity) const {
  // Host-bound intervals are so wide that in a fleet some would always reach the limit.
  const bool host_bound = IsHostBound(*cohort_);
  member.assessment = AssessWithWaiver(limit_, member.pair.waiver, [&](double limit) {
    return Assess(WithErrorOf(member.shift, member.drift),
                  {.passing = std::max(limit, std::min(usual_reach_, 2 * limit_)),
                   .failing = std::max(limit, utmost_reach_) + member.Doubt(),
                   .noticeable = host_bound ? INFINITY : std::max(kWorthSaying, utmost_reach_),
                   .by_estimate = host_bound,
                   .looks = LooksOf(*cohort_)},
                  multiplicity.pairs);
  });
  if (member.assessment == v1::ASSESSMENT_REGRESSED) {
    member.intermittent = false;
    return;
  }
  if (cohort_->sequential && member.runs.agreed.size() < kFewestSequentialTrialsToPass)
    member.assessment = v1::ASSESSMENT_SUSPECT;
  const StrayCount& seen = member.strays.total;
  member.intermittent = stray_rule_.IsIntermittent(member.strays) && seen.strays < seen.trials;
  if (member.intermittent || (stray_rule_.NeedsAnotherLook(member.strays) &&
                              evidence_->measurable_nodes.contains(member.pair.place->node)))
    member.assessment = v1::ASSESSMENT_SUSPECT;
}

void CohortJudgement::JudgeModel(Multiplicity multiplicity) {
  Members all;
  Members sound;
  for (const Member& member : members_) {
    all.push_back(&member);
    if (member.assessment < v1::ASSESSMENT_REGRESSED) sound.push_back(&member);
  }
  // A few slow GPUs drag their model's average along, though the rest are as they were.
  const bool few_are_slow = sound.size() < all.size() && 2 * sound.size() >= all.size();
  if (few_are_slow) JudgeModelOn(std::move(sound), multiplicity);
  if (!few_are_slow || assessment_ >= v1::ASSESSMENT_SUSPECT)
    JudgeModelOn(std::move(all), multiplicity);
  if (assessment_ != v1::ASSESSMENT_SUSPECT) return;

  // An undecided model is settled by measuring its most doubtful members again.
  const auto doubtful = [this](const Member& member) { return member.shift.Reaches(limit_); };
  const bool any_doubtful = std::ranges::any_of(members_, doubtful);
  for (Member& member : members_) {
    if (member.assessment != v1::ASSESSMENT_REGRESSED && (!any_doubtful || doubtful(member)))
      member.assessment = v1::ASSESSMENT_SUSPECT;
  }
}

void CohortJudgement::JudgeModelOn(Members members, Multiplicity multiplicity) {
  judged_ = std::move(members);
  const auto count = static_cast<double>(judged_.size());
  std::vector<Estimate> nodes;
  double allowance = 0;
  std::vector<Estimate> gpus;
  for (auto member = judged_.begin(); member != judged_.end(); gpus.clear()) {
    for (const int node = (*member)->node; member != judged_.end() && (*member)->node == node;
         ++member) {
      gpus.push_back(cohort_->peers ? (*member)->after.cost : (*member)->shift);
      allowance += (*member)->Doubt() / count;
    }
    nodes.push_back(AverageWithinNode(gpus));
  }
  shift_ = AverageAcrossNodes(nodes);
  shift_.variance = std::max(shift_.variance, boots_.variance() / count);
  // Every member shares the errors of the drift and of the model's baseline, so they are added
  // once, after averaging.
  const auto drift_error = [](const Member* member) { return member->drift.variance; };
  shift_ = WithErrorOf(shift_, std::ranges::max(judged_, {}, drift_error)->drift);
  if (cohort_->peers) shift_ = ShiftFrom(*cohort_->peers, shift_, static_cast<int>(count));
  // A few hosts say little of how far hosts differ, which leaves their interval very wide. Controls
  // say more.
  if (IsHostBound(*cohort_) && shift_.value < limit_ && shift_.Reaches(limit_)) {
    const std::optional<Estimate> controlled =
        ShiftAgainstControls(*cohort_, evidence_->earlier_waves, wave_);
    if (controlled && !controlled->Reaches(limit_)) shift_ = *controlled;
  }
  assessment_ = AssessWithWaiver(limit_, cohort_->waiver, [&](double limit) {
    return Assess(shift_,
                  {.passing = limit,
                   .failing = limit + allowance,
                   .noticeable = Noticeable(*cohort_, limit),
                   .looks = LooksOf(*cohort_)},
                  multiplicity.cohorts);
  });
}

void CohortJudgement::ReportTo(v1::Verdict& verdict) const {
  const Member& first = members_.front();
  if (members_.size() == 1) {
    // The GPU is the whole of its model: one comparison, under the GPU's name.
    const auto gravity = [](v1::Assessment assessment) {
      constexpr std::array kGrave = {v1::ASSESSMENT_REGRESSED, v1::ASSESSMENT_SUSPECT,
                                     v1::ASSESSMENT_WAIVED};
      return kGrave.end() - std::ranges::find(kGrave, assessment);
    };
    *verdict.add_comparisons() =
        Describe(judged_, shift_, std::ranges::max(assessment_, first.assessment, {}, gravity),
                 cohort_->waiver);
  } else {
    v1::Comparison& model = *verdict.add_comparisons() =
        Describe(judged_, shift_, assessment_, cohort_->waiver);
    model.set_places(static_cast<int>(members_.size()));
    if (utmost_reach_ > limit_) model.set_smallest_visible(std::expm1(utmost_reach_));
  }
  v1::Comparison& whole = *verdict.mutable_comparisons()->rbegin();
  whole.MergeFrom(wave_);
  JudgeAcrossWaves(*cohort_, evidence_->earlier_waves, cohorts_, whole);
  for (const Member& member : members_) {
    const bool stands_out =
        member.assessment >= v1::ASSESSMENT_SUSPECT ||
        (member.assessment == v1::ASSESSMENT_TOLERATED && assessment_ < v1::ASSESSMENT_TOLERATED);
    if (members_.size() > 1 && stands_out)
      *verdict.add_comparisons() =
          Describe({&member}, member.shift, member.assessment, member.pair.waiver);
    if (member.assessment == v1::ASSESSMENT_REGRESSED || assessment_ == v1::ASSESSMENT_REGRESSED)
      continue;
    NoteDisagreeingRuns(member, verdict);
    if (member.assessment == v1::ASSESSMENT_SUSPECT) continue;
    const auto note = [&](std::string_view kind, const std::string& message) {
      *verdict.add_not_covered() =
          MakeRemark(kind, SubjectOf(cohort_->stack, cohort_->model, *member.pair.place),
                     cohort_->benchmark.name(), message);
    };
    const StrayCount& seen = member.strays.total;
    if (seen.strays > 0)
      note("stray_trial", absl::StrCat("far slower in ", seen.strays, " of ", seen.trials,
                                       " trials, which is put down to chance"));
    if (member.step_taken_out)
      note("clock_step",
           "the GPU's clock fell as it does after heavy work, and that was allowed for");
  }
}

// From the first look alone, in which every node and control was measured at the same time.
void CohortJudgement::DescribeWave() {
  if (drift_.nodes.empty()) return;
  std::map<std::string_view, std::vector<double>> shifts;  // By node.
  for (const Pair& pair : cohort_->pairs) {
    // A waiver for one node must not count against the others.
    if (pair.waiver != nullptr && cohort_->waiver == nullptr) continue;
    shifts[pair.place->node].push_back(TrimmedMean(pair.candidate->observations.All()) -
                                       TrimmedMean(pair.baseline->observations.All()));
  }
  for (const auto& [node, gpus] : shifts)
    wave_.add_node_slowdowns(std::expm1(DescribeSample(gpus).value));
  for (const double shift : drift_.nodes) wave_.add_control_slowdowns(std::expm1(shift));
}

// A run that would have failed by itself is not wiped out by a later one.
void CohortJudgement::NoteDisagreeingRuns(const Member& member, v1::Verdict& verdict) const {
  const Pair& pair = member.pair;
  const double limit =
      std::max({limit_, utmost_reach_, pair.waiver != nullptr ? CeilingOf(*pair.waiver) : 0});
  for (const auto& [run, trials] : member.runs.others) {
    const Estimate shift =
        cohort_->peers ? ShiftFrom(*cohort_->peers, EstimateCost(trials, least_spread_), 1)
                       : EstimateShift(pair.baseline->observations.All(), trials, least_spread_);
    if (shift.Low(kRisk / static_cast<double>(pairs_)) <= limit + ClockStep(pair, trials)) continue;
    v1::Remark& remark = *verdict.add_missing_evidence() =
        MakeRemark("runs_disagree", SubjectOf(cohort_->stack, cohort_->model, *pair.place),
                   cohort_->benchmark.name(),
                   absl::StrCat("an earlier run on this stack had a slowdown of ",
                                FormatChange(std::expm1(shift.value))));
    remark.add_runs(run);
  }
}

v1::Comparison CohortJudgement::Describe(const Members& members, const Estimate& shift,
                                         v1::Assessment assessment,
                                         const v1::Waiver* waiver) const {
  const bool alone = members.size() == 1 && (members_.size() == 1 || &members != &judged_);
  const Member& first = *members.front();
  v1::Comparison comparison;
  *comparison.mutable_benchmark() = cohort_->benchmark;
  comparison.mutable_benchmark()->set_tolerance(tolerance_);
  comparison.set_paired(cohort_->paired);
  comparison.set_sequential(cohort_->sequential);
  *comparison.mutable_subject() =
      SubjectOf(cohort_->stack, cohort_->model, alone ? *first.pair.place : Place());
  comparison.set_assessment(assessment);
  comparison.set_slowdown(SlowdownOf(shift.value));
  const double margin = shift.Margin(kRisk);
  comparison.set_slowdown_low(SlowdownOf(shift.value - margin));
  comparison.set_slowdown_high(SlowdownOf(shift.value + margin));
  comparison.set_places(1);
  if (first.drift.value != 0) comparison.set_drift(std::expm1(first.drift.value));
  comparison.set_against_model(cohort_->peers.has_value());
  comparison.set_rechecked(std::ranges::any_of(members, &Member::rechecked));
  if (waiver != nullptr && assessment >= v1::ASSESSMENT_SUSPECT) {
    comparison.set_waiver(absl::StrCat(
        assessment == v1::ASSESSMENT_WAIVED ? "" : "not excused by: ", ExcuseOf(*waiver)));
  }

  DescribeValues(members, shift, alone, comparison);
  if (assessment != v1::ASSESSMENT_SUSPECT) return comparison;

  comparison.set_intermittent(std::ranges::any_of(members, &Member::intermittent));
  comparison.set_clock_stepped(
      std::ranges::any_of(members, [](const Member* member) { return member->clock_step > 0; }));
  if (alone && !cohort_->peers && !cohort_->sequential)
    SayWhatWouldSettle(first.pair.baseline->observations.All(), first.runs.agreed,
                       shift.value - limit_, least_spread_, comparison);
  return comparison;
}

// The values are the trials of one that stands `alone`, and otherwise one for each member.
void CohortJudgement::DescribeValues(const Members& members, const Estimate& shift, bool alone,
                                     v1::Comparison& comparison) const {
  const Member& first = *members.front();
  std::vector<double> baseline_costs;
  std::vector<double> candidate_costs;
  if (cohort_->peers) baseline_costs = {cohort_->peers->mean};
  if (alone && !cohort_->peers) baseline_costs = CostsOf(first.pair.baseline->observations.All());
  if (alone) candidate_costs = CostsOf(first.runs.agreed);
  std::vector<double> total_shifts;
  StrayCount seen;
  // What the host's pace took out of each side.
  double pace_before = 0;
  double pace_after = 0;
  size_t baseline_trials = std::numeric_limits<int>::max();
  size_t candidate_trials = std::numeric_limits<int>::max();
  int last_node = -1;
  for (const Member* member : members) {
    if (std::exchange(last_node, member->node) != member->node)
      comparison.set_nodes(comparison.nodes() + 1);
    seen += member->strays.total;
    pace_before += (cohort_->peers ? member->after : member->before).pace_cost /
                   static_cast<double>(members.size());
    pace_after += member->after.pace_cost / static_cast<double>(members.size());
    baseline_trials = std::min(baseline_trials, member->before.trials);
    candidate_trials = std::min(candidate_trials, member->after.trials);
    if (!alone) candidate_costs.push_back(member->after.cost.value);
    if (cohort_->peers) continue;
    if (!alone) baseline_costs.push_back(member->before.cost.value);
    if (const Series* original = FirstBaselineOf(member->pair, *cohort_))
      total_shifts.push_back(member->after.cost.value - TrimmedMean(original->observations.All()));
  }
  comparison.set_stray_trials(seen.strays);
  comparison.set_trials_seen(seen.trials);
  if (!total_shifts.empty()) comparison.set_total_slowdown(std::expm1(Median(total_shifts)));
  for (double& cost : baseline_costs) cost += pace_before;
  for (double& cost : candidate_costs) cost += pace_before;
  if (pace_after != pace_before)
    comparison.set_raw_slowdown(std::expm1(shift.value + pace_after - pace_before));
  const double baseline_cost = TrimmedMean(baseline_costs);
  SetValues(std::move(baseline_costs), cohort_->benchmark, *comparison.mutable_baseline_values());
  SetValues(std::move(candidate_costs), cohort_->benchmark, *comparison.mutable_candidate_values());
  comparison.set_baseline(ValueOf(baseline_cost, cohort_->benchmark));
  comparison.set_candidate(
      ValueOf(baseline_cost + (first.direction * scale_ * shift.value), cohort_->benchmark));
  comparison.set_baseline_trials(static_cast<int>(baseline_trials));
  comparison.set_candidate_trials(static_cast<int>(candidate_trials));
}

}  // namespace gpugate
