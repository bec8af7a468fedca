#include "coordinator/rollouts/kubernetes/in_cluster_api.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/environment.h"
#include "common/base/files.h"
#include "coordinator/http/http_client.h"
#include "formats/reports/json.h"

namespace gpugate::kubernetes {
namespace {

absl::StatusCode CodeOfHttpStatus(int status) {
  if (status == 404) return absl::StatusCode::kNotFound;
  if (status == 409) return absl::StatusCode::kAborted;
  // 410 is a list whose next page has expired.
  if (status == 410 || status == 429 || status >= 500) return absl::StatusCode::kUnavailable;
  return absl::StatusCode::kFailedPrecondition;
}

// The request's `url` is only a path.
absl::StatusOr<Object> CallInCluster(const std::filesystem::path& service_account,
                                     HttpRequest request) {
  Environment environment = CurrentEnvironment();
  const std::string& host = environment["KUBERNETES_SERVICE_HOST"];
  const std::string& port = environment["KUBERNETES_SERVICE_PORT"];
  if (host.empty() || port.empty()) {
    return absl::FailedPreconditionError(
        "KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; this runs inside a pod");
  }
  const std::string address =
      absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
  ASSIGN_OR_RETURN(const std::string token, ReadFile(service_account / "token"));
  request.url.insert(0, "https://" + address);
  request.headers = {absl::StrCat("Authorization: Bearer ", absl::StripAsciiWhitespace(token)),
                     "Accept: application/json", "Content-Type: application/json"};
  // The token is for this server alone.
  request.ca_file = service_account / "ca.crt";
  request.use_proxy = false;

  const absl::StatusOr<HttpResponse> response = SendHttp(request);
  if (absl::IsFailedPrecondition(response.status())) {
    return absl::FailedPreconditionError(request.ca_file +
                                         " does not hold the cluster's certificate");
  }
  if (!response.ok()) {
    return absl::Status(
        response.status().code(),
        absl::StrCat("cannot reach Kubernetes at ", address, ": ", response.status().message()));
  }
  absl::StatusOr<Object> object = ParseObject(response->body);
  if (response->ok()) return object;
  return absl::Status(
      CodeOfHttpStatus(response->status),
      "Kubernetes answered: " + (object.ok() ? Text(*object, {"message"})
                                             : absl::StrCat("HTTP status ", response->status)));
}

class InCluster final : public Api {
 public:
  explicit InCluster(std::filesystem::path service_account)
      : service_account_(std::move(service_account)) {}

  absl::StatusOr<Objects> List(const Query& query) const override {
    if (query.names.empty()) return ListPages(query);
    Objects objects;
    for (const std::string& name : query.names) {
      absl::StatusOr<Object> object = GetInCluster(service_account_, PathOf(query.resource, name));
      if (absl::IsNotFound(object.status())) continue;
      ASSIGN_OR_RETURN(objects.emplace_back(), std::move(object));
    }
    return objects;
  }

 private:
  static std::string PathOf(const Resource& resource, const std::string& name) {
    return absl::StrCat(resource.path, "/", UrlEscaped(name));
  }

  absl::StatusOr<Objects> ListPages(const Query& query) const {
    Objects objects;
    std::string next;
    do {
      const absl::StatusOr<Object> page = GetInCluster(
          service_account_,
          absl::StrCat(query.resource.path, "?limit=500&labelSelector=", UrlEscaped(query.labels),
                       "&fieldSelector=", UrlEscaped(query.fields),
                       "&continue=", UrlEscaped(next)));
      if (absl::IsNotFound(page.status())) return Objects();
      RETURN_IF_ERROR(page.status());
      for (const Object& object : Items(*page, {"items"})) objects.push_back(object);
      next = Text(*page, {"metadata", "continue"});
    } while (!next.empty());
    return objects;
  }

  absl::Status Replace(const Resource& resource, const Objects& objects) const override {
    absl::Status conflict;
    for (const Object& object : objects) {
      absl::Status status =
          CallInCluster(service_account_, {.method = "PUT",
                                           .url = absl::StrCat(PathOf(resource, NameOf(object)),
                                                               "?fieldManager=", kFieldManager),
                                           .body = CompactJson(object)})
              .status();
      if (absl::IsAborted(status) || absl::IsNotFound(status)) {
        conflict = absl::AbortedError(status.message());
      } else if (!status.ok()) {
        return status;
      }
    }
    return conflict;
  }

  const std::filesystem::path service_account_;
};

}  // namespace

std::unique_ptr<Api> InClusterApi(std::filesystem::path service_account) {
  return std::make_unique<InCluster>(std::move(service_account));
}

absl::StatusOr<Object> GetInCluster(const std::filesystem::path& service_account,
                                    const std::string& path) {
  return CallInCluster(service_account, {.url = path});
}

}  // namespace gpugate::kubernetes
