#include "gate/causes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "gate/side.h"

namespace gpugate {
namespace {

constexpr std::string_view kNoCause = "none";

using NodeNames = std::set<std::string_view>;
// A fact and its new value. Nodes may come to it from different ones.
using Upgrade = std::pair<std::string, std::string>;
// What happened to a benchmark: its name, the kind of shift, and whether it got slower.
using Symptom = std::tuple<std::string_view, v1::ResultChange::Kind, bool>;

Symptom SymptomOf(const Shift& shift) {
  return {shift.benchmark->name(), shift.kind, shift.after >= shift.before};
}

const Lineage::Run& RunOf(const Shift& shift) { return shift.lineage->runs[shift.first]; }

std::vector<const FactChange*> ChangesAt(const Shift& shift) {
  std::vector<const FactChange*> changes;
  if (shift.kind == v1::ResultChange::KIND_CREEP) return changes;
  for (int run = shift.last_before + 1; run <= shift.first; ++run) {
    for (const FactChange& change : shift.lineage->runs[run].changes) changes.push_back(&change);
  }
  return changes;
}

// Shifts that are reported as one change.
struct ShiftGroup {
  const FactChange* cause = nullptr;
  std::vector<const Shift*> shifts;
  std::set<std::string_view> benchmarks;
  std::set<Upgrade> rivals;  // They explain it as well as the cause does.

  void Add(const Shift& shift) {
    shifts.push_back(&shift);
    benchmarks.insert(shift.benchmark->name());
  }
};

class CauseFinder {
 public:
  CauseFinder(std::span<const Shift> shifts, const std::deque<Lineage>& lineages) {
    for (const Lineage& lineage : lineages) {
      for (const Lineage::Run& run : lineage.runs) {
        for (const FactChange& change : run.changes)
          exposed_[{change.name, change.after}].insert(lineage.node);
      }
    }
    for (const Shift& shift : shifts) {
      shifted_[SymptomOf(shift)].insert(shift.lineage->node);
      for (const FactChange* change : ChangesAt(shift))
        hit_[{SymptomOf(shift), {change->name, change->after}}].insert(shift.lineage->node);
    }
  }

  // The changes that best explain a shift, the likeliest first. None if all seem to be chance.
  std::vector<const FactChange*> Suspects(const Shift& shift) const {
    constexpr size_t kTooManyForChance = 3;
    const Symptom symptom = SymptomOf(shift);
    std::vector<const FactChange*> best;
    double best_overlap = 0;
    for (const FactChange* change : ChangesAt(shift)) {
      const Upgrade upgrade = {change->name, change->after};
      const size_t hits = hit_.at({symptom, upgrade}).size();
      const size_t exposed = NodesThatGot(upgrade);
      if (2 * hits < exposed && hits < kTooManyForChance) continue;
      // Jaccard's index of the nodes that got it and the nodes that shifted.
      const double overlap = static_cast<double>(hits) /
                             static_cast<double>(exposed + shifted_.at(symptom).size() - hits);
      if (overlap > best_overlap) best.clear();
      if (overlap >= best_overlap) best.push_back(change);
      best_overlap = std::max(best_overlap, overlap);
    }
    std::ranges::stable_sort(best, std::greater(), [&](const FactChange* change) {
      return std::pair(change->name == shift.benchmark->component(),
                       change->name == "driver" || change->name == "libcuda");
    });
    return best;
  }

  size_t NodesThatGot(const Upgrade& upgrade) const { return exposed_.at(upgrade).size(); }

 private:
  std::map<Upgrade, NodeNames> exposed_;
  std::map<Symptom, NodeNames> shifted_;
  std::map<std::pair<Symptom, Upgrade>, NodeNames> hit_;
};

// Whether shifts with no cause came at the same time and in the same way.
bool BelongTogether(const ShiftGroup& one, const ShiftGroup& other) {
  constexpr absl::Duration kSameNight = absl::Hours(20);
  const Shift& a = *one.shifts.front();
  const Shift& b = *other.shifts.front();
  // Imports that give no times can be told apart only by how many runs have followed.
  const auto runs_since = [](const Shift& shift) {
    return std::ssize(shift.lineage->runs) - shift.first;
  };
  const bool same_time = a.kind == v1::ResultChange::KIND_CREEP || RunOf(a).id == RunOf(b).id ||
                         (absl::AbsDuration(RunOf(a).time - RunOf(b).time) < kSameNight &&
                          runs_since(a) == runs_since(b));
  return same_time && a.kind == b.kind && (a.after >= a.before) == (b.after >= b.before) &&
         std::ranges::any_of(other.benchmarks,
                             [&](std::string_view name) { return one.benchmarks.contains(name); });
}

std::vector<ShiftGroup> GroupShifts(std::span<const Shift> shifts, const CauseFinder& finder,
                                    const Period& period) {
  using Direction = std::pair<v1::ResultChange::Kind, bool>;
  std::map<std::pair<Upgrade, Direction>, ShiftGroup> by_cause;
  std::map<std::tuple<int, std::string_view, Direction>, ShiftGroup> by_run_and_node;
  for (const Shift& shift : shifts) {
    const bool is_creep = shift.kind == v1::ResultChange::KIND_CREEP;
    if (!period.Contains(is_creep ? shift.lineage->runs.back().time : RunOf(shift).time)) continue;
    const Direction direction = {shift.kind, shift.after >= shift.before};
    const std::vector<const FactChange*> suspects = finder.Suspects(shift);
    if (suspects.empty()) {
      by_run_and_node[{is_creep ? 0 : RunOf(shift).id, shift.lineage->node, direction}].Add(shift);
      continue;
    }
    const FactChange* cause = suspects.front();
    ShiftGroup& group = by_cause[{{cause->name, cause->after}, direction}];
    if (group.cause == nullptr) group.cause = cause;
    group.Add(shift);
    for (const FactChange* rival : std::span(suspects).subspan(1))
      group.rivals.insert({rival->name, rival->after});
  }
  std::vector<ShiftGroup> groups;
  for (auto& [key, group] : by_run_and_node) {
    const auto like = std::ranges::find_if(
        groups, [&](const ShiftGroup& earlier) { return BelongTogether(earlier, group); });
    if (like == groups.end()) {
      groups.push_back(std::move(group));
    } else {
      for (const Shift* shift : group.shifts) like->Add(*shift);
    }
  }
  for (auto& [key, group] : by_cause) groups.push_back(std::move(group));
  return groups;
}

void ListBenchmarks(const ShiftGroup& group, v1::ResultChange& change) {
  std::map<std::string_view, std::vector<const Shift*>> by_benchmark;
  for (const Shift* shift : group.shifts) by_benchmark[shift->benchmark->name()].push_back(shift);
  for (auto& [name, shifts] : by_benchmark) {
    std::ranges::sort(shifts, {}, [](const Shift* shift) { return shift->after - shift->before; });
    const Shift& middle = *shifts[shifts.size() / 2];
    v1::BenchmarkShift& listed = *change.add_benchmarks();
    *listed.mutable_benchmark() = *middle.benchmark;
    listed.set_places(static_cast<int>(shifts.size()));
    if (middle.kind == v1::ResultChange::KIND_FAILURE) continue;
    listed.set_before(ValueOf(middle.before, *middle.benchmark));
    listed.set_after(ValueOf(middle.after, *middle.benchmark));
    listed.set_slowdown(std::expm1(middle.after - middle.before));
  }
  std::ranges::stable_sort(*change.mutable_benchmarks(), std::greater(),
                           [](const v1::BenchmarkShift& one) { return std::abs(one.slowdown()); });
  change.set_slowdown(change.benchmarks(0).slowdown());
}

std::string ReasonFor(const ShiftGroup& group, const v1::ResultChange& change,
                      const CauseFinder& finder) {
  if (change.kind() == v1::ResultChange::KIND_CREEP)
    return "it came little by little, and not with any change of stack";
  if (group.cause == nullptr) {
    if (change.also_changed().empty()) return "no change of stack came with it";
    return absl::StrCat(absl::StrJoin(change.also_changed(), ", "),
                        " changed then too, but did nothing to most of the nodes that got it");
  }
  std::string reason = absl::StrCat(
      "it began as they got it, on ", change.nodes_size(), " of the ",
      Counted(finder.NodesThatGot({group.cause->name, group.cause->after}), "node"), " that did");
  std::set<std::string_view> rivals;
  for (const Upgrade& rival : group.rivals) rivals.insert(rival.first);
  if (rivals.empty()) return reason;
  return absl::StrCat(reason, "; ", absl::StrJoin(rivals, ", "),
                      " came with it, and may be to blame");
}

v1::ResultChange DescribeGroup(const ShiftGroup& group, const CauseFinder& finder) {
  v1::ResultChange change;
  change.set_kind(group.shifts.front()->kind);
  change.set_cause(group.cause == nullptr ? kNoCause : group.cause->name);
  if (group.cause != nullptr) {
    change.set_cause_before(group.cause->before);
    change.set_cause_after(group.cause->after);
  }
  std::set<std::string> nodes;
  std::set<std::string> gpus;
  std::set<std::string> others;
  for (const Shift* shift : group.shifts) {
    nodes.insert(shift->lineage->node);
    gpus.insert(shift->gpu);
    for (const FactChange* other : ChangesAt(*shift)) others.insert(other->name);
  }
  gpus.erase("");
  others.erase(change.cause());
  change.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  change.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  change.mutable_also_changed()->Assign(others.begin(), others.end());

  const auto [first, last] = std::ranges::minmax(group.shifts, {}, [](const Shift* shift) {
    return std::pair(RunOf(*shift).time, RunOf(*shift).id);
  });
  change.set_run(RunOf(*first).id);
  *change.mutable_time() = ToTimestamp(RunOf(*first).time);
  *change.mutable_end_time() =
      ToTimestamp(change.kind() == v1::ResultChange::KIND_CREEP ? last->lineage->runs.back().time
                                                                : RunOf(*last).time);
  change.set_unconfirmed(change.kind() == v1::ResultChange::KIND_STEP &&
                         std::ranges::all_of(group.shifts, &Shift::is_latest));
  ListBenchmarks(group, change);
  change.set_reason(ReasonFor(group, change, finder));
  return change;
}

}  // namespace

void ExplainShifts(std::span<const Shift> shifts, const std::deque<Lineage>& lineages,
                   const std::set<std::string>& unexercised, const Period& period,
                   v1::FindChangesResponse& response) {
  const CauseFinder finder(shifts, lineages);
  for (const ShiftGroup& group : GroupShifts(shifts, finder, period))
    *response.add_changes() = DescribeGroup(group, finder);
  std::ranges::stable_sort(*response.mutable_changes(), std::greater(),
                           [](const v1::ResultChange& change) {
                             return std::pair(change.time().seconds(), change.run());
                           });

  std::set<Upgrade> suspected;
  for (const Shift& shift : shifts) {
    for (const FactChange* change : finder.Suspects(shift))
      suspected.insert({change->name, change->after});
  }
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::string>> cleared;
  for (const Lineage& lineage : lineages) {
    for (const Lineage::Run& run : lineage.runs) {
      for (const auto& [name, before, after] : run.changes) {
        if (period.Contains(run.time) && !suspected.contains({name, after}))
          cleared[{name, before, after}].insert(lineage.node);
      }
    }
  }
  for (const auto& [key, nodes] : cleared) {
    v1::Change& change = *response.add_cleared();
    change.set_name(std::get<0>(key));
    change.set_baseline(std::get<1>(key));
    change.set_candidate(std::get<2>(key));
    change.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    change.set_unexercised(unexercised.contains(change.name()));
  }
}

}  // namespace gpugate
