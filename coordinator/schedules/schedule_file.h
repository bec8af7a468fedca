#ifndef GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_FILE_H_
#define GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_FILE_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/schedule.pb.h"

namespace gpugate {

// docs/schedules.md has the format. Every error starts "FILE:LINE: ".
absl::StatusOr<std::vector<v1::Schedule>> LoadSchedules(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_FILE_H_
