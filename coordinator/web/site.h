#ifndef GPUGATE_COORDINATOR_WEB_SITE_H_
#define GPUGATE_COORDINATOR_WEB_SITE_H_

#include <string>

#include "common/rpc/http_server.h"
#include "coordinator/access/access.h"
#include "coordinator/web/pages.h"
#include "coordinator/web/sessions.h"
#include "coordinator/web/viewer_rpcs.h"

namespace gpugate {

// The HTTP edge: it checks who is calling, and then gives a page or a viewer's RPC. Thread-safe.
class Site {
 public:
  struct Options {
    bool on_loopback = true;
    bool has_tls = false;
    std::string url;  // By which browsers reach it, if a person has said.
  };

  // Both must outlive it.
  Site(ViewerRpcs& rpcs, Access& access, Options options);

  HttpServer::Response Answer(const HttpServer::Request& request);

  absl::Status Refresh() { return pages_.Refresh(); }

 private:
  HttpServer::Response Route(const HttpServer::Request& request);
  absl::Status CheckOrigin(const HttpServer::Request& request) const;
  absl::Status Admit(const std::string& token);
  std::string TokenOf(const HttpServer::Request& request) const;
  HttpServer::Response AnswerRpc(const std::string& name, const HttpServer::Request& request);
  HttpServer::Response SignIn(const HttpServer::Request& request);
  HttpServer::Response Redirect(const std::string& path, const std::string& session) const;

  ViewerRpcs& rpcs_;
  Access& access_;
  const Options options_;
  Pages pages_;
  Sessions sessions_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_SITE_H_
