#include "formats/reports/plots.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/model/units.h"
#include "formats/reports/markup.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

constexpr double kLeft = 64;
constexpr double kRight = 330;

// Maps a range of values onto a range of pixels.
class Axis {
 public:
  Axis(const std::vector<double>& values, double from, double to)
      : low_(std::ranges::min(values)), high_(std::ranges::max(values)), from_(from), to_(to) {}

  double low() const { return low_; }
  double high() const { return high_; }
  // On a log scale, where equal ratios look equal.
  double operator()(double value) const {
    const double share = high_ > low_ ? std::log(value / low_) / std::log(high_ / low_) : 0.5;
    return from_ + (share * (to_ - from_));
  }

 private:
  double low_;
  double high_;
  double from_;
  double to_;
};

std::string Label(double x, double y, std::string_view anchor, std::string_view text) {
  return absl::StrFormat(R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor,
                         EscapeXml(text));
}

std::string Line(std::string_view style, double x1, double y1, double x2, double y2) {
  return absl::StrFormat(R"(<line class="%s" x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f"/>)", style, x1,
                         y1, x2, y2);
}

std::string Dot(std::string_view style, double x, double y) {
  return absl::StrFormat(R"(<circle class="%s" cx="%.1f" cy="%.1f" r="3"/>)", style, x, y);
}

std::string Svg(int height, std::string_view description, std::string_view body) {
  return absl::StrFormat(R"(<svg viewBox="0 0 350 %d" role="img" aria-label="%s">%s</svg>)", height,
                         EscapeXml(description), body);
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

std::string CurvePlot(const std::string& title, const Sweep& sweep) {
  constexpr double kTop = 24;
  constexpr double kBottom = 150;
  std::vector<double> values;
  for (const auto& [size, point] : sweep)
    values.insert(values.end(), {point.second->baseline(), point.second->candidate()});
  const Axis x({sweep.begin()->first, sweep.rbegin()->first}, kLeft + 8, kRight - 8);
  const Axis y(values, kBottom - 8, kTop);
  const std::string& unit = sweep.begin()->second.second->benchmark().unit();
  std::string body =
      Line("axis", kLeft, kBottom, kRight, kBottom) + Line("axis", kLeft, kTop, kLeft, kBottom);
  for (const double value : {y.low(), y.high()})
    body += Label(kLeft - 4, y(value) + 3, "end", FormatValue(value, unit));
  double last_label = -100;
  for (const auto& [size, point] : sweep) {
    if (x(size) - last_label < 44) continue;
    body += Label(last_label = x(size), kBottom + 14, "middle", point.first);
  }
  double legend = kLeft + 16;
  for (const auto& [style, value] : {std::pair("before", &v1::Comparison::baseline),
                                     std::pair("after", &v1::Comparison::candidate)}) {
    std::string points;
    for (const auto& [size, point] : sweep) {
      absl::StrAppendFormat(&points, "%.1f,%.1f ", x(size), y((point.second->*value)()));
      body += Dot(style, x(size), y((point.second->*value)()));
    }
    absl::StrAppendFormat(&body, R"(<polyline class="%s" points="%s"/>)", style, points);
    body += Dot(style, legend, 9) + Label(legend + 7, 12, "start", style);
    legend += 60;
  }
  return Svg(170, title, body);
}

}  // namespace

std::string BeforeAndAfterPlot(const v1::Comparison& comparison) {
  constexpr double kBottom = 66;
  const v1::Benchmark& benchmark = comparison.benchmark();
  const double allowed = 1 + benchmark.tolerance();
  const double limit = benchmark.better() == v1::BETTER_HIGHER ? comparison.baseline() / allowed
                                                               : comparison.baseline() * allowed;
  std::vector<double> values = {limit, comparison.baseline()};
  values.insert(values.end(), comparison.baseline_values().begin(),
                comparison.baseline_values().end());
  values.insert(values.end(), comparison.candidate_values().begin(),
                comparison.candidate_values().end());
  const Axis x(values, kLeft, kRight);

  std::string body =
      Line("axis", kLeft, kBottom, kRight, kBottom) +
      Line("limit", x(limit), 14, x(limit), kBottom) +
      Label(std::clamp(x(limit), kLeft, kRight - 20), 10, "middle",
            FormatTolerance(benchmark.tolerance()) + " slower") +
      Label(kLeft - 10, kBottom + 14, "start", FormatValue(x.low(), benchmark.unit())) +
      Label(kRight + 10, kBottom + 14, "end", FormatValue(x.high(), benchmark.unit()));
  double row = 27;
  for (const auto& [style, side] : {std::pair("before", &comparison.baseline_values()),
                                    std::pair("after", &comparison.candidate_values())}) {
    body += Label(kLeft - 14, row + 3, "end", style);
    // Staggered, so that equal values do not hide each other.
    for (int i = 0; i < side->size(); ++i)
      body += Dot(style, x(side->Get(i)), row + (3 * ((i % 4) - 1.5)));
    row += 25;
  }
  return Svg(86, benchmark.name() + " before and after", body);
}

std::vector<SizeCurve> NcclSizeCurves(const v1::Verdict& verdict) {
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
  std::vector<SizeCurve> curves;
  for (const auto& [key, sweep] : sweeps) {
    const std::string title = absl::StrCat(key.first, " on ", key.second);
    // Two counts just past one power of two make no curve.
    if (sweep.rbegin()->first < 2 * sweep.begin()->first) continue;
    curves.push_back({.title = title, .svg = CurvePlot(title, sweep)});
  }
  return curves;
}

}  // namespace gpugate
