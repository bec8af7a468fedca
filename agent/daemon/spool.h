#ifndef GPUGATE_AGENT_DAEMON_SPOOL_H_
#define GPUGATE_AGENT_DAEMON_SPOOL_H_

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// Trials that the coordinator has not yet acknowledged, one file each. Survives a crash of the
// agent. Not thread-safe.
class Spool {
 public:
  // A file that cannot be read is set aside, and the coordinator then asks for that trial again.
  static absl::StatusOr<Spool> Open(const std::filesystem::path& folder);

  // Returns once `report` is on disk. After an error it is still pending, but only in memory.
  absl::Status Add(const v1::TrialReport& report);

  // A trial that was rejected is set aside.
  void Remove(const v1::Receipt& receipt);

  bool empty() const { return entries_.empty(); }
  std::vector<v1::TrialReport> Pending() const;

 private:
  struct Entry {
    v1::TrialReport report;
    std::filesystem::path file;
  };
  using Key = std::pair<std::string, int>;  // The run's key and the trial's number.

  Spool() = default;

  std::filesystem::path folder_;
  std::map<Key, Entry> entries_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_SPOOL_H_
