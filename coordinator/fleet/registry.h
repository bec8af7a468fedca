#ifndef GPUGATE_COORDINATOR_FLEET_REGISTRY_H_
#define GPUGATE_COORDINATOR_FLEET_REGISTRY_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/base/clocks.h"
#include "coordinator/store/store.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// The connection to one agent. No method blocks. Thread-safe.
class AgentLink {
 public:
  virtual ~AgentLink() = default;
  virtual void Send(v1::AttachResponse message) = 0;
  virtual void Close(const absl::Status& reason) = 0;
  // Whether the agent's last message is still waiting to be handled. No other is read meanwhile.
  virtual bool IsKeptWaiting() const = 0;
};

// The nodes, and which of them are alive. Of an inventory it keeps only the GPUs, the default
// stack, the CUDA error, the driver, and each stack's name and findings; the store has the rest.
// Thread-safe.
class Registry {
 public:
  // A node, with what only the coordinator needs to know of it.
  struct Member {
    v1::Node node;
    std::string stack_digest;  // Changes with its stack history.
    int connections = 0;       // Since the coordinator started.
    bool once = false;         // Its agent wants to be dismissed.
  };

  // Every stored node starts offline. `store` must outlive the registry.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(Store& store, Clocks clocks);

  // An agent that is back replaces its old link. AlreadyExists if another agent is live under the
  // same name.
  absl::Status Attach(const v1::Hello& hello, std::shared_ptr<AgentLink> link);

  // False if `link` has been replaced, and then does nothing.
  bool Detach(const std::string& node, const AgentLink& link);

  // Notes a sign of life. False if `link` is no longer the node's.
  bool Hear(const std::string& node, const AgentLink& link);

  absl::Status UpdateInventory(const std::string& node, const v1::Inventory& inventory);
  absl::Status UpdateLabels(const std::string& node, const v1::Labels& labels);
  void SetBusy(const std::string& node, const std::string& reason);
  void SetHolds(const v1::StoredRollout& rollout);

  // Takes note of a node that the store has learnt of from an import.
  void AddImported(const std::string& node);

  // Only a node that is offline.
  absl::Status Remove(const std::string& node, const Actor& actor);

  // Dropped if the node is offline.
  void Send(const std::string& node, v1::AttachResponse message);

  // Closes the links of agents that have gone quiet, and stores when nodes came and went.
  absl::Status Sweep();

  // By name. `use` runs under the registry's lock, and must be quick.
  void ForEach(absl::FunctionRef<void(const Member&)> use) const;
  std::vector<v1::Node> List() const;
  std::optional<v1::Node> Find(const std::string& node) const;

  // The first `most` whose names come after `after`. InvalidArgument if the selector is malformed,
  // or spells out a name that no node has.
  absl::StatusOr<std::vector<v1::Node>> Select(std::string_view selector,
                                               const std::string& after = "",
                                               size_t most = SIZE_MAX) const;

  // Zero for a node that is online. Time when the coordinator was down does not count.
  absl::Duration OfflineFor(const std::string& node) const;

 private:
  struct Entry : Member {
    std::string inventory_digest;  // Of the one that is stored.
    std::string agent_id;
    std::shared_ptr<AgentLink> link;
    absl::Time last_heard;  // By the steady clock.
    bool unsaved = false;
  };

  Registry(Store& store, Clocks clocks) : store_(store), clocks_(std::move(clocks)) {}

  absl::Status CheckAdmissible(const v1::Hello& hello) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Stores `node` if its inventory is new, and then keeps the summary.
  absl::Status TakeInventory(const v1::Node& node) ABSL_LOCKS_EXCLUDED(mutex_);

  Store& store_;
  const Clocks clocks_;
  // Keeps a sweep from storing a node that was just removed.
  absl::Mutex saving_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_FLEET_REGISTRY_H_
