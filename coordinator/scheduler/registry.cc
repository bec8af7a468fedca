#include "coordinator/scheduler/registry.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/liveness.h"
#include "common/names.h"
#include "common/timestamps.h"
#include "coordinator/selectors.h"

namespace gpugate {

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(Store& store, absl::Clock& clock) {
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, store.ListNodes());
  auto registry = absl::WrapUnique(new Registry(store, clock));
  const absl::MutexLock lock(registry->mutex_);
  for (v1::Node& node : nodes) {
    node.set_online(false);
    registry->entries_[node.name()] = {.node = node, .last_heard = clock.TimeNow()};
  }
  return registry;
}

absl::Status Registry::Attach(const v1::Hello& hello, std::shared_ptr<AgentLink> link) {
  RETURN_IF_ERROR(CheckName("node", hello.node()));
  const absl::MutexLock lock(mutex_);
  const auto old = entries_.find(hello.node());
  if (old != entries_.end() && old->second.link != nullptr) {
    if (old->second.agent_id != hello.agent_id()) {
      return absl::AlreadyExistsError(absl::StrCat("another agent is live as ", hello.node(),
                                                   "; give this one its own --node"));
    }
    old->second.link->Close(absl::AbortedError("the same agent has connected again"));
  }
  v1::Node node;
  node.set_name(hello.node());
  node.set_agent_version(hello.agent_version());
  node.set_online(true);
  *node.mutable_labels() = hello.labels();
  *node.mutable_inventory() = hello.inventory();
  *node.mutable_last_seen_time() = ToTimestamp(clock_.TimeNow());
  RETURN_IF_ERROR(store_.PutNodes({node}));
  entries_[hello.node()] = {.node = std::move(node),
                            .agent_id = hello.agent_id(),
                            .link = std::move(link),
                            .last_heard = clock_.TimeNow()};
  LOG(INFO) << hello.node() << " is online";
  return absl::OkStatus();
}

void Registry::Detach(const std::string& node, const AgentLink& link) {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end() || entry->second.link.get() != &link) return;
  entry->second.link = nullptr;
  entry->second.node.set_online(false);
  entry->second.unsaved = true;
  LOG(INFO) << node << " is offline";
}

bool Registry::Hear(const std::string& node, const AgentLink& link) {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end() || entry->second.link.get() != &link) return false;
  entry->second.last_heard = clock_.TimeNow();
  *entry->second.node.mutable_last_seen_time() = ToTimestamp(entry->second.last_heard);
  return true;
}

absl::Status Registry::UpdateInventory(const std::string& node, const v1::Inventory& inventory) {
  const absl::MutexLock lock(mutex_);
  v1::Node& stored = entries_.at(node).node;
  *stored.mutable_inventory() = inventory;
  return store_.PutNodes({stored});
}

void Registry::AddImported(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  entries_[node].node.set_name(node);
}

void Registry::Send(const std::string& node, v1::AttachResponse message) {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry != entries_.end() && entry->second.link != nullptr) {
    entry->second.link->Send(std::move(message));
  }
}

absl::Status Registry::Sweep() {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Node> unsaved;
  for (auto& [name, entry] : entries_) {
    if (entry.link != nullptr && clock_.TimeNow() - entry.last_heard > kLongestSilence) {
      entry.link->Close(absl::DeadlineExceededError("the agent went silent"));
    }
    if (std::exchange(entry.unsaved, false)) unsaved.push_back(entry.node);
  }
  return unsaved.empty() ? absl::OkStatus() : store_.PutNodes(unsaved);
}

std::vector<v1::Node> Registry::List() const {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Node> nodes;
  nodes.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) nodes.push_back(entry.node);
  return nodes;
}

absl::StatusOr<std::vector<v1::Node>> Registry::Select(std::string_view selector) const {
  ASSIGN_OR_RETURN(const NodeSelector parsed, NodeSelector::Parse(selector));
  std::vector<v1::Node> nodes = List();
  if (const std::optional<std::string> name = parsed.UnknownName(nodes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no node \"", *name, "\"; gpugate nodes lists them"));
  }
  std::erase_if(nodes, [&](const v1::Node& node) { return !parsed.Matches(node); });
  return nodes;
}

absl::Duration Registry::OfflineFor(const std::string& node) const {
  const absl::MutexLock lock(mutex_);
  const auto entry = entries_.find(node);
  if (entry == entries_.end()) return absl::InfiniteDuration();
  return entry->second.link != nullptr ? absl::ZeroDuration()
                                       : clock_.TimeNow() - entry->second.last_heard;
}

}  // namespace gpugate
