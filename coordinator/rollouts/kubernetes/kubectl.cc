#include "coordinator/rollouts/kubernetes/kubectl.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/child_process.h"
#include "common/base/files.h"
#include "formats/reports/json.h"
#include "google/protobuf/util/message_differencer.h"
#include "re2/re2.h"

namespace gpugate::kubernetes {
namespace {

// One call may replace thousands of nodes.
constexpr absl::Duration kTimeout = absl::Minutes(20);
constexpr int kMostConflicts = 10;

// kubectl exits with 1 whatever went wrong.
absl::StatusCode Classify(std::string_view errors) {
  static constexpr LazyRE2 kTransient = {
      R"((?i)\b(unable to connect|refused|connection reset|time(d )?out|deadline exceeded|EOF|)"
      R"(ServiceUnavailable|TooManyRequests|InternalError)\b)"};
  if (absl::StrContains(errors, "(Conflict)")) return absl::StatusCode::kAborted;
  if (RE2::PartialMatch(errors, *kTransient)) return absl::StatusCode::kUnavailable;
  return absl::StrContains(errors, "doesn't have a resource type")
             ? absl::StatusCode::kNotFound
             : absl::StatusCode::kFailedPrecondition;
}

}  // namespace

absl::StatusOr<Kubectl> Kubectl::Find(const std::string& kubeconfig, const std::string& context) {
  ASSIGN_OR_RETURN(const std::string program, FindProgram("kubectl"),
                   _ << "install it for the GPU Operator, or pass --commands FILE");
  std::vector<std::string> command = {program};
  if (!kubeconfig.empty()) command.push_back("--kubeconfig=" + kubeconfig);
  if (!context.empty()) command.push_back("--context=" + context);
  return Kubectl(std::move(command));
}

absl::StatusOr<std::string> Kubectl::Run(const std::vector<std::string>& arguments) const {
  Invocation invocation = {.arguments = command_, .timeout = kTimeout};
  invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
  ASSIGN_OR_RETURN(Exit exit, RunToEnd(invocation));
  if (exit.status == 0) return std::move(exit.output);
  return absl::Status(Classify(exit.errors),
                      absl::StrCat("kubectl ", arguments.front(), ": ", LastLine(exit.errors)));
}

absl::StatusOr<Object> Kubectl::Get(const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = {"get", "--output=json", "--ignore-not-found"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  ASSIGN_OR_RETURN(const std::string json, Run(words));
  Object list;
  if (json.empty()) return list;
  ASSIGN_OR_RETURN(Object answer, ParseObject(json));
  if (Field(answer, {"items"}).has_list_value()) return answer;
  *MutableField(list, {"items"}).mutable_list_value()->add_values() = std::move(answer);
  return list;
}

absl::Status Kubectl::Edit(const std::vector<std::string>& arguments,
                           const std::function<void(Object&)>& edit) const {
  ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string file = folder.path() / "objects.json";
  absl::Status status;
  for (int attempt = 0; attempt < kMostConflicts; ++attempt) {
    ASSIGN_OR_RETURN(const Object list, Get(arguments));
    std::string changed;
    for (const Object& before : Items(list, {"items"})) {
      Object after = before;
      edit(after);
      if (!google::protobuf::util::MessageDifferencer::Equals(before, after)) {
        absl::StrAppend(&changed, CompactJson(after), "\n");
      }
    }
    if (changed.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(WriteFileDurably(file, changed));
    // Each object carries the resourceVersion that it was read at. The server validates them.
    status = Run({"replace", "--validate=false", "--filename=" + file}).status();
    if (!absl::IsAborted(status)) return status;
  }
  return absl::UnavailableError(status.message());
}

}  // namespace gpugate::kubernetes
