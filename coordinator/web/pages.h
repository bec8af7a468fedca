#ifndef GPUGATE_COORDINATOR_WEB_PAGES_H_
#define GPUGATE_COORDINATOR_WEB_PAGES_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/client.h"
#include "common/rpc/http_server.h"
#include "coordinator/web/kept_answer.h"
#include "formats/reports/page_html.h"

namespace gpugate {

// What each page shows. Thread-safe.
class Pages {
 public:
  // `coordinator` must outlive it.
  explicit Pages(Client& coordinator);

  // Adds the content of the requested page to `frame`, and returns it as HTML.
  absl::StatusOr<std::string> Render(const HttpServer::Request& request, Page frame);

  // Keeps slow answers fresh. Call it about once a second, from one thread.
  absl::Status Refresh();

 private:
  // In fleet_pages.cc.
  absl::StatusOr<std::string> FleetPage(Page page);
  absl::StatusOr<std::string> NodePage(const std::string& name, Page page);
  absl::StatusOr<std::string> ChangesPage(const std::string& since, Page page);
  absl::StatusOr<v1::FindChangesResponse> ChangesSince(const std::string& since);
  // In upgrade_pages.cc.
  absl::StatusOr<std::string> VerdictsPage(const HttpServer::Request& request, Page page);
  absl::StatusOr<std::string> VerdictPage(int id, Page page);
  absl::StatusOr<std::string> RolloutsPage(Page page);
  absl::StatusOr<std::string> RolloutPage(int id, Page page);

  Client& coordinator_;
  KeptAnswer<v1::FindOutliersResponse> outliers_;
  // For each span that the page offers.
  std::map<std::string, KeptAnswer<v1::FindChangesResponse>> changes_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_PAGES_H_
