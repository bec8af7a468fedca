#ifndef GPUGATE_GATE_REMARKS_H_
#define GPUGATE_GATE_REMARKS_H_

#include <string>
#include <string_view>
#include <utility>

#include "gate/side.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

using RemarkList = google::protobuf::RepeatedPtrField<v1::Remark>;

v1::Subject SubjectOf(const std::string& stack, const std::string& model, const Place& place);

v1::Remark MakeRemark(std::string_view kind, v1::Subject subject, std::string_view benchmark,
                      std::string_view message);

// One that is about the verdict as a whole.
inline v1::Remark MakeRemark(std::string_view kind, std::string_view message) {
  return MakeRemark(kind, {}, "", message);
}

// Moves the remarks for which `move`, which may edit them, is true.
void MoveIf(RemarkList& from, RemarkList& to, const auto& move) {
  RemarkList kept;
  for (v1::Remark& remark : from) *(move(remark) ? to : kept).Add() = std::move(remark);
  from = std::move(kept);
}

}  // namespace gpugate

#endif  // GPUGATE_GATE_REMARKS_H_
