#include "gate/stack_changes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/phrases.h"
#include "common/model/node_facts.h"
#include "gate/remarks.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

// Versions come first, then settings; each by name, then by its two values.
using StackChanges = std::map<std::tuple<bool, std::string, std::string, std::string>, v1::Change>;

using Components = absl::flat_hash_set<std::string>;

void AddChanges(const std::vector<FactChange>& facts, bool settings, const std::string& node,
                StackChanges& changes) {
  for (const FactChange& fact : facts) {
    v1::Change& change = changes[{settings, fact.name, fact.before, fact.after}];
    change.set_name(fact.name);
    change.set_baseline(fact.before);
    change.set_candidate(fact.after);
    change.add_nodes(node);
  }
}

void AddThoseOfWorkloads(const Side::NodeState& node, Components& exercised) {
  for (const auto& [library, version] : node.workload_libraries) {
    const std::string component = library.substr(library.find('/') + 1);
    const std::string name = component == "cudart" ? "cuda" : component;
    // A workload may have loaded a copy of its own.
    if (version.starts_with(VersionIn(node.stack, name))) exercised.insert(name);
  }
}

void AddThoseOf(const v1::Benchmark& benchmark, const Place& place, Components& exercised) {
  exercised.insert(benchmark.component());
  if (!place.gpus.empty()) exercised.insert({"driver", "libcuda"});
  if (benchmark.name().starts_with("jit/")) exercised.insert("ptxjit");
}

// The components of the benchmarks that have results on both sides.
Components ExercisedComponents(const Evidence& evidence) {
  Components exercised;
  absl::flat_hash_set<std::pair<const v1::Benchmark*, bool>> counted;  // On the host, or not.
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, state] : sides.candidate.nodes()) AddThoseOfWorkloads(state, exercised);
    for (const auto& [place, results] : sides.candidate.places()) {
      const Side::PlaceResults* old = sides.baseline.Find(place);
      if (old == nullptr) continue;
      for (const auto& [name, after] : results.series) {
        if (counted.contains({after.benchmark, place.gpus.empty()}) ||
            !WereBothMeasured(old->Find(name), after))
          continue;
        AddThoseOf(*after.benchmark, place, exercised);
        counted.emplace(after.benchmark, place.gpus.empty());
      }
    }
  }
  return exercised;
}

// The kernel module and libcuda are the two halves of a driver, and a gate may have seen only one.
void CheckDriverHalves(const std::string& stack, const std::string& node, const v1::Stack& before,
                       const v1::Stack& after, std::set<std::string>& previews,
                       v1::Verdict& verdict) {
  const std::string module = VersionIn(after, "driver");
  const std::string libcuda = VersionIn(after, "libcuda");
  if (module.empty() || libcuda == module) return;
  const std::vector<FactChange> changes = DiffVersions(before, after);
  const bool has_other_libcuda = std::ranges::count(changes, "libcuda", &FactChange::name) > 0;
  const std::string old_module = VersionIn(before, "driver");
  if (old_module.empty() || old_module == module) {
    if (has_other_libcuda && after.paths().contains("libcuda"))
      previews.insert(absl::StrCat("libcuda ", libcuda, libcuda.empty() ? "" : " ",
                                   "ran over the kernel module ", module));
    return;
  }
  // Where the file's name has no version, only its build can show that it stayed behind.
  const bool stayed = before.builds().contains("libcuda") && after.builds().contains("libcuda") &&
                      !has_other_libcuda;
  if (libcuda.empty() && !stayed) return;
  *verdict.add_missing_evidence() =
      MakeRemark("libcuda_behind", SubjectOf(stack, "", {.node = node}), "",
                 absl::StrCat("the driver is now ", module, ", but the libcuda that ran is ",
                              libcuda.empty() ? "the same as before" : libcuda,
                              ", so the driver's own was not measured"));
}

}  // namespace

void CheckDrivers(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> previews;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before != sides.baseline.nodes().end())
        CheckDriverHalves(stack, node, before->second.stack, after.stack, previews, verdict);
    }
  }
  if (previews.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "kernel_module_untested",
      absl::StrCat(
          "The new driver's kernel module was not part of this test: ", FormatSome(previews), "."));
}

void ListStackChanges(const Evidence& evidence, v1::Verdict& verdict) {
  StackChanges changes;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before == sides.baseline.nodes().end()) continue;
      const v1::Stack& old = before->second.stack;
      std::vector<FactChange> versions = DiffVersions(old, after.stack);
      // The JIT compiler is news only if it does not come with its libcuda.
      if (VersionIn(old, "ptxjit") == VersionIn(old, "libcuda") &&
          VersionIn(after.stack, "ptxjit") == VersionIn(after.stack, "libcuda") &&
          std::ranges::count(versions, "libcuda", &FactChange::name) > 0)
        std::erase_if(versions, [](const FactChange& fact) { return fact.name == "ptxjit"; });
      AddChanges(versions, /*settings=*/false, node, changes);
      AddChanges(DiffFacts(before->second.workload_libraries, after.workload_libraries),
                 /*settings=*/false, node, changes);
      AddChanges(DiffFacts(old.settings(), after.stack.settings()), /*settings=*/true, node,
                 changes);
    }
  }
  if (changes.empty()) return;
  const Components exercised = ExercisedComponents(evidence);
  for (auto& [key, change] : changes) {
    const bool is_setting = std::get<bool>(key);
    const bool is_of_workload = absl::StrContains(change.name(), '/');
    change.set_unexercised(!is_setting && !is_of_workload && !exercised.contains(change.name()));
    *verdict.add_stack_changes() = std::move(change);
  }
}

}  // namespace gpugate
