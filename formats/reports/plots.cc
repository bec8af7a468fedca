#include "formats/reports/plots.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/model/units.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

using nlohmann::json;

// Of the area that the template leaves for dots.
constexpr double kPlotWidth = 240;
constexpr double kPlotHeight = 100;

// Maps `first` to 0 and `last` to `length`, on a log scale, where equal ratios look equal.
struct Axis {
  double operator()(double value) const {
    const double share = first == last ? 0.5 : std::log(value / first) / std::log(last / first);
    return std::round(10 * share * length) / 10;
  }

  double first;
  double last;
  double length;
};

// From the top down.
Axis SlowestFirst(const std::vector<double>& values, const v1::Benchmark& benchmark) {
  auto [fastest, slowest] = std::ranges::minmax(values);
  if (benchmark.better() == v1::BETTER_HIGHER) std::swap(fastest, slowest);
  return {slowest, fastest, kPlotHeight};
}

json EmptyPlot(const std::string& title, const std::string& detail, const Axis& y,
               const v1::Benchmark& benchmark) {
  return {{"title", title},
          {"detail", detail},
          {"slowest", FormatValue(y.first, benchmark.unit())},
          {"fastest", FormatValue(y.last, benchmark.unit())},
          {"dots", {{"before", json::array()}, {"after", json::array()}}}};
}

// The bytes in "256MiB", or zero.
double SizeOf(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  double count = 0;
  const Unit unit = ParseUnit(text.substr(digits));
  return absl::SimpleAtod(text.substr(0, digits), &count) && unit.base == "B" ? count * unit.factor
                                                                              : 0;
}

using Sweep = std::map<double, std::pair<std::string, const v1::Comparison*>>;  // By size.

json CurvePlot(const std::string& title, const Sweep& sweep) {
  constexpr double kLabelWidth = 44;
  std::vector<double> values;
  for (const auto& [size, point] : sweep)
    values.insert(values.end(), {point.second->baseline(), point.second->candidate()});
  const v1::Benchmark& benchmark = sweep.begin()->second.second->benchmark();
  const Axis x = {sweep.begin()->first, sweep.rbegin()->first, kPlotWidth};
  const Axis y = SlowestFirst(values, benchmark);
  json plot = EmptyPlot(title, "Against message size; both scales are logarithmic", y, benchmark);
  double next_label = 0;
  for (const auto& [size, point] : sweep) {
    plot["dots"]["before"].push_back({{"x", x(size)}, {"y", y(point.second->baseline())}});
    plot["dots"]["after"].push_back({{"x", x(size)}, {"y", y(point.second->candidate())}});
    if (x(size) < next_label) continue;
    plot["sizes"].push_back({{"x", x(size)}, {"label", point.first}});
    next_label = x(size) + kLabelWidth;
  }
  return plot;
}

}  // namespace

json BeforeAndAfterPlot(const v1::Comparison& comparison) {
  const v1::Benchmark& benchmark = comparison.benchmark();
  const auto& before = comparison.baseline_values();
  const auto& after = comparison.candidate_values();
  const double allowed = 1 + benchmark.tolerance();
  const double limit = benchmark.better() == v1::BETTER_HIGHER ? comparison.baseline() / allowed
                                                               : comparison.baseline() * allowed;
  std::vector<double> values = {limit, comparison.baseline()};
  values.insert(values.end(), before.begin(), before.end());
  values.insert(values.end(), after.begin(), after.end());
  const Axis y = SlowestFirst(values, benchmark);
  json plot = EmptyPlot(benchmark.name(), FormatSlowdown(comparison) + ", " + WhereOf(comparison),
                        y, benchmark);
  plot["limit"] = {{"y", y(limit)}, {"tolerance", FormatTolerance(benchmark.tolerance())}};
  // Each side is spread over its own part of the width, so that equal values do not hide each
  // other.
  for (const auto& [name, side, left] :
       {std::tuple("before", &before, 10), {"after", &after, 130}}) {
    for (int i = 0; i < side->size(); ++i) {
      plot["dots"][name].push_back(
          {{"x", left + (100 * (i + 1) / (side->size() + 1))}, {"y", y(side->Get(i))}});
    }
  }
  return plot;
}

std::vector<json> NcclSizeCurves(const v1::Verdict& verdict) {
  std::map<std::pair<std::string, std::string>, Sweep> sweeps;  // By collective and model.
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    std::vector<std::string> parts = absl::StrSplit(comparison.benchmark().name(), '/');
    const double size = parts.size() >= 3 && parts[0] == "nccl" ? SizeOf(parts[2]) : 0;
    if (size <= 0) continue;
    const std::string label = parts[2];
    parts.erase(parts.begin() + 2);
    auto& point = sweeps[{absl::StrJoin(parts, "/"), comparison.subject().model()}][size];
    // The model as a whole, where there is one, rather than one of its nodes.
    if (point.second == nullptr || comparison.nodes() > point.second->nodes())
      point = {label, &comparison};
  }
  std::vector<json> curves;
  for (const auto& [key, sweep] : sweeps) {
    // Two counts just past one power of two make no curve.
    if (sweep.rbegin()->first < 2 * sweep.begin()->first) continue;
    curves.push_back(CurvePlot(absl::StrCat(key.first, " on ", key.second), sweep));
  }
  return curves;
}

}  // namespace gpugate
