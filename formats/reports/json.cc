#include "formats/reports/json.h"

#include "absl/log/check.h"
#include "google/protobuf/json/json.h"

namespace gpugate {
namespace {

std::string Print(const google::protobuf::Message& message, bool in_full) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = in_full;
  options.always_print_fields_with_no_presence = in_full;
  options.preserve_proto_field_names = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &json, options));
  return json;
}

}  // namespace

std::string Json(const google::protobuf::Message& message) { return Print(message, true); }

std::string CompactJson(const google::protobuf::Message& message) { return Print(message, false); }

}  // namespace gpugate
