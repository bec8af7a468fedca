#include "coordinator/rollouts/kubernetes/in_cluster_api.h"

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cstring>
#include <ctime>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/environment.h"
#include "common/base/files.h"

namespace gpugate::kubernetes {
namespace {

constexpr int kTimeoutSeconds = 10;
constexpr int kNapMilliseconds = 20;

absl::Status Unreachable(const std::string& address) {
  const auto error = ERR_get_error();
  const char* reason = ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error))
                                               : ERR_reason_error_string(error);
  return absl::UnavailableError(absl::StrCat("cannot reach Kubernetes at ", address, ": ",
                                             reason == nullptr ? "no answer" : reason));
}

// Sends `request`, and returns all that comes back before the server closes the connection.
absl::StatusOr<std::string> Exchange(const std::string& host, const std::string& address,
                                     const std::string& ca_file, std::string_view request) {
  ERR_clear_error();
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  if (context == nullptr || SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    return absl::FailedPreconditionError(ca_file + " does not hold the cluster's certificate");
  }
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const std::unique_ptr<BIO, decltype(&BIO_free_all)> bio(BIO_new_ssl_connect(context.get()),
                                                          BIO_free_all);
  SSL* ssl = nullptr;
  if (bio == nullptr || BIO_get_ssl(bio.get(), &ssl) != 1 ||
      SSL_set1_host(ssl, host.c_str()) != 1 ||
      BIO_set_conn_hostname(bio.get(), address.c_str()) != 1 ||
      BIO_do_connect_retry(bio.get(), kTimeoutSeconds, kNapMilliseconds) != 1) {
    return Unreachable(address);
  }

  const std::time_t deadline = std::time(nullptr) + kTimeoutSeconds;
  const auto ready_again = [&] {
    return BIO_should_retry(bio.get()) != 0 && BIO_wait(bio.get(), deadline, kNapMilliseconds) == 1;
  };
  size_t count = 0;
  while (!request.empty()) {
    if (BIO_write_ex(bio.get(), request.data(), request.size(), &count) == 1) {
      request.remove_prefix(count);
    } else if (!ready_again()) {
      return Unreachable(address);
    }
  }
  // An answer that is cut short is not JSON, so it needs no check of its own.
  std::string response;
  std::array<char, 16384> buffer = {};
  while (true) {
    if (BIO_read_ex(bio.get(), buffer.data(), buffer.size(), &count) == 1) {
      response.append(buffer.data(), count);
    } else if (!ready_again()) {
      break;
    }
  }
  if (response.empty()) return Unreachable(address);
  return response;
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
  ASSIGN_OR_RETURN(const std::string token, ReadFile(service_account / "token"));
  // HTTP/1.0 has no chunks, and closes the connection after one answer.
  const std::string request =
      absl::StrCat("GET ", path, " HTTP/1.0\r\nHost: ", address,
                   "\r\nUser-Agent: gpugate\r\nAccept: application/json\r\nAuthorization: Bearer ",
                   absl::StripAsciiWhitespace(token), "\r\n\r\n");
  ASSIGN_OR_RETURN(const std::string response,
                   Exchange(host, address, service_account / "ca.crt", request));

  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(response, absl::MaxSplits("\r\n\r\n", 1));
  const std::string_view status_line = parts.first.substr(0, parts.first.find('\r'));
  absl::StatusOr<Object> body = ParseObject(parts.second);
  if (absl::StrContains(status_line, " 200 ")) return body;
  return absl::FailedPreconditionError(absl::StrCat(
      "Kubernetes answered: ", body.ok() ? Text(*body, {"message"}) : std::string(status_line)));
}

}  // namespace gpugate::kubernetes
