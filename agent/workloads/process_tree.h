#ifndef GPUGATE_AGENT_WORKLOADS_PROCESS_TREE_H_
#define GPUGATE_AGENT_WORKLOADS_PROCESS_TREE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace gpugate {

// The descendants of this process. It adopts their orphans, so none can slip away.
class ProcessTree {
 public:
  ProcessTree();

  // Notes their memory, and the libraries that they have loaded.
  void Look();

  // Reaps those that have ended. Returns whether `leader` was one, and then sets its `status`.
  bool Reap(pid_t leader, int& status);

  // Returns once none is left, or those that are left are stuck in a driver.
  void KillAll();

  // The most resident memory that they have had together. What they share counts for each.
  uint64_t peak_bytes() const { return peak_bytes_; }
  const std::set<pid_t>& ever_seen() const { return ever_seen_; }
  const std::set<std::string>& mapped_files() const { return mapped_files_; }

 private:
  std::set<pid_t> List();

  std::map<pid_t, bool> is_descendant_;      // Of every process of the machine.
  std::map<pid_t, uint64_t> library_bytes_;  // When its maps were last read.
  std::set<pid_t> ever_seen_;
  std::set<std::string> mapped_files_;
  uint64_t peak_bytes_ = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_PROCESS_TREE_H_
