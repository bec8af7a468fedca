#include "coordinator/rollouts/kubernetes/kubectl.h"

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/child_process.h"
#include "common/base/files.h"
#include "coordinator/http/http_client.h"
#include "formats/reports/json.h"
#include "re2/re2.h"

namespace gpugate::kubernetes {
namespace {

// One call may replace thousands of nodes.
constexpr absl::Duration kTimeout = absl::Minutes(20);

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

absl::StatusOr<std::unique_ptr<Api>> Kubectl::Find(const std::string& kubeconfig,
                                                   const std::string& context) {
  ASSIGN_OR_RETURN(const std::string program, FindProgram("kubectl"),
                   _ << "install it for the GPU Operator, or pass --commands FILE");
  std::vector<std::string> command = {program};
  if (!kubeconfig.empty()) command.push_back("--kubeconfig=" + kubeconfig);
  if (!context.empty()) command.push_back("--context=" + context);
  return absl::WrapUnique<Api>(new Kubectl(std::move(command)));
}

absl::StatusOr<std::string> Kubectl::Run(const std::vector<std::string>& arguments) const {
  Invocation invocation = {.arguments = command_, .timeout = kTimeout};
  invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
  ASSIGN_OR_RETURN(Exit exit, RunToEnd(invocation));
  if (exit.status == 0) return std::move(exit.output);
  return absl::Status(Classify(exit.errors),
                      absl::StrCat("kubectl ", arguments.front(), ": ", LastLine(exit.errors)));
}

absl::StatusOr<Objects> Kubectl::List(const Query& query) const {
  std::vector<std::string> words = {"get", "--output=json", "--ignore-not-found",
                                    "--show-managed-fields"};
  for (const std::string& name : query.names)
    words.push_back(absl::StrCat(query.resource.name, "/", name));
  if (query.names.empty()) {
    words.insert(words.end(), {std::string(query.resource.name), "--all-namespaces",
                               "--selector=" + query.labels, "--field-selector=" + query.fields});
  }
  const absl::StatusOr<std::string> json = Run(words);
  if (absl::IsNotFound(json.status())) return Objects();
  RETURN_IF_ERROR(json.status());
  if (json->empty()) return Objects();
  ASSIGN_OR_RETURN(const Object answer, ParseObject(*json));
  if (!Field(answer, {"items"}).has_list_value()) return Objects{answer};
  return ObjectsIn(answer);
}

absl::Status Kubectl::Replace(const Resource& resource, const Objects& objects) const {
  ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string file = folder.path() / "objects.json";
  std::string lines;
  for (const Object& object : objects) absl::StrAppend(&lines, CompactJson(object), "\n");
  RETURN_IF_ERROR(WriteFileDurably(file, lines));
  // Without --raw, kubectl also rewrites the annotation of an earlier `kubectl apply`.
  if (objects.size() == 1) {
    return Run({"replace", "--filename=" + file,
                absl::StrCat("--raw=", resource.path, "/", UrlEscaped(NameOf(objects.front())),
                             "?fieldManager=", kFieldManager)})
        .status();
  }
  // The server validates them.
  return Run({"replace", "--filename=" + file, "--validate=false",
              absl::StrCat("--field-manager=", kFieldManager)})
      .status();
}

}  // namespace gpugate::kubernetes
