#ifndef GPUGATE_COORDINATOR_STORE_RESTORE_H_
#define GPUGATE_COORDINATOR_STORE_RESTORE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// Makes a copy of `backup` the database of a state folder that no coordinator is using. Nothing is
// changed unless the copy opens. Returns where the folder's old database went, if it had one.
absl::StatusOr<std::string> RestoreDatabase(const std::filesystem::path& backup,
                                            const std::filesystem::path& state_dir);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_RESTORE_H_
