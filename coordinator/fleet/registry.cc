#include "coordinator/fleet/registry.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/node_facts.h"
#include "common/model/selectors.h"
#include "common/rpc/liveness.h"

namespace gpugate {
namespace {

void Summarise(const v1::Inventory& inventory, Registry::Member& member) {
  v1::Inventory summary;
  *summary.mutable_gpus() = inventory.gpus();
  *summary.mutable_default_stack() = inventory.default_stack();
  *summary.mutable_driver() = inventory.driver();
  summary.set_cuda_error(inventory.cuda_error());
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    v1::InstalledStack& kept = *summary.add_stacks();
    kept.set_name(stack.name());
    *kept.mutable_findings() = stack.findings();
  }
  member.stack_digest = Digest(absl::StrJoin(FactsOf(inventory), "\n", absl::PairFormatter("=")));
  *member.node.mutable_inventory() = std::move(summary);
}

void Watch(AgentLink& link, absl::Time& last_heard, absl::Time now) {
  if (now - last_heard <= kHeartbeatInterval) return;
  if (link.IsKeptWaiting()) {
    // Under load neither side must take the other for dead, or reconnecting would add to the load.
    last_heard = now;
    v1::AttachResponse beat;
    beat.mutable_heartbeat();
    link.Send(std::move(beat));
  } else if (now - last_heard > kLongestSilence) {
    link.Close(absl::DeadlineExceededError("the agent went silent"));
  }
}

absl::Status NoSuchNode(std::string_view name) {
  return absl::InvalidArgumentError(
      absl::StrCat("there is no node \"", name, "\"; gpugate nodes lists them"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(Store& store, Clocks clocks) {
  auto registry = absl::WrapUnique(new Registry(store, std::move(clocks)));
  std::map<std::string, Entry> entries;
  RETURN_IF_ERROR(store.ReadNodes([&](v1::Node node) {
    Entry& entry = entries[node.name()];
    const v1::Inventory inventory = std::move(*node.mutable_inventory());
    entry.node = std::move(node);
    entry.node.set_online(false);
    entry.node.clear_busy();
    entry.last_heard = registry->clocks_.steady();
    entry.inventory_digest = Digest(inventory);
    Summarise(inventory, entry);
  }));
  const absl::MutexLock lock(registry->mutex_);
  registry->entries_ = std::move(entries);
  return registry;
}

absl::Status Registry::CheckAdmissible(const v1::Hello& hello) const {
  const auto old = entries_.find(hello.node());
  if (old == entries_.end()) return CheckLimit(entries_.size() + 1, kMostNodes, "nodes");
  if (old->second.link == nullptr || old->second.agent_id == hello.agent_id()) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(
      absl::StrCat("another agent is live as ", hello.node(), "; give this one its own --node"));
}

absl::Status Registry::Attach(const v1::Hello& hello, std::shared_ptr<AgentLink> link) {
  RETURN_IF_ERROR(CheckName("node", hello.node()));
  RETURN_IF_ERROR(CheckLabels(hello.labels()));
  RETURN_IF_ERROR(CheckLimit(hello.agent_id().size() + hello.agent_version().size(), kLongestLabel,
                             "bytes in an agent's id and version"));
  if (hello.agent_id().empty()) return absl::InvalidArgumentError("the agent has no id");
  {
    const absl::MutexLock lock(mutex_);
    RETURN_IF_ERROR(CheckAdmissible(hello));
  }
  v1::Node node;
  node.set_name(hello.node());
  *node.mutable_labels() = hello.labels();
  *node.mutable_inventory() = hello.inventory();
  *node.mutable_last_seen_time() = ToTimestamp(clocks_.wall());
  RETURN_IF_ERROR(TakeInventory(node));

  const absl::MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckAdmissible(hello));
  Entry& entry = entries_[hello.node()];
  if (entry.link != nullptr)
    entry.link->Close(absl::AbortedError("the same agent has connected again"));
  entry.node.set_name(hello.node());
  entry.node.set_agent_version(hello.agent_version());
  entry.node.set_online(true);
  entry.node.set_left_cleanly(false);
  entry.node.clear_busy();
  *entry.node.mutable_labels() = hello.labels();
  *entry.node.mutable_last_seen_time() = ToTimestamp(clocks_.wall());
  ++entry.connections;
  entry.once = hello.once();
  entry.agent_id = hello.agent_id();
  entry.link = std::move(link);
  entry.last_heard = clocks_.steady();
  entry.unsaved = true;
  LOG(INFO) << hello.node() << " is online";
  return absl::OkStatus();
}

absl::Status Registry::TakeInventory(const v1::Node& node) {
  const v1::Inventory& inventory = node.inventory();
  RETURN_IF_ERROR(CheckLimit(inventory.ByteSizeLong(), kLargestInventory, "bytes in an inventory"));
  RETURN_IF_ERROR(CheckLimit(inventory.gpus_size(), kMostGpusPerNode, "GPUs on a node"));
  const std::string digest = Digest(inventory);
  {
    const absl::MutexLock lock(mutex_);
    // An unchanged inventory is not stored again. Otherwise a fleet that reconnects to a restarted
    // coordinator would have to wait for the disk.
    const auto known = entries_.find(node.name());
    if (known != entries_.end() && known->second.inventory_digest == digest)
      return absl::OkStatus();
  }
  RETURN_IF_ERROR(store_.PutNodes({node}));
  const absl::MutexLock lock(mutex_);
  Entry& entry = entries_[node.name()];
  entry.node.set_name(node.name());
  entry.inventory_digest = digest;
  entry.unsaved = true;
  Summarise(inventory, entry);
  return absl::OkStatus();
}

bool Registry::Detach(const std::string& node, const AgentLink& link) {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end() || entry->second.link.get() != &link) return false;
  entry->second.link = nullptr;
  entry->second.node.set_online(false);
  entry->second.unsaved = true;
  LOG(INFO) << node << " is offline";
  return true;
}

bool Registry::Hear(const std::string& node, const AgentLink& link) {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end() || entry->second.link.get() != &link) return false;
  entry->second.last_heard = clocks_.steady();
  *entry->second.node.mutable_last_seen_time() = ToTimestamp(clocks_.wall());
  return true;
}

absl::Status Registry::UpdateInventory(const std::string& node, const v1::Inventory& inventory) {
  std::optional<v1::Node> known = Find(node);
  if (!known) return NoSuchNode(node);
  *known->mutable_inventory() = inventory;
  return TakeInventory(*known);
}

absl::Status Registry::UpdateLabels(const std::string& node, const v1::Labels& labels) {
  RETURN_IF_ERROR(CheckLabels(labels.labels()));
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end()) return NoSuchNode(node);
  *entry->second.node.mutable_labels() = labels.labels();
  entry->second.unsaved = true;
  return absl::OkStatus();
}

void Registry::SetBusy(const std::string& node, const std::string& reason) {
  const absl::MutexLock lock(mutex_);
  if (const auto entry = entries_.find(node); entry != entries_.end())
    entry->second.node.set_busy(reason);
}

void Registry::SetHolds(const v1::StoredRollout& rollout) {
  const absl::MutexLock lock(mutex_);
  for (auto& [name, entry] : entries_) {
    if (entry.node.held_by() == rollout.id()) entry.node.clear_held_by();
  }
  for (const std::string& node : rollout.held_nodes()) {
    const auto entry = entries_.find(node);
    if (entry != entries_.end()) entry->second.node.set_held_by(rollout.id());
  }
}

void Registry::AddImported(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  entries_[node].node.set_name(node);
}

absl::Status Registry::Remove(const std::string& node, const Actor& actor) {
  const absl::MutexLock saving(saving_);
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end()) return NoSuchNode(node);
  if (entry->second.link != nullptr) {
    return absl::FailedPreconditionError(node + " is online; stop its agent first");
  }
  if (const int rollout = entry->second.node.held_by(); rollout != 0) {
    return absl::FailedPreconditionError(absl::StrCat("rollout ", rollout, " holds ", node));
  }
  RETURN_IF_ERROR(store_.RemoveNode(node, actor));
  entries_.erase(entry);
  return absl::OkStatus();
}

void Registry::Send(const std::string& node, v1::AttachResponse message) {
  std::shared_ptr<AgentLink> link;
  {
    const absl::MutexLock lock(mutex_);
    const auto entry = entries_.find(node);
    if (entry == entries_.end()) return;
    link = entry->second.link;
    if (link != nullptr && message.has_dismissal()) entry->second.node.set_left_cleanly(true);
  }
  if (link != nullptr) link->Send(std::move(message));
}

absl::Status Registry::Sweep() {
  const absl::MutexLock saving(saving_);
  std::vector<v1::Node> unsaved;
  {
    const absl::MutexLock lock(mutex_);
    const absl::Time now = clocks_.steady();
    for (auto& [name, entry] : entries_) {
      if (entry.link != nullptr) Watch(*entry.link, entry.last_heard, now);
      if (std::exchange(entry.unsaved, false)) unsaved.emplace_back(entry.node).clear_inventory();
    }
  }
  if (unsaved.empty()) return absl::OkStatus();
  absl::Status saved = store_.PutNodes(unsaved);
  const absl::MutexLock lock(mutex_);
  for (const v1::Node& node : unsaved) entries_.at(node.name()).unsaved |= !saved.ok();
  return saved;
}

void Registry::ForEach(absl::FunctionRef<void(const Member&)> use) const {
  const absl::MutexLock lock(mutex_);
  for (const auto& [name, entry] : entries_) use(entry);
}

std::vector<v1::Node> Registry::List() const {
  std::vector<v1::Node> nodes;
  ForEach([&](const Member& member) { nodes.push_back(member.node); });
  return nodes;
}

std::optional<v1::Node> Registry::Find(const std::string& node) const {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end()) return std::nullopt;
  return entry->second.node;
}

absl::StatusOr<std::vector<v1::Node>> Registry::Select(std::string_view selector,
                                                       const std::string& after,
                                                       size_t most) const {
  ASSIGN_OR_RETURN(const NodeSelector parsed, NodeSelector::Parse(selector));
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Node> nodes;
  const auto consider = [&](const v1::Node& node) {
    if (nodes.size() < most && node.name() > after && parsed.Matches(node)) nodes.push_back(node);
  };
  for (const std::string& name : parsed.whole_names()) {
    const auto entry = entries_.find(name);
    if (entry == entries_.end()) return NoSuchNode(name);
    if (parsed.OnlyWholeNames()) consider(entry->second.node);
  }
  if (parsed.OnlyWholeNames()) return nodes;
  for (auto entry = entries_.upper_bound(after); entry != entries_.end() && nodes.size() < most;
       ++entry) {
    consider(entry->second.node);
  }
  return nodes;
}

absl::Duration Registry::OfflineFor(const std::string& node) const {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end()) return absl::InfiniteDuration();
  return entry->second.link != nullptr ? absl::ZeroDuration()
                                       : clocks_.steady() - entry->second.last_heard;
}

}  // namespace gpugate
