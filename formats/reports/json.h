#ifndef GPUGATE_FORMATS_REPORTS_JSON_H_
#define GPUGATE_FORMATS_REPORTS_JSON_H_

#include <string>

#include "google/protobuf/message.h"

namespace gpugate {

// Protobuf's JSON mapping, with the fields named as in the .proto files and defaults spelt out.
std::string Json(const google::protobuf::Message& message);

// The same on one line, without the defaults.
std::string CompactJson(const google::protobuf::Message& message);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_JSON_H_
