// Kubernetes objects, kept as the JSON that they came as so that no field is lost on the way back.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_OBJECTS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_OBJECTS_H_

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/struct.pb.h"

namespace gpugate::kubernetes {

using Object = google::protobuf::Value;
using Objects = std::vector<Object>;
using Path = std::initializer_list<std::string_view>;
using Labels = std::map<std::string, std::string>;

absl::StatusOr<Object> ParseObject(std::string_view json);

// What is absent reads as empty, as it does in Kubernetes.
const Object& Field(const Object& object, Path path);
const std::string& Text(const Object& object, Path path);
const google::protobuf::RepeatedPtrField<Object>& Items(const Object& object, Path path);
Labels TextMap(const Object& object, Path path);

// The objects of a list.
Objects ObjectsIn(const Object& list);

// Creates what is absent.
Object& MutableField(Object& object, Path path);
void EraseField(Object& object, Path parent, std::string_view name);

inline const std::string& NameOf(const Object& object) {
  return Text(object, {"metadata", "name"});
}
inline Labels LabelsOf(const Object& object) { return TextMap(object, {"metadata", "labels"}); }

// Such as "the pod ml/train-0 has GPUs". Empty if none has.
std::string DescribeGpuUse(const Objects& pods);

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_OBJECTS_H_
