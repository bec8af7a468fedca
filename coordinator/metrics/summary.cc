#include "coordinator/metrics/summary.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/median.h"
#include "common/base/timestamps.h"
#include "common/model/collective_names.h"
#include "common/model/results.h"
#include "common/model/revisions.h"
#include "common/model/suites.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

// Enough to outvote a stray one. Reading trials is most of what a restart costs.
constexpr int kBaselineTrials = 3;
constexpr size_t kMostSuitesPerNode = 8;

// The latest run of each stack and suite, newest first. The partners of "links" change every round.
std::vector<const TrialSet*> LatestSets(const std::vector<TrialSet>& history) {
  std::vector<const TrialSet*> latest;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const TrialSet& set : history | std::views::reverse) {
    if (set.suite == kImportedSuite || set.suite.starts_with(kLinksSuite)) continue;
    if (latest.size() < kMostSuitesPerNode && seen.emplace(set.stack->name(), set.suite).second)
      latest.push_back(&set);
  }
  return latest;
}

// The same for the same GPUs in any order. `joined` holds it if there are several.
std::string_view KeyOfGpus(const v1::Measurement& measurement, std::string& joined) {
  if (measurement.gpus_size() == 1) return measurement.gpus(0);
  std::vector<std::string_view> gpus(measurement.gpus().begin(), measurement.gpus().end());
  std::ranges::sort(gpus);
  return joined = absl::StrJoin(gpus, "+");
}

v1::Status StatusOfAttempt(const Attempt& attempt) { return attempt.kind->status(); }

std::string GroupName(const std::set<std::string_view>& nodes) {
  if (nodes.size() <= 2) return absl::StrJoin(nodes, ",");
  return absl::StrCat(*nodes.begin(), "..", *nodes.rbegin());
}

int Badness(v1::Outcome outcome) {
  constexpr std::array kOrder = {v1::OUTCOME_UNSPECIFIED, v1::OUTCOME_PASS,
                                 v1::OUTCOME_INCONCLUSIVE, v1::OUTCOME_FAIL};
  return static_cast<int>(std::ranges::find(kOrder, outcome) - kOrder.begin());
}

// Where two schedules judge one suite, the later verdict replaces the other.
void AddVerdicts(std::vector<Store::ScheduledVerdict> verdicts,
                 const std::vector<TrialSet>& history, NodeSummary& summary) {
  const auto run_of = [](const Store::ScheduledVerdict& entry) {
    return entry.verdict.candidate_runs().empty() ? 0 : entry.verdict.candidate_runs(0);
  };
  std::ranges::sort(verdicts, std::greater(), run_of);
  std::set<std::pair<std::string_view, std::string_view>> judged;
  for (const Store::ScheduledVerdict& entry : verdicts) {
    const auto set = std::ranges::find(history, run_of(entry), &TrialSet::run);
    // One with no trials says that the node was not measured, which is no pass either.
    if (set != history.end() && !judged.emplace(set->stack->name(), set->suite).second) continue;
    summary.outcome = std::ranges::max(summary.outcome, entry.verdict.outcome(), {}, Badness);
    if (set == history.end()) continue;
    for (const v1::Comparison& comparison : entry.verdict.comparisons()) {
      if (comparison.assessment() != v1::ASSESSMENT_REGRESSED) continue;
      double& worst = summary.regressions[{set->stack->name(), comparison.benchmark().name()}];
      worst = std::max(worst, comparison.slowdown());
    }
  }
}

}  // namespace

// Gathers one node's trials, newest run first.
class Summariser::Builder {
 public:
  Builder(Summariser& summariser, NodeSummary& summary)
      : summariser_(summariser), summary_(summary) {}

  // `baseline` may be null.
  absl::Status Add(const TrialSet& latest, const TrialSet* baseline) {
    NodeSummary::StackState& state = summary_.stacks[latest.stack->name()];
    if (state.latest == nullptr) state.latest = latest.stack;
    if (state.baseline == nullptr && baseline != nullptr) state.baseline = baseline->stack;
    ASSIGN_OR_RETURN(const int wrong, summariser_.CountWrongResults(latest));
    state.wrong_results += wrong;

    places_.clear();
    RETURN_IF_ERROR(summariser_.store_.ReadSummaries(latest, 1, [&](const TrialSummary& read) {
      state.trial_time = std::max(state.trial_time, FromTimestamp(read.trial.start_time()));
      state.failed_results +=
          static_cast<int>(std::ranges::count_if(read.attempts, IsFailure, StatusOfAttempt));
      if (summary_.expected_gpus.empty() && expected_from_ == 0) Expect(read.trial);
      AddLatest(read);
      return absl::OkStatus();
    }));
    if (baseline == nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(
        summariser_.store_.ReadSummaries(*baseline, kBaselineTrials, [&](const TrialSummary& read) {
          if (baseline->run > expected_from_ && !read.trial.gpus().empty()) {
            expected_from_ = baseline->run;
            Expect(read.trial);
          }
          AddBaseline(read);
          return absl::OkStatus();
        }));
    for (const auto& [gpus, place] : places_) {
      for (const auto& [name, pending] : place.readings) {
        if (pending.baselines.empty()) continue;
        NodeSummary::Reading& reading = summary_.readings[pending.index];
        reading.baseline = Median(pending.baselines);
        reading.upgraded = baseline->stack_id != latest.stack_id;
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Pending {
    size_t index = 0;  // In the summary.
    int revision = 0;
    absl::InlinedVector<double, kBaselineTrials> baselines;
  };
  struct Place {
    uint32_t index = 0;  // In the summary.
    SeriesKey shape;     // Without a benchmark.
    absl::flat_hash_set<std::string_view>* seen = nullptr;
    absl::flat_hash_map<std::string_view, Pending> readings;  // By the name in their keys.
  };

  void Expect(const v1::Trial& trial) {
    summary_.expected_gpus.clear();
    for (const v1::Gpu& gpu : trial.gpus())
      summary_.expected_gpus.push_back({.uuid = gpu.uuid(), .pci_bus_id = gpu.pci_bus_id()});
  }

  Place& PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial) {
    const auto [entry, is_new] = places_.try_emplace(KeyOfGpus(measurement, joined_));
    Place& place = entry->second;
    if (!is_new) return place;

    std::set<std::string_view> nodes = {trial.node()};
    std::set<std::string_view> models;
    for (const v1::Gpu& gpu : trial.gpus()) {
      if (std::ranges::count(measurement.gpus(), gpu.uuid()) > 0) models.insert(gpu.model());
    }
    if (measurement.gpus_size() == trial.ranks_size()) {
      for (const v1::Rank& rank : trial.ranks()) {
        nodes.insert(rank.node());
        models.insert(rank.model());
      }
    }
    SeriesKey& shape = place.shape;
    shape = {.stack = trial.stack().name(),
             .model = measurement.gpus().empty() ? "host" : absl::StrJoin(models, " + "),
             .ranks = measurement.gpus_size(),
             .nodes = static_cast<int>(nodes.size())};

    const std::string name = shape.ranks == 1 ? measurement.gpus(0) : GroupName(nodes);
    place.index = std::ranges::find(summary_.places, name) - summary_.places.begin();
    if (place.index == summary_.places.size()) summary_.places.push_back(name);
    place.seen = &seen_[{shape.stack, place.index, shape.ranks}];
    return place;
  }

  void AddLatest(const TrialSummary& read) {
    std::vector<Place*> places;
    std::vector<const SeriesKey*> shapes;
    for (size_t i = 0; i < read.places.size(); ++i) {
      Place& place = *places.emplace_back(&PlaceOf(read.places[i], read.trial));
      shapes.push_back(&place.shape);
      const size_t benchmarks = read.layout->places[i].benchmarks->in_order().size();
      place.seen->reserve(benchmarks);
      place.readings.reserve(benchmarks);
    }
    const std::vector<const SeriesKey*> keys = summariser_.KeysOf(read, shapes);
    for (size_t i = 0; i < keys.size(); ++i)
      AddLatest(read.attempts[i], *keys[i], *places[read.layout->slots[i].place]);
  }

  void AddLatest(const Attempt& attempt, const SeriesKey& key, Place& place) {
    const v1::Benchmark& benchmark = attempt.kind->benchmark();
    // Even a failure hides what an older run measured.
    if (!place.seen->insert(key.benchmark.name()).second) return;
    if (attempt.kind->status() != v1::STATUS_OK || benchmark.unit() != key.benchmark.unit()) return;
    Pending& pending = place.readings[key.benchmark.name()];
    pending.index = summary_.readings.size();
    pending.revision = RevisionOfSamples(benchmark);
    pending.baselines.clear();
    summary_.readings.push_back({.key = &key, .value = attempt.median, .place = place.index});
  }

  void AddBaseline(const TrialSummary& read) {
    std::vector<Place*> places;
    places.reserve(read.places.size());
    for (const v1::Measurement& place : read.places) {
      const auto found = places_.find(KeyOfGpus(place, joined_));
      places.push_back(found == places_.end() ? nullptr : &found->second);
    }
    for (size_t i = 0; i < read.attempts.size(); ++i) {
      const v1::Measurement& kind = *read.attempts[i].kind;
      Place* const place = places[read.layout->slots[i].place];
      if (place == nullptr || kind.status() != v1::STATUS_OK) continue;
      const auto pending = place->readings.find(kind.benchmark().name());
      if (pending != place->readings.end() &&
          pending->second.revision == RevisionOfSamples(kind.benchmark()))
        pending->second.baselines.push_back(read.attempts[i].median);
    }
  }

  Summariser& summariser_;
  NodeSummary& summary_;
  int expected_from_ = 0;  // The baseline's run.
  // The benchmarks so far, by stack, place and number of ranks.
  std::map<std::tuple<std::string, uint32_t, int>, absl::flat_hash_set<std::string_view>> seen_;
  absl::node_hash_map<std::string, Place> places_;  // Of the run at hand, by their GPUs.
  std::string joined_;
};

void Summariser::StartBatch() {
  const absl::MutexLock lock(mutex_);
  failing_nodes_.clear();
}

std::vector<const SeriesKey*> Summariser::KeysOf(const TrialSummary& trial,
                                                 const std::vector<const SeriesKey*>& shapes) {
  std::vector<SeriesKeys*> of_places;
  of_places.reserve(shapes.size());
  std::vector<const SeriesKey*> keys(trial.attempts.size());
  const absl::MutexLock lock(mutex_);
  for (const SeriesKey* shape : shapes)
    of_places.push_back(&keys_[{shape->stack, shape->model, shape->ranks, shape->nodes}]);
  for (size_t i = 0; i < keys.size(); ++i) {
    const v1::Benchmark& benchmark = trial.attempts[i].kind->benchmark();
    const uint32_t place = trial.layout->slots[i].place;
    const auto [entry, is_new] = of_places[place]->try_emplace(benchmark.name(), *shapes[place]);
    if (is_new) {
      entry->second.benchmark = benchmark;
      entry->second.collective = ParseCollective(benchmark.name());
    }
    keys[i] = &entry->second;
  }
  return keys;
}

absl::StatusOr<NodeSummary> Summariser::Summarise(const std::string& node) {
  NodeSummary summary;
  ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store_.History(node));
  Builder builder(*this, summary);
  for (const TrialSet* latest : LatestSets(history))
    RETURN_IF_ERROR(builder.Add(*latest, BaselineOf(*latest, history)));
  summary.readings.shrink_to_fit();

  ASSIGN_OR_RETURN(std::vector<Store::ScheduledVerdict> verdicts, store_.ScheduledVerdicts(node));
  AddVerdicts(std::move(verdicts), history, summary);

  ASSIGN_OR_RETURN(const std::vector<v1::StackRecord> records, store_.StackHistory(node));
  if (!records.empty()) summary.first_seen = FromTimestamp(records.front().time());
  if (records.size() > 1) summary.stack_change = FromTimestamp(records.back().time());
  return summary;
}

absl::StatusOr<bool> Summariser::HasFailures(const TrialSet& set) {
  ASSIGN_OR_RETURN(const std::optional<Store::TaskRecord> task, store_.GetTask(set.run, set.node));
  if (!task) return false;
  const std::pair key(set.run, task->group);
  const absl::MutexLock lock(mutex_);
  if (!failing_nodes_.contains(key)) {
    ASSIGN_OR_RETURN(const std::vector<v1::Task> tasks, store_.TasksOfGroup(set.run, task->group));
    auto& failing = failing_nodes_[key];
    for (const v1::Task& each : tasks) {
      if (each.failed_results() > 0) failing.insert(each.node());
    }
  }
  return failing_nodes_[key].contains(set.node);
}

// A wrong result may show in one trial only, but few runs have any failure to look through.
absl::StatusOr<int> Summariser::CountWrongResults(const TrialSet& set) {
  ASSIGN_OR_RETURN(const bool has_failures, HasFailures(set));
  if (!has_failures) return 0;
  int wrong = 0;
  RETURN_IF_ERROR(store_.ReadSummaries(set, /*most=*/0, [&](const TrialSummary& read) {
    wrong += static_cast<int>(std::ranges::count(read.attempts, v1::STATUS_WRONG, StatusOfAttempt));
    return absl::OkStatus();
  }));
  return wrong;
}

}  // namespace gpugate
