#include "coordinator/web/pages.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace gpugate {

Pages::Pages(Client& coordinator)
    : coordinator_(coordinator), outliers_([this] {
        return coordinator_.Call<v1::FindOutliersResponse>(v1::FindOutliersRequest());
      }) {
  for (const char* since : {"1d", "7d", "30d", "90d"})
    changes_.try_emplace(since, [this, since] { return ChangesSince(since); });
}

absl::StatusOr<std::string> Pages::Render(const HttpServer::Request& request, Page frame) {
  std::string_view path = request.path;
  const auto id_after = [&](std::string_view prefix) {
    int id = 0;
    return path.starts_with(prefix) && absl::SimpleAtoi(path.substr(prefix.size()), &id) ? id : 0;
  };
  if (path == "/") return FleetPage(std::move(frame));
  if (path == "/changes") return ChangesPage(request.Field("since"), std::move(frame));
  if (path == "/verdicts") return VerdictsPage(request, std::move(frame));
  if (path == "/rollouts") return RolloutsPage(std::move(frame));
  if (const int id = id_after("/verdicts/"); id > 0) return VerdictPage(id, std::move(frame));
  if (const int id = id_after("/rollouts/"); id > 0) return RolloutPage(id, std::move(frame));
  if (absl::ConsumePrefix(&path, "/nodes/")) return NodePage(std::string(path), std::move(frame));
  return absl::NotFoundError("there is no page " + request.path);
}

absl::Status Pages::Refresh() {
  absl::Status status = outliers_.Refresh();
  for (auto& [since, changes] : changes_) status.Update(changes.Refresh());
  return status;
}

}  // namespace gpugate
