// Lays out plots for templates/plot.html and trend.html. In all of them, slower is up, for a rate
// as for a time.

#ifndef GPUGATE_FORMATS_REPORTS_PLOTS_H_
#define GPUGATE_FORMATS_REPORTS_PLOTS_H_

#include <span>
#include <vector>

#include "gpugate/v1/fleet.pb.h"
#include "gpugate/v1/verdict.pb.h"
#include "nlohmann/json.hpp"

namespace gpugate {

// Each trial of both sides as a dot, against the tolerance.
nlohmann::json BeforeAndAfterPlot(const v1::Comparison& comparison);

// A plot against message size for each collective and group that has several sizes.
std::vector<nlohmann::json> NcclSizeCurves(const v1::Verdict& verdict);

// For each of the first `most` benchmarks, a line for each place against the runs, with a mark
// where the stack changed. `history` is one node's, sorted by benchmark.
std::vector<nlohmann::json> HistoryPlots(std::span<const v1::HistorySeries> history, size_t most);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_PLOTS_H_
