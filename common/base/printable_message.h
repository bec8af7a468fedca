#ifndef GPUGATE_COMMON_BASE_PRINTABLE_MESSAGE_H_
#define GPUGATE_COMMON_BASE_PRINTABLE_MESSAGE_H_

#include "google/protobuf/message.h"

namespace gpugate {

// Passes every string in `message` through Printable.
void MakePrintable(google::protobuf::Message& message);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_PRINTABLE_MESSAGE_H_
