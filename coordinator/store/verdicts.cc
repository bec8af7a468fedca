// The part of Store that keeps verdicts, and what became of the faults that they found.

#include <algorithm>
#include <future>
#include <optional>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/compression.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/verdict_parts.h"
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
  for (const v1::Remark& caveat : verdict.caveats()) {
    if (caveat.kind() == "waiver" && !caveat.benchmark().empty())
      waived.insert(name + caveat.message());
  }
  // A schedule's waivers are recorded too.
  const Actor named = {.name = actor.name, .time = actor.time};
  for (const std::string& detail : waived) RETURN_IF_ERROR(Audit(database, named, "waive", detail));
  return absl::OkStatus();
}

// A large verdict is stored as its summary, with the whole of it in parts.
struct LargeVerdict {
  v1::Verdict summary;
  std::vector<std::string> parts;
};

LargeVerdict PrepareLarge(const v1::Verdict& verdict) {
  std::future<v1::Verdict> summary =
      std::async(std::launch::async, [&] { return SummariseVerdict(verdict); });
  std::vector<std::string> parts = CompressInParts(verdict);
  return {summary.get(), std::move(parts)};
}

// From the columns create_time, request, verdict and id.
absl::StatusOr<v1::GetVerdictResponse> ReadVerdict(const Row& row) {
  v1::GetVerdictResponse stored;
  *stored.mutable_create_time() = ToTimestamp(row.Time(0));
  RETURN_IF_ERROR(row.Parse(1, *stored.mutable_request()));
  v1::Verdict& verdict = *stored.mutable_verdict();
  RETURN_IF_ERROR(row.Parse(2, verdict));
  verdict.set_id(row.Int(3));
  if (!verdict.has_create_time()) *verdict.mutable_create_time() = stored.create_time();
  return stored;
}

// What a verdict on `nodes` says of each. One that fails only some says nothing of the rest.
std::map<std::string, v1::Outcome> OutcomesByNode(const v1::Verdict& verdict,
                                                  const std::vector<std::string>& nodes) {
  std::set<std::string_view> named;
  for (const v1::Remark& failure : verdict.failures()) named.insert(failure.subject().node());
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (!named.empty() && named.begin()->empty()) break;
    if (comparison.assessment() == v1::ASSESSMENT_REGRESSED)
      named.insert(comparison.subject().node());
  }
  const auto is_named = [&](const std::string& node) { return named.contains(node); };
  // A failure of a whole model names no node.
  const bool is_about_all = named.contains("") || std::ranges::none_of(nodes, is_named);
  std::map<std::string, v1::Outcome> outcomes;
  for (const std::string& node : nodes)
    outcomes[node] = is_about_all || is_named(node) ? verdict.outcome() : v1::OUTCOME_UNSPECIFIED;
  for (const std::string& node : verdict.qualification().accepted())
    outcomes[node] = v1::OUTCOME_PASS;
  for (const std::string& node : verdict.qualification().undecided())
    outcomes[node] = v1::OUTCOME_INCONCLUSIVE;
  return outcomes;
}

}  // namespace

absl::StatusOr<v1::Verdict> Store::AddVerdict(const v1::GateRequest& request, v1::Verdict verdict,
                                              const std::vector<std::string>& nodes,
                                              const Actor& actor, const VerdictOrigin& origin,
                                              const std::vector<TrialSet>& failed) {
  // Before the write, which keeps every agent waiting.
  LargeVerdict large = IsLarge(verdict) ? PrepareLarge(verdict) : LargeVerdict();
  const v1::Verdict& brief = large.parts.empty() ? verdict : large.summary;
  const std::map<std::string, v1::Outcome> outcomes = OutcomesByNode(verdict, nodes);
  int id = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(
        id,
        database.QueryInt(
            "INSERT INTO verdicts (create_time, outcome, by_schedule, routine, request, verdict) "
            "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
            {absl::ToUnixSeconds(actor.time), verdict.outcome(), actor.is_schedule ? 1 : 0,
             origin.routine ? 1 : 0, &request, &brief}));
    for (int i = 0; i < std::ssize(large.parts); ++i) {
      RETURN_IF_ERROR(database.Execute("INSERT INTO verdict_parts VALUES (?, ?, ?, 1)",
                                       {id, i + 1, Database::Blob{large.parts[i]}}));
    }
    for (const auto* runs :
         {&verdict.baseline_runs(), &verdict.candidate_runs(), &verdict.control_runs()}) {
      for (const int run : *runs) {
        RETURN_IF_ERROR(database.Execute(
            "INSERT INTO evidence VALUES (?, ?) ON CONFLICT DO NOTHING", {id, run}));
      }
    }
    for (const auto& [node, outcome] : outcomes) {
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO latest_verdicts VALUES (?, ?, ?, ?, ?) ON CONFLICT (node, schedule) "
          "DO UPDATE SET suite = excluded.suite, verdict = excluded.verdict, outcome = "
          "excluded.outcome",
          {node, origin.schedule, origin.suite, id, outcome}));
    }
    for (const TrialSet& set : failed) {
      RETURN_IF_ERROR(
          database.Execute("UPDATE trial_sets SET failed_verdict = ? WHERE node = ? AND run = ? "
                           "AND stack = ? AND failed_verdict = 0",
                           {id, set.node, set.run, set.stack_id}));
    }
    RETURN_IF_ERROR(QueueVerdictEvent(database, id, brief, outcomes, origin.schedule, actor.time));
    return AuditVerdict(database, id, verdict, actor);
  }));
  if (request.summary() && !large.parts.empty()) {
    // Freeing the whole takes a twentieth of a large gate's time, and the caller need not wait.
    auto freeing = std::async(std::launch::async,
                              [whole = std::exchange(verdict, std::move(large.summary))]() mutable {
                                v1::Verdict().Swap(&whole);
                              });
    const absl::MutexLock lock(mutex_);
    std::swap(freeing_verdict_, freeing);
  }
  verdict.set_id(id);
  return verdict;
}

absl::StatusOr<v1::GetVerdictResponse> Store::GetVerdict(const v1::GetVerdictRequest& request) {
  int id = request.id();
  if (id == 0) {
    ASSIGN_OR_RETURN(id, request.node().empty()
                             ? QueryInt("SELECT max(id) FROM verdicts")
                             : QueryInt("SELECT max(verdict) FROM latest_verdicts WHERE node = ?",
                                        {request.node()}));
  }
  if (id == 0) {
    return absl::NotFoundError(absl::StrCat("there are no verdicts yet",
                                            request.node().empty() ? "" : " on ", request.node(),
                                            "; gpugate gate makes one"));
  }
  ASSIGN_OR_RETURN(v1::GetVerdictResponse stored, GetVerdictRow(id));
  v1::Verdict& verdict = *stored.mutable_verdict();
  if (!request.summary()) {
    RETURN_IF_ERROR(MakeWhole(verdict));
  } else if (IsLarge(verdict)) {
    verdict = SummariseVerdict(verdict);
  }
  return stored;
}

absl::StatusOr<v1::GetVerdictResponse> Store::GetVerdictRow(int id) {
  absl::StatusOr<v1::GetVerdictResponse> stored =
      absl::NotFoundError(absl::StrCat("there is no verdict ", id));
  RETURN_IF_ERROR(Query("SELECT create_time, request, verdict, id FROM verdicts WHERE id = ?", {id},
                        [&](const Row& row) { return (stored = ReadVerdict(row)).status(); }));
  return stored;
}

absl::StatusOr<std::optional<v1::Verdict>> Store::GetVerdictPart(int id, int number) {
  std::optional<v1::Verdict> found;
  RETURN_IF_ERROR(
      Query("SELECT part, is_compressed FROM verdict_parts WHERE verdict = ? AND number = ?",
            {id, number}, [&](const Row& row) {
              return row.Int(1) != 0 ? Decompress(row.Bytes(0), found.emplace())
                                     : row.Parse(0, found.emplace());
            }));
  if (found) {
    if (number == 1) found->set_id(id);
    return found;
  }
  ASSIGN_OR_RETURN(const int has_parts,
                   QueryInt("SELECT 1 FROM verdict_parts WHERE verdict = ? LIMIT 1", {id}));
  if (has_parts != 0) return found;
  // It is small, or was stored by a release that kept every verdict in one row.
  ASSIGN_OR_RETURN(const v1::GetVerdictResponse stored, GetVerdictRow(id));
  if (IsSummary(stored.verdict()))
    return absl::DataLossError(absl::StrCat("the database has lost the parts of verdict ", id));
  const std::vector<std::string> parts = CompressInParts(stored.verdict());
  if (number >= 1 && number <= std::ssize(parts)) {
    RETURN_IF_ERROR(Decompress(parts[number - 1], found.emplace()));
  }
  return found;
}

absl::Status Store::MakeWhole(v1::Verdict& verdict) {
  if (!IsSummary(verdict)) return absl::OkStatus();
  const int id = verdict.id();
  verdict.Clear();
  for (int number = 1;; ++number) {
    ASSIGN_OR_RETURN(const std::optional<v1::Verdict> part, GetVerdictPart(id, number));
    if (!part) return absl::OkStatus();
    verdict.MergeFrom(*part);
  }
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
  for (ScheduledVerdict& scheduled : verdicts) RETURN_IF_ERROR(MakeWhole(scheduled.verdict));
  return verdicts;
}

absl::StatusOr<std::optional<v1::NodeVerdict>> Store::VerdictOfNode(const std::string& node) {
  std::optional<v1::NodeVerdict> verdict;
  RETURN_IF_ERROR(Query(
      "SELECT id, said, create_time FROM ("
      "  SELECT id, coalesce(latest.outcome, verdicts.outcome) AS said, create_time, schedule "
      "  FROM latest_verdicts AS latest JOIN verdicts ON id = latest.verdict WHERE node = ?) AS "
      "own "
      "ORDER BY schedule != '' AND said = ? DESC, said != 0 DESC, id DESC LIMIT 1",
      {node, v1::OUTCOME_FAIL}, [&](const Row& row) {
        verdict.emplace().set_id(row.Int(0));
        verdict->set_outcome(static_cast<v1::Outcome>(row.Int(1)));
        *verdict->mutable_time() = ToTimestamp(row.Time(2));
        return absl::OkStatus();
      }));
  return verdict;
}

absl::StatusOr<v1::Outcome> Store::LatestOutcome() {
  ASSIGN_OR_RETURN(
      const int outcome,
      QueryInt("SELECT outcome FROM verdicts WHERE by_schedule = 0 ORDER BY id DESC LIMIT 1"));
  return static_cast<v1::Outcome>(outcome);
}

absl::StatusOr<v1::Outcome> Store::OutcomeOf(int verdict) {
  ASSIGN_OR_RETURN(const int outcome,
                   QueryInt("SELECT outcome FROM verdicts WHERE id = ?", {verdict}));
  return static_cast<v1::Outcome>(outcome);
}

absl::StatusOr<std::map<int, absl::Time>> Store::FailedGates(int most) {
  static_assert(v1::OUTCOME_FAIL == 2);  // Spelt out, so that the partial index serves.
  std::map<int, absl::Time> gates;
  RETURN_IF_ERROR(
      Query("SELECT id, create_time FROM verdicts WHERE by_schedule = 0 AND outcome = 2 ORDER BY "
            "id DESC LIMIT ?",
            {most}, [&](const Row& row) {
              gates[row.Int(0)] = row.Time(1);
              return absl::OkStatus();
            }));
  return gates;
}

absl::Status Store::ReadVerdicts(
    v1::Outcome outcome, const Period& period, int before_id, int limit,
    absl::FunctionRef<void(const v1::GetVerdictResponse&, bool by_schedule)> use) {
  return Query(
      "SELECT create_time, request, verdict, id, by_schedule FROM verdicts "
      "WHERE id < ? AND ? IN (0, outcome) AND create_time >= ? AND create_time < ? "
      "ORDER BY id DESC LIMIT ?",
      {before_id, outcome, absl::ToUnixSeconds(period.since), absl::ToUnixSeconds(period.until),
       limit},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(const v1::GetVerdictResponse stored, ReadVerdict(row));
        use(stored, row.Int(4) != 0);
        return absl::OkStatus();
      });
}

absl::StatusOr<bool> Store::HasFailedAnywhere(int stack_id) {
  return QueryInt(
      "SELECT 1 FROM trial_sets JOIN tasks USING (run, node) "
      "WHERE stack = ? AND failed_verdict != 0 AND dismissal = '' LIMIT 1",
      {stack_id});
}

absl::Status Store::DismissFaults(const std::map<int, std::vector<std::string>>& nodes_by_run,
                                  const std::string& reason, const Actor& actor) {
  const std::string dismissal = absl::StrCat(actor.name, ": ", reason);
  return Write([&](Database& database) -> absl::Status {
    for (const auto& [run, nodes] : nodes_by_run) {
      for (const std::string& node : nodes) {
        // A group's trials are kept as its first node's, whichever node was at fault.
        RETURN_IF_ERROR(database.Execute(
            "UPDATE tasks SET dismissal = ?1 WHERE run = ?2 AND node IN (SELECT ?3 UNION "
            "SELECT min(node) FROM tasks WHERE run = ?2 AND rank_group = ("
            "  SELECT rank_group FROM tasks WHERE run = ?2 AND node = ?3 AND rank_group != 0))",
            {dismissal, run, node}));
      }
      RETURN_IF_ERROR(Audit(database, actor, "dismiss",
                            absl::StrCat("run ", run, " on ", FormatFirst(nodes), ": ", reason)));
    }
    return absl::OkStatus();
  });
}

}  // namespace gpugate
