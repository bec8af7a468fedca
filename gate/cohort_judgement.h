#ifndef GPUGATE_GATE_COHORT_JUDGEMENT_H_
#define GPUGATE_GATE_COHORT_JUDGEMENT_H_

#include <cmath>
#include <cstddef>
#include <memory_resource>
#include <vector>

#include "gate/boot_spread.h"
#include "gate/controls.h"
#include "gate/pairing.h"
#include "gate/pooling.h"
#include "gate/strays.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// How many comparisons share the risk of a false failure.
struct Multiplicity {
  size_t cohorts = 0;
  size_t pairs = 0;
};

// Where one cohort's slowdown lies against its tolerance: for each GPU, and for the model.
class CohortJudgement {
 public:
  // `cohort`, `evidence` and `memory` must outlive this.
  CohortJudgement(const Cohort& cohort, const Evidence& evidence, Multiplicity multiplicity,
                  std::pmr::memory_resource* memory);

  CohortJudgement(const CohortJudgement&) = delete;
  CohortJudgement& operator=(const CohortJudgement&) = delete;

  size_t suspects() const;

  // Judges each suspect again, on the trials of that look alone, and if those do not settle it, on
  // all that it has. Stray trials always add up.
  void Recheck(size_t look, Multiplicity multiplicity);

  void ReportTo(v1::Verdict& verdict) const;

 private:
  // What the passes over a cohort need of a series. A fleet's series lie far apart in memory, so
  // they are read only once.
  struct Reading {
    Estimate cost;
    double pace_cost = 0;
    size_t trials = 0;
  };
  struct Member {
    // The part of the shift that may be the stack's doing or not. It counts against a pass, but
    // not for a failure.
    double Doubt() const { return clock_step + sitting + pace_doubt; }

    Pair pair;
    int node = 0;  // Members come node by node, and this counts the nodes.
    Reading before;
    Reading after;
    PooledRuns runs;  // Of the latest look that judged it.
    std::vector<Observation> earlier_looks;
    Estimate drift;  // That of the same look, which has been taken out of `runs`.
    Estimate shift;
    double clock_step = 0;  // The part of the shift that may be the GPU's own doing.
    // How far a workload may move between two sittings, to judge by how its trials differ.
    double sitting = 0;
    double pace_doubt = 0;
    double direction = 1;  // Of a difference, whose `shift` is only its size.
    bool step_taken_out = false;
    double stray_threshold = INFINITY;
    StrayRecord strays;
    bool intermittent = false;
    bool rechecked = false;
    v1::Assessment assessment = v1::ASSESSMENT_UNSPECIFIED;
  };
  using Members = std::vector<const Member*>;

  void AddMember(const Pair& pair);
  void EstimateMember(Member& member) const;
  void EstimateSequentially(Member& member) const;
  void TakeOutRareSteps();
  void CountFirstStrays(Member& member, StrayCount& in_baseline) const;
  void LearnFromMembers(const StrayCount& in_baseline, Multiplicity multiplicity);
  void JudgeMember(Member& member, Multiplicity multiplicity) const;
  void JudgeAgain(Member& member, const Series& fresh, Multiplicity multiplicity) const;
  void JudgeModel(Multiplicity multiplicity);
  void JudgeModelOn(Members members, Multiplicity multiplicity);
  void DescribeWave();
  double SlowdownOf(double shift) const;
  void NoteDisagreeingRuns(const Member& member, v1::Verdict& verdict) const;
  v1::Comparison Describe(const Members& members, const Estimate& shift, v1::Assessment assessment,
                          const v1::Waiver* waiver) const;
  void DescribeValues(const Members& members, const Estimate& shift, bool alone,
                      v1::Comparison& comparison) const;

  const Cohort* cohort_;
  const Evidence* evidence_;
  // For a metric that is judged by difference, what a shift of one stands for.
  double scale_;
  double tolerance_;
  double limit_;  // The tolerance, as a shift.
  double least_spread_;
  size_t pairs_;  // In the whole gate.
  size_t cohorts_;
  Drift drift_;          // At the first look.
  v1::Comparison wave_;  // Only its node_slowdowns and control_slowdowns.
  std::pmr::vector<Member> members_;

  bool steps_are_rare_ = false;
  StrayRule stray_rule_;
  BootSpread boots_;
  // What a healthy GPU's shift stays under between boots: nearly always, and all but certainly.
  double usual_reach_ = 0;
  double utmost_reach_ = 0;

  Members judged_;  // Those that stand for the model.
  Estimate shift_;
  v1::Assessment assessment_ = v1::ASSESSMENT_UNSPECIFIED;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_COHORT_JUDGEMENT_H_
