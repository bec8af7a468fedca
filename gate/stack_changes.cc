#include "gate/stack_changes.h"

#include <map>
#include <set>
#include <tuple>

#include "common/model/node_facts.h"

namespace gpugate {
namespace {

// Versions come first, then settings; each by name, then by its two values.
using StackChanges = std::map<std::tuple<bool, std::string, std::string, std::string>, v1::Change>;

void Compare(const FactMap& before, const FactMap& after, bool settings, const std::string& node,
             StackChanges& changes) {
  for (const FactChange& fact : DiffFacts(before, after)) {
    v1::Change& change = changes[{settings, fact.name, fact.before, fact.after}];
    change.set_name(fact.name);
    change.set_baseline(fact.before);
    change.set_candidate(fact.after);
    change.add_nodes(node);
  }
}

// The components of the benchmarks that have results on both sides.
std::set<std::string> ExercisedComponents(const Evidence& evidence) {
  std::set<std::string> exercised;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const auto& [name, after] : results.series) {
        const std::string& component = after.benchmark.component();
        if (exercised.contains(component) && exercised.contains("driver")) continue;
        const Series* before = sides.baseline.Find(place, name);
        if (after.observations.empty() || before == nullptr || before->observations.empty() ||
            !SameRevision(before->benchmark, after.benchmark))
          continue;
        exercised.insert(component);
        if (!place.gpus.empty()) exercised.insert("driver");
      }
    }
  }
  return exercised;
}

}  // namespace

void ListStackChanges(const Evidence& evidence, v1::Verdict& verdict) {
  StackChanges changes;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before == sides.baseline.nodes().end()) continue;
      const v1::Stack& old = before->second.stack;
      Compare(old.versions(), after.stack.versions(), /*settings=*/false, node, changes);
      Compare(old.settings(), after.stack.settings(), /*settings=*/true, node, changes);
    }
  }
  if (changes.empty()) return;
  const std::set<std::string> exercised = ExercisedComponents(evidence);
  for (auto& [key, change] : changes) {
    const bool is_setting = std::get<bool>(key);
    // The toolkit's release is read from cuBLAS, and is exercised with it.
    const std::string component = change.name() == "cuda" ? "cublas" : change.name();
    change.set_unexercised(!is_setting && !exercised.contains(component));
    *verdict.add_stack_changes() = std::move(change);
  }
}

}  // namespace gpugate
