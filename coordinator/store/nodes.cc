// The part of Store that keeps nodes, and the rollouts that hold them.

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/node_facts.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

using Row = Database::Row;

absl::Status PutInventory(Database& database, const v1::Node& node) {
  RETURN_IF_ERROR(
      database.Execute("INSERT INTO inventories VALUES (?, ?) "
                       "ON CONFLICT (node) DO UPDATE SET inventory = excluded.inventory",
                       {node.name(), &node.inventory()}));
  std::vector<v1::StackRecord> latest;
  RETURN_IF_ERROR(
      database.Query("SELECT record FROM stack_history WHERE node = ? ORDER BY id DESC LIMIT 1",
                     {node.name()}, ParseInto(latest)));
  const NodeFacts facts = FactsOf(node.inventory());
  if (!latest.empty() && NodeFacts(latest[0].facts().begin(), latest[0].facts().end()) == facts) {
    return absl::OkStatus();
  }
  v1::StackRecord record;
  record.set_node(node.name());
  *record.mutable_time() = node.last_seen_time();
  record.mutable_facts()->insert(facts.begin(), facts.end());
  return database.Execute("INSERT INTO stack_history (node, record) VALUES (?, ?)",
                          {node.name(), &record});
}

// A gate's scope goes by the labels that a node had when its baseline was measured.
absl::Status KeepFormerLabels(Database& database, const v1::Node& node) {
  std::vector<v1::Node> stored;
  RETURN_IF_ERROR(
      database.Query("SELECT node FROM nodes WHERE name = ?", {node.name()}, ParseInto(stored)));
  if (stored.empty() || DiffFacts(stored.front().labels(), node.labels()).empty())
    return absl::OkStatus();
  return database.Execute(
      "INSERT INTO former_labels VALUES (?, (SELECT coalesce(max(id), 0) FROM runs), ?) ON "
      "CONFLICT DO NOTHING",
      {node.name(), &stored.front()});
}

// From rows of a rollout and its id, which a new one is stored without.
auto RolloutsInto(std::vector<v1::StoredRollout>& rollouts) {
  return [&rollouts](const Row& row) {
    absl::Status parsed = row.Parse(0, rollouts.emplace_back());
    rollouts.back().set_id(row.Int(1));
    return parsed;
  };
}

absl::Status HoldNodes(Database& database, const v1::StoredRollout& rollout) {
  RETURN_IF_ERROR(database.Execute("DELETE FROM holds WHERE rollout = ?", {rollout.id()}));
  for (const std::string& node : rollout.held_nodes()) {
    ASSIGN_OR_RETURN(const int holder,
                     database.QueryInt("INSERT INTO holds VALUES (?, ?) ON CONFLICT (node) "
                                       "DO UPDATE SET node = excluded.node RETURNING rollout",
                                       {node, rollout.id()}));
    if (holder != rollout.id()) {
      return absl::FailedPreconditionError(absl::StrCat("rollout ", holder, " holds ", node));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Store::PutNodes(const std::vector<v1::Node>& nodes) {
  return Write([&](Database& database) -> absl::Status {
    for (const v1::Node& node : nodes) {
      v1::Node bare = node;
      bare.clear_inventory();
      RETURN_IF_ERROR(KeepFormerLabels(database, bare));
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO nodes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET node = excluded.node",
          {node.name(), &bare}));
      if (!node.has_inventory()) continue;
      RETURN_IF_ERROR(PutInventory(database, node));
    }
    return absl::OkStatus();
  });
}

absl::Status Store::ReadNodes(absl::FunctionRef<void(v1::Node)> use) {
  return Query(
      "SELECT nodes.node, inventory, rollout FROM nodes "
      "LEFT JOIN inventories ON inventories.node = name LEFT JOIN holds ON holds.node = name",
      {}, [&](const Row& row) -> absl::Status {
        v1::Node node;
        RETURN_IF_ERROR(row.Parse(0, node));
        RETURN_IF_ERROR(row.Parse(1, *node.mutable_inventory()));
        node.set_held_by(row.Int(2));
        use(std::move(node));
        return absl::OkStatus();
      });
}

absl::StatusOr<v1::Inventory> Store::GetInventory(const std::string& node) {
  v1::Inventory inventory;
  RETURN_IF_ERROR(Query("SELECT inventory FROM inventories WHERE node = ?", {node},
                        [&](const Row& row) { return row.Parse(0, inventory); }));
  return inventory;
}

absl::StatusOr<std::optional<v1::Node>> Store::FormerLabels(const std::string& node, int run) {
  std::vector<v1::Node> former;
  RETURN_IF_ERROR(Query(
      "SELECT node FROM former_labels WHERE name = ? AND last_run >= ? ORDER BY last_run LIMIT 1",
      {node, run}, ParseInto(former)));
  return former.empty() ? std::nullopt : std::optional(former.front());
}

absl::Status Store::RemoveNode(const std::string& node, const Actor& actor) {
  return Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Execute("DELETE FROM nodes WHERE name = ?", {node}));
    return Audit(database, actor, "remove node", node);
  });
}

absl::StatusOr<std::vector<v1::StackRecord>> Store::StackHistory(const std::string& node) {
  std::vector<v1::StackRecord> records;
  RETURN_IF_ERROR(Query("SELECT record FROM stack_history WHERE node = ? ORDER BY id", {node},
                        ParseInto(records)));
  return records;
}

absl::StatusOr<v1::StoredRollout> Store::SaveRollout(const v1::SaveRolloutRequest& request,
                                                     const Actor& actor) {
  v1::StoredRollout saved = request.rollout();
  saved.set_revision(saved.id() == 0 ? 1 : (saved.revision() % (1 << 30)) + 1);
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(QueueRolloutEvent(database, saved, actor.time));
    ASSIGN_OR_RETURN(
        const int id,
        saved.id() == 0
            ? database.QueryInt(
                  "INSERT INTO rollouts (revision, rollout) VALUES (1, ?) RETURNING id", {&saved})
            : database.QueryInt(
                  "UPDATE rollouts SET revision = ?, rollout = ? "
                  "WHERE id = ? AND revision = ? RETURNING id",
                  {saved.revision(), &saved, saved.id(), request.rollout().revision()}));
    if (id == 0) {
      return absl::AbortedError(
          absl::StrCat("somebody else has changed rollout ", saved.id(), " meanwhile"));
    }
    saved.set_id(id);
    RETURN_IF_ERROR(HoldNodes(database, saved));
    if (request.action().empty()) return absl::OkStatus();
    return Audit(database, actor, request.action(), absl::StrCat("rollout ", id));
  }));
  return saved;
}

absl::StatusOr<std::vector<v1::StoredRollout>> Store::ListRollouts(int before_id, int limit) {
  std::vector<v1::StoredRollout> rollouts;
  RETURN_IF_ERROR(Query("SELECT rollout, id FROM rollouts WHERE id < ? ORDER BY id DESC LIMIT ?",
                        {before_id, limit}, RolloutsInto(rollouts)));
  return rollouts;
}

absl::StatusOr<std::vector<v1::StoredRollout>> Store::CurrentRollouts(int latest) {
  std::vector<v1::StoredRollout> rollouts;
  RETURN_IF_ERROR(
      Query("SELECT rollout, id FROM rollouts WHERE id IN (SELECT rollout FROM holds) "
            "OR id IN (SELECT id FROM rollouts ORDER BY id DESC LIMIT ?) ORDER BY id DESC",
            {latest}, RolloutsInto(rollouts)));
  return rollouts;
}

}  // namespace gpugate
