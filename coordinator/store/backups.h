#ifndef GPUGATE_COORDINATOR_STORE_BACKUPS_H_
#define GPUGATE_COORDINATOR_STORE_BACKUPS_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/base/unique_fd.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Copies of the database that callers are fetching. They have no names on disk, so none outlives
// the coordinator. Thread-safe.
class Backups {
 public:
  Backups(Store& store, const std::filesystem::path& folder);

  absl::StatusOr<v1::BackupResponse> Read(const v1::BackupRequest& request, const Actor& actor);

 private:
  absl::Status MakeCopy(const Actor& actor) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  const std::filesystem::path scratch_;
  absl::Mutex mutex_;
  int latest_ ABSL_GUARDED_BY(mutex_);
  std::map<int, UniqueFd> copies_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_BACKUPS_H_
