#include "formats/readers/benchmark_split.h"

#include <algorithm>
#include <array>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "formats/readers/invalid.h"
#include "formats/readers/notes.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// Groups clearly differ if chance explains them this seldom, and two of them are this far apart.
constexpr double kChanceOfFalseSplit = 1e-4;
constexpr double kLeastGap = 0.02;

// Among this many columns or fewer, pairs are tried too.
constexpr size_t kMostColumnsToPair = 6;

// A first repetition is often slower, and one day often differs from the next, so the numbers alone
// cannot tell these columns from parameters.
constexpr LazyRE2 kCounterName = {
    R"((?:rep|repeat|repetition|replicate|rerun|i|it|iter|iteration|sample|attempt|try|run|trial|)"
    R"(round|loop|epoch|step|seed|row|line|job|pid|id|idx|index|no|nr|#|unnamed:_0))"
    R"((?:[_.]?(?:id|idx|index|no|nr|num|number|#)\.?)?|)"
    R"((?:.*[_.])?(?:time|timestamp|ts|date|datetime|day|hour|at|started|finished))"};
constexpr LazyRE2 kDateOrTime = {R"(\d{4}-\d\d-\d\d|^\d\d?[./]\d\d?[./]\d{4}|\b\d\d?:\d\d:\d\d\b)"};

// Numbers distinct keys from 0.
template <typename Key>
class Numbering {
 public:
  uint32_t operator()(const Key& key) { return ids_.try_emplace(key, ids_.size()).first->second; }
  size_t size() const { return ids_.size(); }

 private:
  absl::flat_hash_map<Key, uint32_t> ids_;
};

// A number for each sample of one benchmark, which says what group it is in.
using Groups = std::vector<uint32_t>;

Groups Crossed(const Groups& a, const Groups& b) {
  Numbering<std::pair<uint32_t, uint32_t>> number;
  Groups crossed(a.size());
  for (size_t i = 0; i < a.size(); ++i) crossed[i] = number({a[i], b[i]});
  return crossed;
}

class GroupMeans {
 public:
  void Add(uint32_t group, double value) {
    if (group >= sums_.size()) sums_.resize(group + 1);
    used_ += sums_[group].second == 0 ? 1 : 0;
    sums_[group].first += value;
    ++sums_[group].second;
  }
  double operator[](uint32_t group) const { return sums_[group].first / sums_[group].second; }
  double used() const { return used_; }

 private:
  std::vector<std::pair<double, int>> sums_;
  double used_ = 0;
};

// The samples of one benchmark, from every side.
struct BenchmarkSamples {
  std::vector<double> logs;
  Groups side;
  Groups place;  // On one side, with one stack.
  Groups trial;
  std::vector<uint32_t> row;
};

// One column's values in the samples of one benchmark.
struct SplitColumn {
  std::string name;
  Groups values;
  std::vector<bool> in_baseline;  // For each sample, whether the baseline has its value too.
  bool like_a_parameter = false;
  bool same_on_both_sides = false;
};

// An analysis of variance: how likely it is that groups of `values` would lie so far apart within
// the `parts` by chance. A trial counts once in each group, as its samples are not independent.
double ChanceOfGroups(const BenchmarkSamples& samples, const Groups& parts, const Groups& values,
                      const std::vector<bool>& used) {
  const Groups places = Crossed(samples.place, parts);
  Groups groups = Crossed(places, values);
  const Groups trials = Crossed(groups, samples.trial);
  GroupMeans trial_means;
  std::vector<size_t> firsts;  // One sample of each trial in each group.
  for (size_t i = 0; i < trials.size(); ++i) {
    if (!used[i]) continue;
    trial_means.Add(trials[i], samples.logs[i]);
    if (trial_means.used() > firsts.size()) firsts.push_back(i);
  }
  GroupMeans place_means;
  GroupMeans repeats;
  for (const size_t i : firsts) {
    place_means.Add(places[i], trial_means[trials[i]]);
    repeats.Add(groups[i], 0);
  }
  // Where each GPU measured each value once, the GPUs are the repetitions.
  const bool across_places = repeats.used() == firsts.size();
  const Groups blocks = across_places ? Crossed(samples.side, parts) : places;
  if (across_places) groups = Crossed(blocks, values);
  GroupMeans effects;
  GroupMeans block_means;
  const auto offset = [&](size_t i) { return trial_means[trials[i]] - place_means[places[i]]; };
  for (const size_t i : firsts) {
    effects.Add(groups[i], offset(i));
    block_means.Add(blocks[i], offset(i));
  }
  double between = 0;
  double within = 0;
  absl::flat_hash_map<uint32_t, std::pair<double, double>> extremes;  // By block.
  double gap = 0;
  for (const size_t i : firsts) {
    const double effect = effects[groups[i]];
    between += effect * effect;
    within += std::pow(offset(i) - effect, 2);
    auto& [least, most] = extremes[blocks[i]];
    least = std::min(least, effect);
    most = std::max(most, effect);
    gap = std::max(gap, most - least);
  }
  const double freedom_between = effects.used() - block_means.used();
  const double freedom_within = firsts.size() - place_means.used() - freedom_between;
  // Values that seldom repeat are ids or measurements.
  if (gap < kLeastGap || freedom_between < 1 || freedom_within < effects.used() / 2) return 1;
  return boost::math::ibeta(freedom_within / 2, freedom_between / 2, within / (within + between));
}

// Whether the largest of the numbers is not much larger than the smallest.
bool AreAlike(const std::vector<double>& numbers) {
  return numbers.empty() || std::ranges::max(numbers) <= 1.5 * std::ranges::min(numbers);
}

// A column that records an outcome, such as a clock rate, takes its values unevenly, and
// differently on each side. Splitting by it would compare slow with slow, and so hide a regression.
SplitColumn DescribeColumn(std::string_view name, Groups values, const Groups& side) {
  std::vector<std::array<double, 2>> counts(std::ranges::max(values) + 1);
  for (size_t i = 0; i < values.size(); ++i) ++counts[values[i]][side[i] == side.front() ? 0 : 1];
  std::vector<double> before;
  std::vector<double> after;
  std::vector<double> ratios;  // Of the values that both sides have.
  for (const auto& [first, second] : counts) {
    if (first > 0) before.push_back(first);
    if (second > 0) after.push_back(second);
    if (first > 0 && second > 0) ratios.push_back(second / first);
  }
  SplitColumn column = {.name = std::string(name)};
  column.in_baseline.reserve(values.size());
  for (const uint32_t value : values) column.in_baseline.push_back(counts[value][0] > 0);
  column.same_on_both_sides = ratios.size() == before.size() && ratios.size() == after.size();
  const bool even = AreAlike(before) && AreAlike(after) && (after.empty() || !ratios.empty());
  column.like_a_parameter = even || (column.same_on_both_sides && AreAlike(ratios));
  column.values = std::move(values);
  return column;
}

// Those that vary on some side, and are neither counters nor times.
std::vector<SplitColumn> VaryingColumns(const BenchmarkSamples& samples,
                                        std::span<ResultRows* const> sides) {
  struct Cells {
    Numbering<std::string_view> number;
    std::vector<std::pair<uint32_t, uint32_t>> values;  // With their samples.
    std::string_view example;
  };
  absl::flat_hash_map<std::string_view, Cells> by_column;
  for (uint32_t i = 0; i < samples.row.size(); ++i) {
    for (const auto& [column, value] : sides[samples.side[i]]->other_columns().Of(samples.row[i])) {
      Cells& cells = by_column[column];
      cells.values.emplace_back(i, cells.number(value) + 1);
      cells.example = value;
    }
  }
  std::vector<SplitColumn> columns;
  for (const auto& [name, cells] : by_column) {
    // A column that is nearly always empty holds remarks.
    if (20 * cells.values.size() < samples.row.size() || RE2::FullMatch(name, *kCounterName) ||
        RE2::PartialMatch(cells.example, *kDateOrTime))
      continue;
    Groups values(samples.row.size());
    for (const auto& [sample, value] : cells.values) values[sample] = value;
    if (std::ranges::max(Crossed(samples.place, values)) > std::ranges::max(samples.place))
      columns.push_back(DescribeColumn(name, std::move(values), samples.side));
  }
  std::ranges::sort(columns, {}, &SplitColumn::name);
  return columns;
}

struct SplitChoice {
  std::vector<std::string> split;
  std::vector<std::string> pooled;  // Though they look like parameters.
};

// The column, or else the pair of columns, whose groups differ most clearly within the `parts`.
std::set<size_t> ClearestColumns(const BenchmarkSamples& samples, const Groups& parts,
                                 const std::vector<SplitColumn>& columns) {
  std::set<size_t> clearest;
  double least = kChanceOfFalseSplit;
  const auto consider = [&](size_t a, size_t b) {
    if (!columns[a].like_a_parameter || !columns[b].like_a_parameter) return;
    std::vector<bool> used = columns[a].in_baseline;
    for (size_t i = 0; i < used.size(); ++i) used[i] = used[i] && columns[b].in_baseline[i];
    const double chance =
        ChanceOfGroups(samples, parts, Crossed(columns[a].values, columns[b].values), used);
    if (chance >= least) return;
    least = chance;
    clearest = {a, b};
  };
  for (size_t a = 0; a < columns.size(); ++a) consider(a, a);
  if (!clearest.empty() || columns.size() > kMostColumnsToPair) return clearest;
  // A slowdown at one batch size and one sequence length barely shows in either column alone.
  for (size_t a = 0; a < columns.size(); ++a) {
    for (size_t b = 0; b < a; ++b) consider(a, b);
  }
  return clearest;
}

SplitChoice ChooseSplit(const BenchmarkSamples& samples, std::span<ResultRows* const> sides) {
  std::vector<SplitColumn> columns = VaryingColumns(samples, sides);
  SplitChoice choice;
  Groups parts(samples.logs.size());
  while (true) {
    const std::set<size_t> clearest = ClearestColumns(samples, parts, columns);
    if (clearest.empty()) break;
    for (const size_t index : clearest | std::views::reverse) {
      choice.split.push_back(columns[index].name);
      parts = Crossed(parts, columns[index].values);
      columns.erase(columns.begin() + index);
    }
  }
  std::ranges::sort(choice.split);
  const Groups places = Crossed(samples.place, parts);
  for (const SplitColumn& column : columns) {
    if (Crossed(places, column.values) == places) continue;
    if (column.same_on_both_sides ||
        ChanceOfGroups(samples, parts, column.values, std::vector(parts.size(), true)) <
            kChanceOfFalseSplit)
      choice.pooled.push_back(column.name);
  }
  return choice;
}

std::map<std::string, BenchmarkSamples> SamplesByBenchmark(std::span<ResultRows* const> sides) {
  std::map<std::string, BenchmarkSamples> by_benchmark;
  for (uint32_t side = 0; side < sides.size(); ++side) {
    for (const auto& [name, measured] : sides[side]->MeasuredByBenchmark()) {
      BenchmarkSamples& samples = by_benchmark[std::string(name)];
      const uint32_t first_place = samples.place.empty() ? 0 : std::ranges::max(samples.place) + 1;
      Numbering<std::pair<uint32_t, const std::string*>> place;
      for (const ResultRows::Measured& sample : measured) {
        samples.logs.push_back(sample.value > 0 ? std::log(sample.value) : 0);
        samples.side.push_back(side);
        samples.place.push_back(first_place + place({sample.series, sample.stack}));
        samples.trial.push_back(sample.trial);
        samples.row.push_back(sample.row);
      }
    }
  }
  return by_benchmark;
}

absl::Status SplitAsChosen(std::span<ResultRows* const> sides,
                           const std::vector<std::string>& chosen) {
  std::vector<std::string> columns;
  for (const std::string& name : chosen) {
    if (name == "none") continue;
    const std::string& column = columns.emplace_back(OtherColumns::Spelling(name));
    if (std::ranges::none_of(sides, [&](auto* side) { return side->other_columns().Has(column); }))
      return Invalid("--split-by: no file has an extra column \"", name, "\"");
  }
  std::ranges::sort(columns);
  for (ResultRows* side : sides) {
    std::map<std::string, std::vector<std::string>> splits;
    for (const std::string& benchmark : side->BenchmarkNames()) splits[benchmark] = columns;
    RETURN_IF_ERROR(side->Split(splits));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SplitBenchmarks(std::span<ResultRows* const> sides,
                                                         const std::vector<std::string>& chosen) {
  std::vector<std::string> notes;
  if (!chosen.empty()) {
    RETURN_IF_ERROR(SplitAsChosen(sides, chosen));
  }
  if (!chosen.empty() ||
      std::ranges::all_of(sides, &OtherColumns::empty, &ResultRows::other_columns))
    return notes;

  std::map<std::string, std::vector<std::string>> splits;  // By benchmark.
  std::map<std::string, std::vector<std::string>> split_by_column;
  std::map<std::string, std::vector<std::string>> pooled_by_column;
  for (const auto& [benchmark, samples] : SamplesByBenchmark(sides)) {
    const SplitChoice choice = ChooseSplit(samples, sides);
    if (!choice.split.empty()) splits[benchmark] = choice.split;
    for (const std::string& column : choice.split) split_by_column[column].push_back(benchmark);
    for (const std::string& column : choice.pooled) pooled_by_column[column].push_back(benchmark);
  }
  for (ResultRows* side : sides) RETURN_IF_ERROR(side->Split(splits));
  notes.reserve(split_by_column.size() + pooled_by_column.size());
  for (const auto& [column, benchmarks] : split_by_column) {
    notes.push_back(absl::StrCat("the column \"", column, "\" splits ", ListOfSome(benchmarks),
                                 ", because the results clearly differ with its value"));
  }
  for (const auto& [column, benchmarks] : pooled_by_column) {
    notes.push_back(absl::StrCat(
        "the column \"", column, "\" varies within ", ListOfSome(benchmarks),
        ", but its rows were pooled; if it is a parameter, add --split-by '", column, "'"));
  }
  return notes;
}

}  // namespace gpugate
