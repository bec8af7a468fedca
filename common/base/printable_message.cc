#include "common/base/printable_message.h"

#include <vector>

#include "common/base/text.h"

namespace gpugate {

void MakePrintable(google::protobuf::Message& message) {
  using google::protobuf::FieldDescriptor;
  std::vector<google::protobuf::Message*> pending = {&message};
  while (!pending.empty()) {
    google::protobuf::Message* next = pending.back();
    pending.pop_back();
    const google::protobuf::Reflection& reflection = *next->GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(*next, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool is_text = field->type() == FieldDescriptor::TYPE_STRING;
      const bool is_message = field->type() == FieldDescriptor::TYPE_MESSAGE;
      if (!field->is_repeated()) {
        if (is_text)
          reflection.SetString(next, field, Printable(reflection.GetString(*next, field)));
        if (is_message) pending.push_back(reflection.MutableMessage(next, field));
        continue;
      }
      for (int i = 0; i < reflection.FieldSize(*next, field); ++i) {
        if (is_message) pending.push_back(reflection.MutableRepeatedMessage(next, field, i));
        if (!is_text) continue;
        reflection.SetRepeatedString(next, field, i,
                                     Printable(reflection.GetRepeatedString(*next, field, i)));
      }
    }
  }
}

}  // namespace gpugate
