// A thin wrapper for cpp-httplib, whose header is slow to compile.

#ifndef GPUGATE_COMMON_RPC_HTTP_SERVER_H_
#define GPUGATE_COMMON_RPC_HTTP_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// Listens for as long as it lives. Thread-safe.
class HttpServer {
 public:
  struct Request {
    std::string method;                          // "GET" or "POST". A HEAD comes as a GET.
    std::string path;                            // Decoded.
    std::map<std::string, std::string> fields;   // Of the query, and of a posted form.
    std::map<std::string, std::string> headers;  // By their names in lower case.
    std::string body;

    std::string Field(const std::string& name) const {
      return fields.contains(name) ? fields.at(name) : "";
    }
    std::string Header(const std::string& name) const {
      return headers.contains(name) ? headers.at(name) : "";
    }
  };

  struct Response {
    int status = 200;
    std::string content_type = "text/plain; charset=utf-8";
    std::string body;
    std::map<std::string, std::string> headers;
  };

  struct Options {
    std::string address;  // HOST:PORT. Port 0 takes a free one.
    std::string flag;     // That gave the address, for errors.
    int threads = 2;
    // Files. With the first two it speaks TLS, and with the third it demands client certificates.
    std::string certificate;
    std::string key;
    std::string client_ca;
  };
  // Called from several threads at once.
  using Handler = std::function<Response(const Request&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Options& options,
                                                           const Handler& handler);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;

  // Takes up the certificate's files if they have changed. From one thread.
  virtual absl::Status Reload() = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_HTTP_SERVER_H_
