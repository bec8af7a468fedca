#ifndef GPUGATE_GATE_POOLING_H_
#define GPUGATE_GATE_POOLING_H_

#include <map>
#include <span>
#include <vector>

#include "gate/series_observations.h"
#include "gate/statistics.h"

namespace gpugate {

// A candidate's trials of one benchmark in one place.
struct PooledRuns {
  SeriesObservations::List agreed;                 // The latest run's, and those of runs like it.
  std::map<int, std::vector<Observation>> others;  // By run.
};

// Runs agree if they are within half of `limit`, or within what runs usually differ by. A run with
// too few trials to be judged alone is always pooled.
PooledRuns PoolRuns(SeriesObservations::List candidate, std::span<const Observation> baseline,
                    double limit);

}  // namespace gpugate

#endif  // GPUGATE_GATE_POOLING_H_
