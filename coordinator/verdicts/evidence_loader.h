#ifndef GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_
#define GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/huge_page_pool.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"
#include "coordinator/verdicts/scope.h"
#include "gate/evidence.h"
#include "gate/run_selection.h"

namespace gpugate {

// Turns a request into Evidence, one node at a time, so that only one node's trials are in memory.
class EvidenceLoader {
 public:
  struct Options {
    // Other nodes' baselines stand in for GPUs that have none.
    bool use_peers = true;
    // A baseline of another suite stands in if there is none of the candidate's.
    bool use_other_suites = true;
  };

  // The arguments must outlive the loader.
  EvidenceLoader(const v1::GateRequest& request, const Selectors& selectors, Store& store,
                 Options options);

  absl::Status Load(const GateScope& scope, const Registry& registry);

  Evidence& evidence() { return evidence_; }

  // Gives `verdict` its runs and the age of its baseline.
  void NameRuns(v1::Verdict& verdict) const;

  // The candidate's latest run there; zero if it was imported, and so cannot be made again.
  int RunOf(const v1::Subject& subject) const;

  // How many looks its node has had at that run, in this gate or any other.
  int LooksOf(const v1::Subject& subject) const;

  // The runs of those looks and of the controls beside them, and those that have yet to end.
  const std::set<int>& rechecks() const { return rechecks_; }
  const std::set<int>& measuring() const { return measuring_; }

  // The nodes of the subject's GPUs.
  std::set<std::string> NodesOf(const v1::Subject& subject) const;

  // The latest trials of the nodes that `verdict` fails for a reason of their own.
  std::vector<TrialSet> FailedBy(const v1::Verdict& verdict) const;

 private:
  using Sets = std::vector<const TrialSet*>;

  struct NodeRuns;

  absl::StatusOr<NodeRuns> ReadNode(const std::string& node) const;
  absl::Status AddNode(const v1::Node& node, NodeRuns& runs, bool asked_for);
  absl::Status AddCandidate(const v1::Node& node, const RunChoice& choice,
                            const std::vector<TrialSet>& history);
  absl::Status AddFirstBaseline(const RunChoice& choice, const std::vector<TrialSet>& history);
  absl::StatusOr<std::vector<int>> RechecksOf(const TrialSet& set);
  absl::Status AddRechecks(const TrialSet& candidate, const std::vector<TrialSet>& history,
                           Sides& sides);
  absl::Status AddRemembered(const RunChoice& choice, const std::vector<TrialSet>& history,
                             Sides& sides);
  absl::Status AddUnfinished(int run, const std::string& node);
  absl::Status AddOtherBenchmarks(const std::vector<TrialSet>& history);
  absl::Status AddPeers(const std::vector<v1::Node>& judged, const Registry& registry);
  // Adds only the baseline of a node that is not being judged. Returns whether it had one.
  absl::StatusOr<bool> AddPeer(const std::string& node);
  absl::Status AddPeerRuns();
  absl::Status AddControls();
  absl::Status AddEarlierWaves();
  absl::Status Read(const Sets& sets, Side& side, std::set<int>& runs) const;
  bool HasGpuWithoutBaseline() const;
  void SayCaveats();

  const v1::GateRequest& request_;
  const Selectors& selectors_;
  Store& store_;
  const Options options_;

  mutable HugePagePool series_memory_;
  Evidence evidence_;
  std::set<int> baseline_runs_;
  std::set<int> candidate_runs_;
  std::set<int> control_runs_;
  std::set<int> rechecks_;
  std::set<int> measuring_;
  std::map<int, bool> has_rechecks_;                                // By run.
  std::map<std::pair<std::string, std::string>, int> looks_;        // By stack and node.
  std::map<std::pair<std::string, std::string>, TrialSet> latest_;  // By stack and node.
  std::set<std::string> suites_;                                    // The candidate's.
  std::set<std::string> sampled_suites_;  // Those whose benchmarks are in the evidence.

  // For the caveats.
  std::set<std::string> other_suites_;
  std::set<std::string> dismissals_;
  std::set<std::string> imported_nodes_;
  std::set<std::string> passed_over_faults_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_
