// The part of Store that keeps baselines.

#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/store/statements.h"

namespace gpugate {

using Row = Database::Row;

absl::StatusOr<std::vector<std::string>> Store::AcceptBaseline(
    const v1::AcceptBaselineRequest& request, const std::vector<std::string>& chosen,
    const Actor& actor) {
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    for (const std::string& node : chosen) {
      RETURN_IF_ERROR(database.Query(
          "INSERT INTO baselines (name, node, suite, run, accept_time, automatic) "
          "SELECT ?1, node, suite, run, ?2, ?6 FROM tasks JOIN runs ON id = run "
          "WHERE run = ?3 AND node = ?7 AND state = 3 AND recheck = 0 "
          "AND (?4 = 1 OR failed_results = 0) "
          "AND NOT EXISTS (SELECT 1 FROM baselines_in_force AS old WHERE old.node = tasks.node "
          "  AND old.name = ?1 AND (old.suite = runs.suite OR ?6 = 0) "
          "  AND (old.pinned = 1 OR (?5 = 1 AND old.suite = runs.suite))) "
          "RETURNING node",
          {request.name(), absl::ToUnixSeconds(actor.time), request.run(),
           request.allow_failures() ? 1 : 0, request.only_if_absent() ? 1 : 0,
           actor.is_schedule ? 1 : 0, node},
          TextInto(nodes)));
    }
    if (nodes.empty()) return absl::OkStatus();
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM latest_verdicts WHERE node = ? AND suite = (SELECT suite "
                           "FROM runs WHERE id = ?)",
                           {node, request.run()}));
    }
    return Audit(database, actor, "accept baseline",
                 absl::StrCat("run ", request.run(), " as ", request.name(), " on ",
                              Counted(nodes.size(), "node"),
                              request.allow_failures() ? ", even with failures" : ""));
  }));
  return nodes;
}

absl::StatusOr<std::vector<v1::Baseline>> Store::ListBaselines(const std::string& node) {
  std::vector<v1::Baseline> baselines;
  RETURN_IF_ERROR(Query(
      "SELECT name, suite, run, accept_time, pinned, ("
      "  SELECT stacks.stack FROM trial_sets JOIN stacks ON stacks.id = trial_sets.stack "
      "  WHERE trial_sets.run = accepted.run AND node = ?1 ORDER BY last_number DESC LIMIT 1) "
      "FROM baselines_in_force AS accepted WHERE node = ?1 ORDER BY name, suite",
      {node}, [&](const Row& row) {
        v1::Baseline& baseline = baselines.emplace_back();
        baseline.set_node(node);
        baseline.set_name(row.Text(0));
        baseline.set_suite(row.Text(1));
        baseline.set_run(row.Int(2));
        *baseline.mutable_accept_time() = ToTimestamp(row.Time(3));
        baseline.set_pinned(row.Int(4) != 0);
        return row.Parse(5, *baseline.mutable_stack());
      }));
  return baselines;
}

absl::StatusOr<std::vector<std::string>> Store::NodesWithBaseline(const std::string& name,
                                                                  const std::string& suite,
                                                                  bool only_by_hand) {
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(
      Query(absl::StrCat("SELECT node FROM baselines_in_force WHERE name = ? AND suite = ?",
                         only_by_hand ? " AND automatic = 0" : ""),
            {name, suite}, TextInto(nodes)));
  return nodes;
}

absl::StatusOr<std::vector<std::string>> Store::PinBaseline(const std::string& name,
                                                            const std::vector<v1::Node>& nodes,
                                                            bool pinned, const Actor& actor) {
  std::vector<std::string> changed;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    for (const v1::Node& node : nodes) {
      ASSIGN_OR_RETURN(
          const int found,
          database.QueryInt("UPDATE baselines SET pinned = ? WHERE id IN (SELECT id FROM "
                            "baselines_in_force WHERE node = ? AND name = ?) RETURNING 1",
                            {pinned ? 1 : 0, node.name(), name}));
      if (found != 0) changed.push_back(node.name());
    }
    if (changed.empty()) return absl::OkStatus();
    return Audit(database, actor, pinned ? "pin baseline" : "unpin baseline",
                 absl::StrCat(name, " on ", Counted(changed.size(), "node")));
  }));
  return changed;
}

}  // namespace gpugate
