// The part of Store that keeps baselines and verdicts.

#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

using Row = Database::Row;

absl::Status AuditVerdict(Database& database, int id, const v1::Verdict& verdict,
                          const Actor& actor) {
  const std::string name = absl::StrCat("verdict ", id, ": ");
  RETURN_IF_ERROR(Audit(database, actor, "gate",
                        name + EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")));
  std::set<std::string> waived;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != v1::ASSESSMENT_WAIVED) continue;
    waived.insert(absl::StrCat(name, comparison.benchmark().name(), ": ", comparison.waiver()));
  }
  // A schedule's waivers are recorded too.
  const Actor named = {.name = actor.name, .time = actor.time};
  for (const std::string& detail : waived) RETURN_IF_ERROR(Audit(database, named, "waive", detail));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Store::AcceptBaseline(
    const v1::AcceptBaselineRequest& request, const Actor& actor, const std::string& only_node) {
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Query(
        "INSERT INTO baselines (name, node, suite, run, accept_time, automatic) "
        "SELECT ?1, node, suite, run, ?2, ?6 FROM tasks JOIN runs ON id = run "
        "WHERE run = ?3 AND node BETWEEN ?7 AND ?8 AND state = 3 AND recheck = 0 "
        "AND (?4 = 1 OR failed_results = 0) "
        "AND NOT EXISTS (SELECT 1 FROM baselines_in_force AS old WHERE old.node = tasks.node "
        "  AND old.name = ?1 AND (old.suite = runs.suite OR ?6 = 0) "
        "  AND (old.pinned = 1 OR (?5 = 1 AND old.suite = runs.suite))) "
        "RETURNING node",
        {request.name(), absl::ToUnixSeconds(actor.time), request.run(),
         request.allow_failures() ? 1 : 0, request.only_if_absent() ? 1 : 0,
         actor.is_schedule ? 1 : 0, only_node,
         only_node.empty() ? "~" : std::string_view(only_node)},
        TextInto(nodes)));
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

absl::StatusOr<std::vector<std::string>> Store::NodesWithAcceptedBaseline(
    const std::string& name, const std::string& suite) {
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(
      Query("SELECT node FROM baselines_in_force WHERE automatic = 0 AND name = ? AND suite = ?",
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

absl::StatusOr<int> Store::AddVerdict(const v1::GateRequest& request, const v1::Verdict& verdict,
                                      const std::vector<std::string>& nodes, const Actor& actor,
                                      const VerdictOrigin& origin) {
  int id = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(
        id,
        database.QueryInt(
            "INSERT INTO verdicts (create_time, outcome, by_schedule, routine, request, verdict) "
            "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
            {absl::ToUnixSeconds(actor.time), verdict.outcome(), actor.is_schedule ? 1 : 0,
             origin.routine ? 1 : 0, &request, &verdict}));
    for (const auto* runs : {&verdict.baseline_runs(), &verdict.candidate_runs()}) {
      for (const int run : *runs) {
        RETURN_IF_ERROR(database.Execute(
            "INSERT INTO evidence VALUES (?, ?) ON CONFLICT DO NOTHING", {id, run}));
      }
    }
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO latest_verdicts VALUES (?, ?, ?, ?) ON CONFLICT (node, schedule) "
          "DO UPDATE SET suite = excluded.suite, verdict = excluded.verdict",
          {node, origin.schedule, origin.suite, id}));
    }
    return AuditVerdict(database, id, verdict, actor);
  }));
  return id;
}

absl::StatusOr<v1::GetVerdictResponse> Store::GetVerdict(const v1::GetVerdictRequest& request) {
  int id = request.id();
  if (id == 0) {
    ASSIGN_OR_RETURN(id, request.node().empty()
                             ? QueryInt("SELECT max(id) FROM verdicts")
                             : QueryInt("SELECT max(verdict) FROM latest_verdicts WHERE node = ?",
                                        {request.node()}));
  }
  v1::GetVerdictResponse stored;
  RETURN_IF_ERROR(Query("SELECT create_time, request, verdict FROM verdicts WHERE id = ?", {id},
                        [&](const Row& row) -> absl::Status {
                          *stored.mutable_create_time() = ToTimestamp(row.Time(0));
                          RETURN_IF_ERROR(row.Parse(1, *stored.mutable_request()));
                          RETURN_IF_ERROR(row.Parse(2, *stored.mutable_verdict()));
                          stored.mutable_verdict()->set_id(id);
                          return absl::OkStatus();
                        }));
  if (stored.has_verdict()) return stored;
  if (id != 0) return absl::NotFoundError(absl::StrCat("there is no verdict ", id));
  return absl::NotFoundError(absl::StrCat("there are no verdicts yet",
                                          request.node().empty() ? "" : " on ", request.node(),
                                          "; gpugate gate makes one"));
}

absl::StatusOr<std::vector<Store::ScheduledVerdict>> Store::ScheduledVerdicts(
    const std::string& node) {
  std::vector<ScheduledVerdict> verdicts;
  RETURN_IF_ERROR(
      Query("SELECT schedule, create_time, verdicts.verdict, id FROM latest_verdicts "
            "JOIN verdicts ON id = latest_verdicts.verdict WHERE node = ? AND schedule != '' "
            "ORDER BY schedule",
            {node}, [&](const Row& row) {
              verdicts.push_back({.schedule = row.Text(0), .time = row.Time(1)});
              absl::Status parsed = row.Parse(2, verdicts.back().verdict);
              verdicts.back().verdict.set_id(row.Int(3));
              return parsed;
            }));
  return verdicts;
}

absl::StatusOr<v1::Outcome> Store::LatestOutcome() {
  ASSIGN_OR_RETURN(
      const int outcome,
      QueryInt("SELECT outcome FROM verdicts WHERE by_schedule = 0 ORDER BY id DESC LIMIT 1"));
  return static_cast<v1::Outcome>(outcome);
}

}  // namespace gpugate
