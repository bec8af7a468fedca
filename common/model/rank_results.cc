#include "common/model/rank_results.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

// A rank that dies or freezes makes others fail, and one that fails leaves others waiting.
int PowerToExplain(const v1::Measurement& part) {
  switch (part.status()) {
    case v1::STATUS_CRASHED:
      return 7;
    case v1::STATUS_HUNG:
      return part.culprits().empty() ? 4 : 6;
    case v1::STATUS_ERROR:
      return 5;
    case v1::STATUS_WRONG:
      return 3;
    case v1::STATUS_SKIPPED:
      return 2;
    case v1::STATUS_OK:
      return 1;
    default:
      return 0;
  }
}

}  // namespace

v1::Measurement CombineRanks(std::span<const v1::Measurement> parts) {
  const v1::Measurement& telling = *std::ranges::max_element(parts, {}, PowerToExplain);
  v1::Measurement combined = telling;
  combined.clear_gpus();
  std::set<std::string> transports;
  for (const v1::Measurement& part : parts) {
    transports.insert(part.conditions().transports().begin(), part.conditions().transports().end());
    if (&part == &telling || PowerToExplain(part) != PowerToExplain(telling)) continue;
    // A later, different error may only be a result of the first, so its ranks are not blamed.
    if (part.status() != v1::STATUS_ERROR || part.message() == telling.message()) {
      combined.mutable_culprits()->MergeFrom(part.culprits());
    }
    combined.set_wrong_elements(combined.wrong_elements() + part.wrong_elements());
    for (int i = 0; i < std::min(combined.samples_size(), part.samples_size()); ++i) {
      combined.set_samples(i, std::max(combined.samples(i), part.samples(i)));
    }
  }
  if (!transports.empty()) {
    combined.mutable_conditions()->mutable_transports()->Assign(transports.begin(),
                                                                transports.end());
  }
  return combined;
}

void NameCulprits(v1::Measurement& measurement) {
  constexpr int kMostNamed = 4;
  const int count = measurement.culprits_size();
  if (count > 1 && count == measurement.gpus_size()) {
    measurement.clear_culprits();
    measurement.set_message("on every rank: " + measurement.message());
  } else if (count > 0) {
    std::vector<std::string> names;
    for (const v1::Rank& rank : measurement.culprits()) {
      if (names.size() < kMostNamed) names.push_back(absl::StrCat(rank.node(), " ", rank.gpu()));
    }
    if (count > kMostNamed) names.push_back("and " + Counted(count - kMostNamed, "other rank"));
    measurement.set_message(absl::StrCat(absl::StrJoin(names, ", "), ": ", measurement.message()));
  } else if (measurement.status() == v1::STATUS_HUNG && !IsWorkload(measurement.benchmark())) {
    measurement.set_message(measurement.message() +
                            "; every rank was alive, so look at the links between them");
  }
}

bool BreaksTheGroup(v1::Status status) { return IsFailure(status) && status != v1::STATUS_WRONG; }

}  // namespace gpugate
