#ifndef GPUGATE_GATE_COHORT_JUDGEMENT_H_
#define GPUGATE_GATE_COHORT_JUDGEMENT_H_

#include <cstddef>
#include <vector>

#include "gate/pairing.h"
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
  // `cohort` must outlive this.
  CohortJudgement(const Cohort& cohort, Multiplicity multiplicity);

  size_t suspects() const;

  // Judges each suspect again, on the trials of that look alone.
  void Recheck(size_t look, Multiplicity multiplicity);

  void ReportTo(v1::Verdict& verdict) const;

 private:
  struct Member {
    Pair pair;
    Estimate shift;
    double clock_step = 0;  // The part of the shift that may be the GPU's own doing.
    v1::Assessment assessment = v1::ASSESSMENT_UNSPECIFIED;
    bool rechecked = false;
  };

  void JudgeMember(Member& member, Multiplicity multiplicity) const;
  void JudgeModel(Multiplicity multiplicity);
  void NameSuspects();
  v1::Comparison Describe(std::span<const Member> members, const Estimate& shift,
                          v1::Assessment assessment) const;

  const Cohort* cohort_;
  double limit_;  // The tolerance, as a cost.
  double least_spread_;
  std::vector<Member> members_;
  Estimate shift_;
  v1::Assessment assessment_ = v1::ASSESSMENT_UNSPECIFIED;
  int nodes_ = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_COHORT_JUDGEMENT_H_
