#include "formats/reports/history_text.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/node_facts.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

constexpr int kWidth = 36;
// Noise of a tenth of a percent must not be blown up to look like an event.
constexpr double kNarrowestRange = 0.04;

// All but the versions.
FactMap FactsAt(const v1::HistoryPoint& point) {
  FactMap facts = point.stack().settings();
  facts["stack"] = point.stack().name();
  facts["revision"] = absl::StrCat(point.revision());
  return facts;
}

std::string SeriesText(const v1::HistorySeries& series) {
  double low = INFINITY;
  double high = -INFINITY;
  for (const v1::HistoryPoint& point : series.points()) {
    if (point.trials() == 0) continue;
    low = std::min(low, point.lowest());
    high = std::max(high, point.highest());
  }
  const double padding =
      std::max(0.0, (kNarrowestRange * std::max(std::abs(high), 1e-300)) - (high - low)) / 2;
  // Slower is to the right, for a rate as for a time.
  double left = low - padding;
  double right = high + padding;
  if (series.benchmark().better() == v1::BETTER_HIGHER) std::swap(left, right);
  const auto column = [&](double value) {
    return std::lround((value - left) / (right - left) * (kWidth - 1));
  };

  const std::string& unit = series.benchmark().unit();
  Table table(
      {"RUN", "TIME", "MEDIAN",
       high == 0 ? "" : FormatValue(left, unit) + " to " + FormatValue(right, unit) + " (slower)",
       "STACK CHANGED"});
  const v1::HistoryPoint* previous = nullptr;
  for (const v1::HistoryPoint& point : series.points()) {
    std::string plot(kWidth, ' ');
    if (point.trials() > 0) {
      const auto [first, last] = std::minmax({column(point.lowest()), column(point.highest())});
      std::fill(plot.begin() + first, plot.begin() + last + 1, '-');
      plot[column(point.median())] = 'o';
    }
    const std::string change = previous == nullptr ? "" : StackChangeBetween(*previous, point);
    table.Add({absl::StrCat(point.run()), point.has_time() ? FormatTime(point.time()) : "",
               point.trials() > 0 ? FormatValue(point.median(), unit) : "no result",
               "|" + plot + "|", change.empty() ? "" : "<- " + change});
    previous = &point;
  }
  return absl::StrCat(Printable(series.benchmark().name() + " on " + FormatPlace(series.subject())),
                      "\n", table.Text("  "));
}

}  // namespace

std::string StackChangeBetween(const v1::HistoryPoint& earlier, const v1::HistoryPoint& later) {
  std::vector<std::string> changes;
  std::vector<FactChange> facts = DiffVersions(earlier.stack(), later.stack());
  std::ranges::move(DiffFacts(FactsAt(earlier), FactsAt(later)), std::back_inserter(facts));
  changes.reserve(facts.size());
  for (const auto& [name, before, after] : facts)
    changes.push_back(absl::StrCat(name, " ", OrNone(before), " -> ", OrNone(after)));
  return absl::StrJoin(changes, ", ");
}

std::string HistoryText(std::span<const v1::HistorySeries> all_series) {
  const size_t shown = std::min(all_series.size(), kMostPlots);
  std::string text = absl::StrJoin(
      all_series.first(shown), "\n",
      [](std::string* out, const v1::HistorySeries& series) { out->append(SeriesText(series)); });
  if (shown < all_series.size()) text += "\nThere are more; narrow it with --nodes.\n";
  return text;
}

}  // namespace gpugate
