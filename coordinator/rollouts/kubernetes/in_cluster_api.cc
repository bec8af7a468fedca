#include "coordinator/rollouts/kubernetes/in_cluster_api.h"

#include <curl/curl.h>

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/environment.h"
#include "common/base/files.h"

namespace gpugate::kubernetes {
namespace {

size_t AppendToBody(const char* bytes, size_t /*one*/, size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, count);
  return count;
}

}  // namespace

absl::StatusOr<Object> GetInCluster(const std::filesystem::path& service_account,
                                    const std::string& path) {
  Environment environment = CurrentEnvironment();
  const std::string& host = environment["KUBERNETES_SERVICE_HOST"];
  const std::string& port = environment["KUBERNETES_SERVICE_PORT"];
  if (host.empty() || port.empty()) {
    return absl::FailedPreconditionError(
        "KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; this runs inside a pod");
  }
  const std::string address =
      absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
  ASSIGN_OR_RETURN(std::string token, ReadFile(service_account / "token"));
  absl::StripAsciiWhitespace(&token);
  const std::string ca_file = service_account / "ca.crt";

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  CURLcode error = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (error == CURLE_OK) error = curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, absl::StrCat("https://", address, path).c_str());
  set(CURLOPT_USERAGENT, "gpugate");
  set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  // The token is for this server alone. By default libcurl checks the certificate and the host's
  // name, and follows no redirect; but it also trusts the system's authorities and obeys
  // $https_proxy.
  set(CURLOPT_CAINFO, ca_file.c_str());
  set(CURLOPT_CAPATH, nullptr);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT, 20L);
  set(CURLOPT_NOSIGNAL, 1L);
  std::string body;
  set(CURLOPT_WRITEFUNCTION, AppendToBody);
  set(CURLOPT_WRITEDATA, &body);
  if (error == CURLE_OK) error = curl_easy_perform(curl.get());
  if (error == CURLE_SSL_CACERT_BADFILE) {
    return absl::FailedPreconditionError(ca_file + " does not hold the cluster's certificate");
  }
  if (error != CURLE_OK) {
    return absl::UnavailableError(
        absl::StrCat("cannot reach Kubernetes at ", address, ": ", curl_easy_strerror(error)));
  }

  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  absl::StatusOr<Object> object = ParseObject(body);
  if (status == 200) return object;
  return absl::FailedPreconditionError(
      "Kubernetes answered: " +
      (object.ok() ? Text(*object, {"message"}) : absl::StrCat("HTTP status ", status)));
}

}  // namespace gpugate::kubernetes
