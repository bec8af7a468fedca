#ifndef GPUGATE_COMMON_BASE_TIMESTAMPS_H_
#define GPUGATE_COMMON_BASE_TIMESTAMPS_H_

#include "absl/time/time.h"
#include "google/protobuf/timestamp.pb.h"

namespace gpugate {

// In whole seconds, which is all that anybody reads.
inline google::protobuf::Timestamp ToTimestamp(absl::Time time) {
  google::protobuf::Timestamp timestamp;
  timestamp.set_seconds(absl::ToUnixSeconds(time));
  return timestamp;
}

inline absl::Time FromTimestamp(const google::protobuf::Timestamp& timestamp) {
  return absl::FromUnixSeconds(timestamp.seconds());
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_TIMESTAMPS_H_
