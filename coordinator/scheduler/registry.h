#ifndef GPUGATE_COORDINATOR_SCHEDULER_REGISTRY_H_
#define GPUGATE_COORDINATOR_SCHEDULER_REGISTRY_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "coordinator/store/store.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// The way to one connected agent. Neither method blocks. Thread-safe.
class AgentLink {
 public:
  virtual ~AgentLink() = default;
  virtual void Send(v1::AttachResponse message) = 0;
  virtual void Close(const absl::Status& reason) = 0;
};

// The nodes, and which of them are alive. Thread-safe.
class Registry {
 public:
  // Every stored node starts offline. `store` and `clock` must outlive the registry.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(Store& store, absl::Clock& clock);

  // An agent that is back replaces its old link. AlreadyExists if another agent is live under the
  // same name.
  absl::Status Attach(const v1::Hello& hello, std::shared_ptr<AgentLink> link);

  // Does nothing if `link` has been replaced.
  void Detach(const std::string& node, const AgentLink& link);

  // Notes a sign of life. False if `link` is no longer the node's.
  bool Hear(const std::string& node, const AgentLink& link);

  absl::Status UpdateInventory(const std::string& node, const v1::Inventory& inventory);

  // Takes note of a node that the store has learnt of from an import.
  void AddImported(const std::string& node);

  // Dropped if the node is offline.
  void Send(const std::string& node, v1::AttachResponse message);

  // Closes the links of agents that have gone quiet, and stores when offline nodes were last seen.
  absl::Status Sweep();

  // By name.
  std::vector<v1::Node> List() const;

  // InvalidArgument if the selector is malformed, or spells out a name that no node has.
  absl::StatusOr<std::vector<v1::Node>> Select(std::string_view selector) const;

  // Zero for a node that is online. Time when the coordinator was down does not count.
  absl::Duration OfflineFor(const std::string& node) const;

 private:
  struct Entry {
    v1::Node node;
    std::string agent_id;
    std::shared_ptr<AgentLink> link;
    absl::Time last_heard;
    bool unsaved = false;
  };

  Registry(Store& store, absl::Clock& clock) : store_(store), clock_(clock) {}

  Store& store_;
  absl::Clock& clock_;
  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULER_REGISTRY_H_
