#include "cli/report/json.h"

#include "absl/log/check.h"
#include "google/protobuf/json/json.h"

namespace gpugate {

std::string Json(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &json, options));
  return json;
}

}  // namespace gpugate
