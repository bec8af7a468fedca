// The part of Store that keeps baselines and verdicts.

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/timestamps.h"
#include "coordinator/store/store.h"

namespace gpugate {

using Row = Database::Row;

absl::StatusOr<std::vector<std::string>> Store::AcceptBaseline(
    const v1::AcceptBaselineRequest& request, absl::Time now) {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(database_.Query(
      "INSERT INTO baselines (name, node, suite, run, accept_time) "
      "SELECT ?1, node, suite, run, ?2 FROM tasks JOIN runs ON id = run "
      "WHERE run = ?3 AND state = 3 AND recheck = 0 AND (?4 = 1 OR failed_results = 0) "
      "AND NOT EXISTS (SELECT 1 FROM baselines_in_force AS old WHERE old.node = tasks.node "
      "  AND old.name = ?1 AND (old.pinned = 1 OR (?5 = 1 AND old.suite = runs.suite))) "
      "RETURNING node",
      {request.name(), absl::ToUnixSeconds(now), request.run(), request.allow_failures() ? 1 : 0,
       request.only_if_absent() ? 1 : 0},
      [&](const Row& row) {
        nodes.push_back(row.Text(0));
        return absl::OkStatus();
      }));
  return nodes;
}

absl::StatusOr<std::vector<v1::Baseline>> Store::ListBaselines(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Baseline> baselines;
  RETURN_IF_ERROR(database_.Query(
      "SELECT name, suite, run, accept_time, pinned, (SELECT stacks.stack FROM trials JOIN stacks "
      "ON stacks.id = trials.stack "
      "  WHERE trials.run = accepted.run AND trials.node = ?1 ORDER BY number DESC LIMIT 1) "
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

absl::StatusOr<std::vector<std::string>> Store::PinBaseline(const std::string& name,
                                                            const std::vector<v1::Node>& nodes,
                                                            bool pinned) {
  const absl::MutexLock lock(mutex_);
  Database& database = database_;
  std::vector<std::string> changed;
  RETURN_IF_ERROR(database.Transact([&]() -> absl::Status {
    for (const v1::Node& node : nodes) {
      ASSIGN_OR_RETURN(
          const int found,
          database.QueryInt("UPDATE baselines SET pinned = ? WHERE id IN (SELECT id FROM "
                            "baselines_in_force WHERE node = ? AND name = ?) RETURNING 1",
                            {pinned ? 1 : 0, node.name(), name}));
      if (found != 0) changed.push_back(node.name());
    }
    return absl::OkStatus();
  }));
  return changed;
}

absl::StatusOr<int> Store::AddVerdict(const v1::GateRequest& request, const v1::Verdict& verdict,
                                      absl::Time now) {
  const absl::MutexLock lock(mutex_);
  return database_.QueryInt(
      "INSERT INTO verdicts (create_time, outcome, request, verdict) VALUES (?, ?, ?, ?) RETURNING "
      "id",
      {absl::ToUnixSeconds(now), verdict.outcome(), &request, &verdict});
}

absl::StatusOr<v1::GetVerdictResponse> Store::GetVerdict(int id) {
  const absl::MutexLock lock(mutex_);
  v1::GetVerdictResponse stored;
  RETURN_IF_ERROR(
      database_.Query("SELECT id, create_time, request, verdict FROM verdicts WHERE ?1 IN (id, 0) "
                      "ORDER BY id DESC LIMIT 1",
                      {id}, [&](const Row& row) -> absl::Status {
                        RETURN_IF_ERROR(row.Parse(2, *stored.mutable_request()));
                        RETURN_IF_ERROR(row.Parse(3, *stored.mutable_verdict()));
                        stored.mutable_verdict()->set_id(row.Int(0));
                        *stored.mutable_create_time() = ToTimestamp(row.Time(1));
                        return absl::OkStatus();
                      }));
  if (stored.has_verdict()) return stored;
  return absl::NotFoundError(id == 0 ? "there are no verdicts yet; gpugate gate makes one"
                                     : absl::StrCat("there is no verdict ", id));
}

absl::StatusOr<v1::Outcome> Store::LatestOutcome() {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const int outcome,
                   database_.QueryInt("SELECT outcome FROM verdicts ORDER BY id DESC LIMIT 1"));
  return static_cast<v1::Outcome>(outcome);
}

}  // namespace gpugate
