#include "agent/trials/benchmark_filter.h"

#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/collective_names.h"
#include "common/model/patterns.h"
#include "common/model/results.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

// Returns whether any entry matched.
bool Mark(const v1::Catalogue& catalogue, const std::string& pattern, bool mark,
          std::vector<bool>& marks) {
  const bool whole_name = mark && ParseCollective(pattern);
  bool matched = false;
  for (int i = 0; i < catalogue.entries_size(); ++i) {
    const std::string& name = catalogue.entries(i).benchmark().name();
    // A workload runs as a whole, whichever of its metrics is asked for.
    const bool names_a_metric =
        mark && name.starts_with(kWorkloadPrefix) && pattern.starts_with(name + "/");
    if (!names_a_metric && (whole_name ? name != pattern : !MatchesBenchmark(pattern, name)))
      continue;
    const std::string family = name.substr(0, name.find('/'));
    if (mark && catalogue.entries(i).opt_in() && !pattern.starts_with(family)) continue;
    marks[i] = mark;
    matched = true;
  }
  return matched;
}

absl::StatusOr<v1::Catalogue> Select(v1::Catalogue catalogue,
                                     const std::vector<std::string>& patterns,
                                     const std::set<std::string>& optional) {
  std::vector<bool> marks(catalogue.entries_size());
  for (const std::string& word : patterns) {
    const bool wanted = !word.starts_with('!');
    const std::string pattern = WithoutSmallerSize(word.substr(wanted ? 0 : 1));
    if (Mark(catalogue, pattern, wanted, marks) || optional.contains(word)) continue;
    const std::optional<Collective> collective = ParseCollective(pattern);
    if (pattern.starts_with(kWorkloadPrefix.substr(0, kWorkloadPrefix.size() - 1))) {
      return absl::InvalidArgumentError(
          optional.empty()
              ? absl::StrCat("\"", pattern,
                             "\" matches no workload among the benchmarks that were chosen; the "
                             "suite workload-NAME has one")
              : absl::StrCat("no workload of this node's config matches \"", pattern, "\""));
    }
    if (!collective) {
      return absl::InvalidArgumentError(absl::StrCat("no benchmark matches \"", pattern,
                                                     "\"; gpugate bench --list shows them all"));
    }
    *catalogue.add_entries() = Describe(*collective);
    marks.push_back(wanted);
  }
  v1::Catalogue selected;
  for (int i = 0; i < catalogue.entries_size(); ++i) {
    // Once it is chosen, any pattern may narrow the choice.
    if (marks[i]) (*selected.add_entries() = catalogue.entries(i)).clear_opt_in();
  }
  if (selected.entries().empty()) return absl::InvalidArgumentError("no benchmark is left to run");
  return selected;
}

}  // namespace

absl::StatusOr<v1::Catalogue> SelectBenchmarks(const v1::Catalogue& catalogue,
                                               const std::vector<std::string>& patterns) {
  return patterns.empty() ? catalogue : Select(catalogue, patterns, /*optional=*/{});
}

absl::StatusOr<v1::Catalogue> SelectSuite(const v1::Catalogue& catalogue,
                                          const std::vector<std::string>& suite) {
  // A built-in suite may name a benchmark that this runner lacks, and that is not an error.
  std::set<std::string> named;
  for (const char* built_in : {"quick", "full", "nccl"}) {
    ASSIGN_OR_RETURN(const std::vector<std::string> patterns, SuitePatterns(built_in));
    named.insert(patterns.begin(), patterns.end());
  }
  return Select(catalogue, suite, named);
}

}  // namespace gpugate
