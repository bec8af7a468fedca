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

  HttpResponse Answer(const HttpRequest& request);

  absl::Status Refresh() { return pages_.Refresh(); }

 private:
  HttpResponse Route(const HttpRequest& request);
  absl::Status CheckOrigin(const HttpRequest& request) const;
  absl::Status Admit(const std::string& token);
  std::string TokenOf(const HttpRequest& request) const;
  HttpResponse AnswerRpc(const std::string& name, const HttpRequest& request);
  HttpResponse SignIn(const HttpRequest& request);
  HttpResponse Redirect(const std::string& path, const std::string& session) const;

  ViewerRpcs& rpcs_;
  Access& access_;
  const Options options_;
  Pages pages_;
  Sessions sessions_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_SITE_H_
