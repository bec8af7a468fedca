#ifndef GPUGATE_COORDINATOR_HTTP_HTTP_CLIENT_H_
#define GPUGATE_COORDINATOR_HTTP_HTTP_CLIENT_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gpugate {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  // Such as "Content-Type: application/json".
  std::string body;
  std::string ca_file;    // The only authorities to trust. Empty means the system's.
  bool use_proxy = true;  // As $https_proxy and its kin say.
  absl::Duration timeout = absl::Seconds(20);
  bool status_only = false;         // The answer's body is dropped, and need not arrive whole.
  std::function<bool()> cancelled;  // May be null. It is asked about once a second.
};

struct HttpResponse {
  bool ok() const { return status >= 200 && status < 300; }

  int status = 0;
  std::string body;
  absl::Duration retry_after;  // Zero if the server did not say.
};

// One exchange, with no redirect followed. Unavailable if there was no answer, and
// FailedPrecondition if the authorities cannot be read. An error never holds the URL or a header.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request);

// `text` as one part of a URL's path or query.
std::string UrlEscaped(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_HTTP_HTTP_CLIENT_H_
