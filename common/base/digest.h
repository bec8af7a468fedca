#ifndef GPUGATE_COMMON_BASE_DIGEST_H_
#define GPUGATE_COMMON_BASE_DIGEST_H_

#include <string>
#include <string_view>

#include "google/protobuf/message_lite.h"

namespace gpugate {

// SHA-256, in lower-case hexadecimal.
std::string Digest(std::string_view bytes);

// The same for equal messages, whatever the order of their maps.
std::string Digest(const google::protobuf::MessageLite& message);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_DIGEST_H_
