#ifndef GPUGATE_GATE_FAULTS_H_
#define GPUGATE_GATE_FAULTS_H_

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Notes in `verdict` what fails it with no statistics: failed results, lost GPUs, new doctor errors
// and slower transports, in the candidate and in the runs that are remembered.
void NoteFaults(const Evidence& evidence, v1::Verdict& verdict);

// Cuts a trial of another run down to the faults that stand against `stack`: wrong results,
// crashes, hangs and hardware errors, in benchmarks whose library has not changed since.
void KeepStandingFaults(const v1::Stack& stack, v1::Trial& trial);

// For a trial whose faults a person has dismissed.
void DropFaults(v1::Trial& trial);

}  // namespace gpugate

#endif  // GPUGATE_GATE_FAULTS_H_
