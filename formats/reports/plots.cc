#include "formats/reports/plots.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/median.h"
#include "common/model/units.h"
#include "formats/reports/history_text.h"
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
    if (first == last) return length / 2;
    // A metric such as a loss may be zero or negative, and so has no logarithm.
    const double share = std::min(first, last) > 0
                             ? std::log(value / first) / std::log(last / first)
                             : (value - first) / (last - first);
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

// Of the series of one benchmark. Null if they have no value.
json HistoryPlot(std::span<const v1::HistorySeries> all_series) {
  std::map<std::pair<int64_t, int>, const v1::HistoryPoint*> runs;  // In order of time.
  const auto key_of = [](const v1::HistoryPoint& point) {
    return std::pair(point.time().seconds(), point.run());
  };
  std::vector<double> values;
  for (const v1::HistorySeries& series : all_series) {
    for (const v1::HistoryPoint& point : series.points()) {
      runs[key_of(point)] = &point;
      if (point.trials() > 0) values.push_back(point.median());
    }
  }
  if (values.empty()) return nullptr;
  // Noise of a tenth of a percent must not be blown up to look like an event.
  const double middle = Median(values);
  values.insert(values.end(), {middle * 0.98, middle * 1.02});
  const v1::Benchmark& benchmark = all_series.front().benchmark();
  const Axis y = SlowestFirst(values, benchmark);
  const auto label = [](const v1::HistoryPoint& point) {
    return point.has_time() ? FormatTime(point.time()).substr(0, 10)
                            : absl::StrCat("run ", point.run());
  };
  json plot = EmptyPlot(benchmark.name(), all_series.front().subject().model(), y, benchmark);
  plot.update({{"first", label(*runs.begin()->second)},
               {"last", label(*runs.rbegin()->second)},
               {"marks", json::array()},
               {"lines", json::array()}});

  const double pitch = kPlotWidth / static_cast<double>(runs.size());
  std::map<std::pair<int64_t, int>, double> xs;
  const v1::HistoryPoint* previous = nullptr;
  for (const auto& [key, point] : runs) {
    const double edge = pitch * static_cast<double>(xs.size());
    xs[key] = std::round(edge + (pitch / 2));
    const std::string change = previous == nullptr ? "" : StackChangeBetween(*previous, *point);
    if (!change.empty()) plot["marks"].push_back({{"x", std::round(edge)}, {"change", change}});
    previous = point;
  }
  for (const v1::HistorySeries& series : all_series) {
    std::string points;
    for (const v1::HistoryPoint& point : series.points()) {
      if (point.trials() > 0)
        absl::StrAppend(&points, xs[key_of(point)], ",", y(point.median()), " ");
    }
    // Twice over, since a line of one point is not drawn.
    if (series.points_size() == 1) points += points;
    plot["lines"].push_back({{"points", points}, {"place", FormatPlace(series.subject())}});
  }
  return plot;
}

}  // namespace

std::vector<json> HistoryPlots(std::span<const v1::HistorySeries> history, size_t most) {
  std::vector<json> plots;
  while (!history.empty() && plots.size() < most) {
    const v1::Benchmark& benchmark = history.front().benchmark();
    const auto end = std::ranges::find_if(history, [&](const v1::HistorySeries& series) {
      return series.benchmark().name() != benchmark.name() ||
             series.benchmark().unit() != benchmark.unit();
    });
    if (json plot = HistoryPlot({history.begin(), end}); !plot.is_null())
      plots.push_back(std::move(plot));
    history = {end, history.end()};
  }
  return plots;
}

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
