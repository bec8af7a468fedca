// Small questions about trials that every part of gpugate asks.

#ifndef GPUGATE_COMMON_MODEL_RESULTS_H_
#define GPUGATE_COMMON_MODEL_RESULTS_H_

#include <set>
#include <string>
#include <string_view>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Neither measured nor skipped.
bool IsFailure(v1::Status status);

// Has a name, a tolerance and a status, and samples exactly if it is OK, all of them finite and,
// unless they are judged by difference, positive.
bool IsWellFormed(const v1::Measurement& measurement);

// As a loss is, and not by ratio.
inline bool IsJudgedByDifference(const v1::Benchmark& benchmark) {
  return benchmark.better() == v1::BETTER_UNCHANGED;
}

// The results of a user's program are "workload/NAME/METRIC".
inline constexpr std::string_view kWorkloadPrefix = "workload/";
inline bool IsWorkload(const v1::Benchmark& benchmark) {
  return benchmark.name().starts_with(kWorkloadPrefix);
}

int CountFailures(const v1::Trial& trial);

// "ok", "skipped", "wrong" and so on.
std::string StatusName(v1::Status status);

// The model of the GPUs that made `measurement`: "4 x MODEL" for several, "16 x MODEL on 2 nodes"
// for a group, "host" for none.
std::string ModelOf(const v1::Measurement& measurement, const v1::Trial& trial);

// Equal for two stacks exactly when their names, versions, builds and settings are.
std::string Fingerprint(const v1::Stack& stack);

// Whether one of those nodes made the trial, or had a rank in it.
bool Involves(const v1::Trial& trial, const std::set<std::string>& nodes);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_RESULTS_H_
