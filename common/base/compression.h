#ifndef GPUGATE_COMMON_BASE_COMPRESSION_H_
#define GPUGATE_COMMON_BASE_COMPRESSION_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"

namespace gpugate {

// With Zstandard, and a checksum.
std::string Compress(std::string_view plain);
inline std::string Compress(const google::protobuf::MessageLite& message) {
  return Compress(message.SerializeAsString());
}

// DataLoss if the bytes are damaged, or hold more than 64 MiB.
absl::Status Decompress(std::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_COMPRESSION_H_
