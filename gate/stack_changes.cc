#include "gate/stack_changes.h"

#include <map>
#include <tuple>

namespace gpugate {
namespace {

using Facts = google::protobuf::Map<std::string, std::string>;
// Versions come first, then settings; each by name, then by its two values.
using StackChanges = std::map<std::tuple<bool, std::string, std::string, std::string>, v1::Change>;

void Compare(const Facts& before, const Facts& after, bool settings, const std::string& node,
             StackChanges& changes) {
  std::map<std::string, std::pair<std::string, std::string>> values;
  for (const auto& [name, value] : before) values[name].first = value;
  for (const auto& [name, value] : after) values[name].second = value;
  for (const auto& [name, value] : values) {
    if (value.first == value.second) continue;
    v1::Change& change = changes[{settings, name, value.first, value.second}];
    change.set_name(name);
    change.set_baseline(value.first);
    change.set_candidate(value.second);
    change.add_nodes(node);
  }
}

}  // namespace

void ListStackChanges(const Evidence& evidence, const std::set<std::string>& exercised,
                      v1::Verdict& verdict) {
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
  for (auto& [key, change] : changes) {
    const bool is_setting = std::get<bool>(key);
    // The toolkit's release is read from cuBLAS, and is exercised with it.
    const std::string component = change.name() == "cuda" ? "cublas" : change.name();
    change.set_unexercised(!is_setting && !exercised.contains(component));
    *verdict.add_stack_changes() = std::move(change);
  }
}

}  // namespace gpugate
