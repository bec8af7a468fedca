// Reads a verdict the way that tests like to state it.

#ifndef GPUGATE_TESTS_SUPPORT_VERDICTS_H_
#define GPUGATE_TESTS_SUPPORT_VERDICTS_H_

#include <set>
#include <string>
#include <vector>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

inline std::set<std::string> Regressed(const v1::Verdict& verdict) {
  std::set<std::string> benchmarks;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() == v1::ASSESSMENT_REGRESSED) {
      benchmarks.insert(comparison.benchmark().name());
    }
  }
  return benchmarks;
}

// Each as "KIND NODE GPU BENCHMARK", without the parts that it lacks.
inline std::vector<std::string> Summarise(
    const google::protobuf::RepeatedPtrField<v1::Remark>& remarks) {
  std::vector<std::string> lines;
  for (const v1::Remark& remark : remarks) {
    std::string& line = lines.emplace_back(remark.kind());
    if (!remark.subject().node().empty()) line += " " + remark.subject().node();
    for (const std::string& gpu : remark.subject().gpus()) line += " " + gpu;
    if (!remark.benchmark().empty()) line += " " + remark.benchmark();
  }
  return lines;
}

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_VERDICTS_H_
