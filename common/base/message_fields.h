#ifndef GPUGATE_COMMON_BASE_MESSAGE_FIELDS_H_
#define GPUGATE_COMMON_BASE_MESSAGE_FIELDS_H_

#include "absl/functional/function_ref.h"
#include "google/protobuf/message.h"
#include "google/protobuf/util/field_mask_util.h"

namespace gpugate {

// For a message with fields that are too large to copy only to clear them.
inline void CopyFieldsExcept(
    absl::FunctionRef<bool(const google::protobuf::FieldDescriptor&)> is_left_out,
    const google::protobuf::Message& message, google::protobuf::Message& copy) {
  const google::protobuf::Descriptor& descriptor = *message.GetDescriptor();
  google::protobuf::FieldMask mask;
  for (int i = 0; i < descriptor.field_count(); ++i) {
    if (!is_left_out(*descriptor.field(i))) mask.add_paths(descriptor.field(i)->name());
  }
  google::protobuf::util::FieldMaskUtil::MergeMessageTo(message, mask, {}, &copy);
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_MESSAGE_FIELDS_H_
