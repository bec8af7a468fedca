#include "gate/cohort_judgement.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gpugate {
namespace {

// The steadiest that fresh processes have been seen to be.
constexpr double kLeastGpuSpread = 0.001;
constexpr double kLeastHostSpread = 0.01;

// A change inside the tolerance is worth listing from this share of it.
constexpr double kNoticeableShare = 1.0 / 3;

// After heavy work, an H100's tensor cores run about 4% slow for seconds or minutes, and the driver
// reports the same clock. Returns the cost of a fall that looks like that one, or zero.
double ClockStep(const Pair& pair) {
  if (pair.baseline == nullptr) return 0;
  const auto fall = [&](MeanClock ConditionsSeen::* clock) {
    const double before = (pair.baseline->conditions.*clock).megahertz();
    const double after = (pair.candidate->conditions.*clock).megahertz();
    return before > 0 && after > 0 ? std::log(before / after) : 0;
  };
  constexpr double kLeastStep = 0.02;
  constexpr double kMostStep = 0.05;
  const double step = fall(&ConditionsSeen::counted_sm_clock);
  const bool hidden = fall(&ConditionsSeen::sm_clock) < step / 2;
  return hidden && step > kLeastStep && step < kMostStep ? step : 0;
}

// `reach` is the point that must stay inside the limit for the shift to be above suspicion. A
// `clock_step` may be the stack's doing or not, so it counts against a pass but not for a failure.
v1::Assessment Assess(const Estimate& shift, double reach, double clock_step, double limit,
                      size_t comparisons) {
  const double widened = kRisk / static_cast<double>(comparisons);
  const double failing = limit + clock_step;
  if (shift.value > failing && shift.Low(widened) > failing) return v1::ASSESSMENT_REGRESSED;
  if (reach > limit) return v1::ASSESSMENT_SUSPECT;
  if (std::abs(shift.value) > kNoticeableShare * limit) {
    if (shift.Low(widened) > 0) return v1::ASSESSMENT_TOLERATED;
    if (shift.High(widened) < 0) return v1::ASSESSMENT_IMPROVED;
  }
  return v1::ASSESSMENT_UNCHANGED;
}

bool IsHostBound(const Cohort& cohort) { return cohort.benchmark.bound() == v1::BOUND_HOST; }

// In the benchmark's unit, and few enough to plot.
void SetValues(std::vector<double> costs, const v1::Benchmark& benchmark,
               google::protobuf::RepeatedField<double>& values) {
  constexpr size_t kMostValues = 64;
  const size_t count = std::min(costs.size(), kMostValues);
  if (count < costs.size()) std::ranges::sort(costs);
  for (size_t i = 0; i < count; ++i)
    values.Add(ValueOf(costs[i * (costs.size() - 1) / std::max<size_t>(count - 1, 1)], benchmark));
}

// Its trials if it stands alone; otherwise one value for all of them.
void AppendCosts(const Series& series, bool alone, std::vector<double>& costs) {
  if (!alone) costs.push_back(TrimmedMean(series.observations));
  for (size_t i = 0; alone && i < series.observations.size(); ++i)
    costs.push_back(series.observations[i].cost);
}

// How much more evidence a suspect needs, if its estimate stays where it is.
void SayWhatWouldSettle(const Pair& pair, double distance, double least_spread,
                        v1::Comparison& comparison) {
  constexpr double kMostTrialsAdvised = 200;
  // Failing takes the widened interval, which is about twice as wide.
  const double errors_needed = distance > 0 ? 4 : 2.2;
  const double allowed = std::pow(distance / errors_needed, 2);
  const double baseline = EstimateCost(pair.baseline->observations, least_spread).variance;
  const double candidate = EstimateCost(pair.candidate->observations, least_spread).variance;
  const auto trials = static_cast<double>(pair.candidate->observations.size());
  comparison.set_baseline_limited(baseline >= allowed && baseline >= candidate);
  const double needed =
      baseline < allowed ? trials * std::max(candidate / (allowed - baseline), 2.0) : INFINITY;
  if (needed <= kMostTrialsAdvised)
    comparison.set_trials_to_settle(static_cast<int>(std::ceil(needed)));
}

}  // namespace

CohortJudgement::CohortJudgement(const Cohort& cohort, Multiplicity multiplicity)
    : cohort_(&cohort),
      limit_(std::log1p(cohort.benchmark.tolerance())),
      least_spread_(IsHostBound(cohort) ? kLeastHostSpread : kLeastGpuSpread) {
  for (const Pair& pair : cohort.pairs) {
    JudgeMember(members_.emplace_back(Member{.pair = pair}), multiplicity);
  }
  JudgeModel(multiplicity);
}

size_t CohortJudgement::suspects() const {
  return std::ranges::count(members_, v1::ASSESSMENT_SUSPECT, &Member::assessment);
}

void CohortJudgement::Recheck(size_t look, Multiplicity multiplicity) {
  const std::vector<Side>& looks = cohort_->sides->rechecks;
  if (look >= looks.size() || assessment_ == v1::ASSESSMENT_REGRESSED) return;
  bool changed = false;
  for (Member& member : members_) {
    if (member.assessment != v1::ASSESSMENT_SUSPECT) continue;
    const Series* fresh = looks[look].Find(*member.pair.place, cohort_->benchmark.name());
    if (fresh == nullptr || fresh->observations.size() < kFewestTrials ||
        !SameRevision(fresh->benchmark, cohort_->benchmark)) {
      continue;
    }
    member.pair.candidate = fresh;
    member.rechecked = changed = true;
    JudgeMember(member, multiplicity);
  }
  if (changed) JudgeModel(multiplicity);
}

void CohortJudgement::JudgeMember(Member& member, Multiplicity multiplicity) const {
  const std::vector<Observation>& candidate = member.pair.candidate->observations;
  member.shift = cohort_->peers
                     ? ShiftFrom(*cohort_->peers, EstimateCost(candidate, least_spread_), 1)
                     : EstimateShift(member.pair.baseline->observations, candidate, least_spread_);
  // Host-bound intervals are so wide that in a fleet some would always reach the limit.
  const double reach = IsHostBound(*cohort_) ? member.shift.value : member.shift.High(kRisk);
  member.clock_step = ClockStep(member.pair);
  member.assessment = Assess(member.shift, reach, member.clock_step, limit_, multiplicity.pairs);
}

void CohortJudgement::JudgeModel(Multiplicity multiplicity) {
  std::vector<Estimate> nodes;
  for (auto member = members_.begin(); member != members_.end();) {
    std::vector<Estimate> gpus;
    for (const std::string& node = member->pair.place->node;
         member != members_.end() && member->pair.place->node == node; ++member) {
      gpus.push_back(cohort_->peers
                         ? EstimateCost(member->pair.candidate->observations, least_spread_)
                         : member->shift);
    }
    nodes.push_back(AverageWithinNode(gpus));
  }
  nodes_ = static_cast<int>(nodes.size());
  shift_ = AverageAcrossNodes(nodes);
  // Every member shares the error of the model's baseline, so it is added once, after averaging.
  if (cohort_->peers)
    shift_ = ShiftFrom(*cohort_->peers, shift_, static_cast<int>(members_.size()));
  double clock_step = 0;
  for (const Member& member : members_) clock_step += member.clock_step;
  clock_step /= static_cast<double>(members_.size());
  assessment_ = Assess(shift_, shift_.High(kRisk), clock_step, limit_, multiplicity.cohorts);
  if (assessment_ == v1::ASSESSMENT_SUSPECT) NameSuspects();
}

// An undecided model is settled by measuring its most doubtful members again.
void CohortJudgement::NameSuspects() {
  const auto doubtful = [this](const Member& member) { return member.shift.High(kRisk) > limit_; };
  const bool any_doubtful = std::ranges::any_of(members_, doubtful);
  for (Member& member : members_) {
    if (member.assessment != v1::ASSESSMENT_REGRESSED && (!any_doubtful || doubtful(member))) {
      member.assessment = v1::ASSESSMENT_SUSPECT;
    }
  }
}

void CohortJudgement::ReportTo(v1::Verdict& verdict) const {
  if (members_.size() == 1) {
    // The GPU is the whole of its model: one comparison, under the GPU's name.
    const v1::Assessment own = members_.front().assessment;
    const bool past_doubt = assessment_ >= v1::ASSESSMENT_SUSPECT || own >= v1::ASSESSMENT_SUSPECT;
    *verdict.add_comparisons() =
        Describe(members_, shift_, past_doubt ? std::max(assessment_, own) : assessment_);
    return;
  }
  *verdict.add_comparisons() = Describe(members_, shift_, assessment_);
  for (const Member& member : members_) {
    if (member.assessment < v1::ASSESSMENT_SUSPECT) continue;
    *verdict.add_comparisons() = Describe({&member, 1}, member.shift, member.assessment);
  }
}

v1::Comparison CohortJudgement::Describe(std::span<const Member> members, const Estimate& shift,
                                         v1::Assessment assessment) const {
  const bool alone = members.size() == 1;
  v1::Comparison comparison;
  *comparison.mutable_benchmark() = cohort_->benchmark;
  *comparison.mutable_subject() =
      SubjectOf(cohort_->stack, cohort_->model, alone ? *members.front().pair.place : Place());
  comparison.set_assessment(assessment);
  comparison.set_slowdown(std::expm1(shift.value));
  comparison.set_slowdown_low(std::expm1(shift.Low(kRisk)));
  comparison.set_slowdown_high(std::expm1(shift.High(kRisk)));
  comparison.set_nodes(alone ? 1 : nodes_);
  comparison.set_against_model(cohort_->peers.has_value());
  comparison.set_rechecked(std::ranges::any_of(members, &Member::rechecked));

  std::vector<double> baseline_costs;
  std::vector<double> candidate_costs;
  if (cohort_->peers) baseline_costs = {cohort_->peers->mean};
  size_t baseline_trials = cohort_->peers ? 0 : std::numeric_limits<int>::max();
  size_t candidate_trials = std::numeric_limits<int>::max();
  for (const Member& member : members) {
    AppendCosts(*member.pair.candidate, alone, candidate_costs);
    candidate_trials = std::min(candidate_trials, member.pair.candidate->observations.size());
    if (cohort_->peers) continue;
    AppendCosts(*member.pair.baseline, alone, baseline_costs);
    baseline_trials = std::min(baseline_trials, member.pair.baseline->observations.size());
  }
  SetValues(baseline_costs, cohort_->benchmark, *comparison.mutable_baseline_values());
  SetValues(candidate_costs, cohort_->benchmark, *comparison.mutable_candidate_values());
  comparison.set_clock_stepped(
      assessment == v1::ASSESSMENT_SUSPECT &&
      std::ranges::any_of(members, [](const Member& member) { return member.clock_step > 0; }));
  if (alone && !cohort_->peers && assessment == v1::ASSESSMENT_SUSPECT) {
    SayWhatWouldSettle(members.front().pair, shift.value - limit_, least_spread_, comparison);
  }
  const double baseline_cost = TrimmedMean(baseline_costs);
  comparison.set_baseline(ValueOf(baseline_cost, cohort_->benchmark));
  comparison.set_candidate(ValueOf(baseline_cost + shift.value, cohort_->benchmark));
  comparison.set_baseline_trials(static_cast<int>(baseline_trials));
  comparison.set_candidate_trials(static_cast<int>(candidate_trials));
  return comparison;
}

}  // namespace gpugate
