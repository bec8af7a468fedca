#include "coordinator/http/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "common/base/environment.h"

namespace gpugate {
namespace {

struct Transfer {
  const HttpRequest& request;
  HttpResponse response;
};

size_t KeepBody(const char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& [request, response] = *static_cast<Transfer*>(context);
  if (!request.status_only) response.body.append(bytes, count);
  return count;
}

int AskIfCancelled(void* context, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                   curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  const HttpRequest& request = static_cast<Transfer*>(context)->request;
  return request.cancelled && request.cancelled() ? 1 : 0;
}

// The bundled libcurl's own default is a file on the machine that built it.
std::string SystemAuthorities() {
  if (std::string named = CurrentEnvironment()["SSL_CERT_FILE"]; !named.empty()) return named;
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return "/etc/ssl/certs/ca-certificates.crt";
}

}  // namespace

absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request) {
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const std::string& header : request.headers) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the header ", header.substr(0, header.find(':')), " has a line break in it"));
    }
    if (headers == nullptr || curl_slist_append(headers.get(), header.c_str()) == nullptr) {
      return absl::ResourceExhaustedError("out of memory");
    }
  }

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  CURLcode error = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (error == CURLE_OK) error = curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "gpugate");
  set(CURLOPT_HTTPHEADER, headers.get());
  if (request.method != "GET") {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.c_str());
  }
  const std::string ca_file = request.ca_file.empty() ? SystemAuthorities() : request.ca_file;
  set(CURLOPT_CAINFO, ca_file.c_str());
  set(CURLOPT_CAPATH, nullptr);
  if (!request.use_proxy) set(CURLOPT_PROXY, "");
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT_MS, absl::ToInt64Milliseconds(request.timeout));
  set(CURLOPT_NOSIGNAL, 1L);
  Transfer transfer = {.request = request};
  set(CURLOPT_WRITEFUNCTION, KeepBody);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_XFERINFOFUNCTION, AskIfCancelled);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  if (error == CURLE_OK) error = curl_easy_perform(curl.get());
  if (error == CURLE_SSL_CACERT_BADFILE) {
    return absl::FailedPreconditionError("no certificate authority can be read from " + ca_file);
  }
  if (error == CURLE_ABORTED_BY_CALLBACK) return absl::CancelledError("interrupted");

  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  // Many small servers end a body by dropping the connection, which TLS counts as an error.
  const bool answered = error == CURLE_OK || (request.status_only && status >= 200);
  if (!answered) return absl::UnavailableError(curl_easy_strerror(error));
  transfer.response.status = static_cast<int>(status);
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &seconds);
  transfer.response.retry_after = absl::Seconds(seconds);
  return std::move(transfer.response);
}

std::string UrlEscaped(std::string_view text) {
  if (text.empty()) return "";  // libcurl would take it for a C string.
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped == nullptr ? "" : escaped.get();
}

}  // namespace gpugate
