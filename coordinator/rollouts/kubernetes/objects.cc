#include "coordinator/rollouts/kubernetes/objects.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "formats/reports/values.h"
#include "google/protobuf/json/json.h"

namespace gpugate::kubernetes {
namespace {

// An extended resource's request always equals its limit.
bool HasGpuLimit(const Object& container) {
  return std::ranges::any_of(TextMap(container, {"resources", "limits"}), [](const auto& limit) {
    const auto& [name, quantity] = limit;
    return (name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-")) &&
           quantity != "0";
  });
}

bool HasGpus(const Object& pod) {
  const std::string& phase = Text(pod, {"status", "phase"});
  if (phase == "Succeeded" || phase == "Failed") return false;
  // Any claim may be for a GPU, and reading it would take more rights. A daemon's is for
  // monitoring, and never ends.
  const bool daemon =
      std::ranges::any_of(Items(pod, {"metadata", "ownerReferences"}),
                          [](const Object& owner) { return Text(owner, {"kind"}) == "DaemonSet"; });
  return (!daemon && !Items(pod, {"spec", "resourceClaims"}).empty()) ||
         std::ranges::any_of(Items(pod, {"spec", "containers"}), HasGpuLimit) ||
         std::ranges::any_of(Items(pod, {"spec", "initContainers"}), HasGpuLimit);
}

}  // namespace

absl::StatusOr<Object> ParseObject(std::string_view json) {
  Object object;
  if (google::protobuf::json::JsonStringToMessage(json, &object).ok() &&
      object.has_struct_value()) {
    return object;
  }
  return absl::UnavailableError("the answer from Kubernetes is not a JSON object");
}

const Object& Field(const Object& object, Path path) {
  const Object* here = &object;
  for (const std::string_view name : path) {
    const auto& fields = here->struct_value().fields();
    const auto found = fields.find(name);
    if (found == fields.end()) return Object::default_instance();
    here = &found->second;
  }
  return *here;
}

const std::string& Text(const Object& object, Path path) {
  return Field(object, path).string_value();
}

const google::protobuf::RepeatedPtrField<Object>& Items(const Object& object, Path path) {
  return Field(object, path).list_value().values();
}

Labels TextMap(const Object& object, Path path) {
  Labels texts;
  for (const auto& [name, value] : Field(object, path).struct_value().fields()) {
    texts[name] = value.string_value();
  }
  return texts;
}

Objects ObjectsIn(const Object& list) {
  return {Items(list, {"items"}).begin(), Items(list, {"items"}).end()};
}

Object& MutableField(Object& object, Path path) {
  Object* here = &object;
  for (const std::string_view name : path) {
    here = &(*here->mutable_struct_value()->mutable_fields())[name];
  }
  return *here;
}

void EraseField(Object& object, Path parent, std::string_view name) {
  if (!Field(object, parent).has_struct_value()) return;
  MutableField(object, parent).mutable_struct_value()->mutable_fields()->erase(name);
}

std::string DescribeGpuUse(const Objects& pods) {
  std::vector<std::string> names;
  for (const Object& pod : pods) {
    if (HasGpus(pod)) names.push_back(Text(pod, {"metadata", "namespace"}) + "/" + NameOf(pod));
  }
  if (names.empty()) return "";
  return names.size() == 1 ? absl::StrCat("the pod ", names.front(), " has GPUs")
                           : absl::StrCat("the pods ", FormatFirst(names), " have GPUs");
}

}  // namespace gpugate::kubernetes
