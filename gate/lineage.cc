#include "gate/lineage.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "common/base/timestamps.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

// All but the versions.
FactMap FactsDuring(const SummarisedRun& run, const std::vector<v1::StackRecord>& records) {
  const v1::Stack& stack = *run.set.stack;
  FactMap facts = stack.settings();
  facts["stack"] = stack.name();
  v1::Inventory hardware;
  *hardware.mutable_gpus() = run.summary.gpus();
  const NodeFacts of_gpus = FactsOf(hardware);
  for (const char* name : {"vbios", "pcie link", "ecc", "mig", "power limit"}) {
    if (of_gpus.contains(name)) facts[name] = of_gpus.at(name);
  }
  if (records.empty() || run.set.suite == kImportedSuite) return facts;
  const auto later = std::find_if(records.begin() + 1, records.end(), [&](const auto& record) {
    return FromTimestamp(record.time()) > run.set.time;
  });
  const FactMap& of_node = (later - 1)->facts();
  for (const char* name : {"kernel", "os", "module flavour"}) {
    if (of_node.contains(name)) facts[name] = of_node.at(name);
  }
  return facts;
}

// A file often names each version of a stack anew. Names that take turns are different stacks.
bool ImportedStacksTakeTurns(const std::vector<SummarisedRun>& runs) {
  std::set<std::string> seen;
  const TrialSet* previous = nullptr;
  int returns = 0;
  for (const SummarisedRun& run : runs) {
    if (run.set.suite != kImportedSuite) continue;
    const std::string& name = run.set.stack->name();
    const bool is_new = seen.insert(name).second;
    if (previous != nullptr && previous->stack->name() != name) {
      if (previous->run == run.set.run) return true;
      if (!is_new) ++returns;
    }
    previous = &run.set;
  }
  // One return is a rollback, and a second is the next try.
  return returns > 2;
}

// Leaves out each change that only comes with another.
void KeepLeadingChanges(std::vector<FactChange>& changes) {
  for (const auto& [follower, leader] :
       {std::pair("cuda", "cublas"), {"ptxjit", "libcuda"}, {"libcuda", "driver"}}) {
    if (std::ranges::count(changes, leader, &FactChange::name) > 0)
      std::erase_if(changes, [&](const FactChange& change) { return change.name == follower; });
  }
  // A new name says less than a new version.
  if (changes.size() > 1)
    std::erase_if(changes, [](const FactChange& change) { return change.name == "stack"; });
}

}  // namespace

std::vector<std::vector<const SummarisedRun*>> SplitIntoLineages(
    const std::vector<SummarisedRun>& runs) {
  const bool by_name = ImportedStacksTakeTurns(runs);
  std::map<std::pair<std::string, std::string>, std::vector<const SummarisedRun*>> by_key;
  for (const SummarisedRun& run : runs) {
    const bool has_name = by_name || run.set.suite != kImportedSuite;
    by_key[{run.set.suite, has_name ? run.set.stack->name() : ""}].push_back(&run);
  }
  std::vector<std::vector<const SummarisedRun*>> lineages;
  lineages.reserve(by_key.size());
  for (auto& [key, members] : by_key) lineages.push_back(std::move(members));
  return lineages;
}

Lineage DescribeLineage(const std::vector<const SummarisedRun*>& runs,
                        const std::vector<v1::StackRecord>& records) {
  Lineage lineage = {.node = runs.front()->set.node};
  FactMap before = FactsDuring(*runs.front(), records);
  const v1::Stack* stack_before = runs.front()->set.stack;
  for (const SummarisedRun* run : runs) {
    FactMap now = FactsDuring(*run, records);
    std::vector<FactChange> changes =
        DiffVersions(*std::exchange(stack_before, run->set.stack), *run->set.stack);
    std::ranges::move(DiffFacts(before, now), std::back_inserter(changes));
    std::ranges::sort(changes, {}, &FactChange::name);
    KeepLeadingChanges(changes);
    lineage.runs.push_back({.id = run->set.run, .time = run->set.time, .changes = changes});
    before = std::move(now);
  }
  return lineage;
}

}  // namespace gpugate
