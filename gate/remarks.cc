#include "gate/remarks.h"

namespace gpugate {

v1::Subject SubjectOf(const std::string& stack, const std::string& model, const Place& place) {
  v1::Subject subject;
  subject.set_stack(stack);
  subject.set_model(model);
  subject.set_node(place.node);
  subject.mutable_gpus()->Assign(place.gpus.begin(), place.gpus.end());
  return subject;
}

v1::Remark MakeRemark(std::string_view kind, v1::Subject subject, std::string_view benchmark,
                      std::string_view message) {
  v1::Remark remark;
  remark.set_kind(kind);
  *remark.mutable_subject() = std::move(subject);
  remark.set_benchmark(benchmark);
  remark.set_message(message);
  return remark;
}

}  // namespace gpugate
