#include "coordinator/standby/standby.h"

#include <memory>
#include <optional>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/rpc/address.h"
#include "common/rpc/http_server.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/standby/leader_address.h"
#include "coordinator/standby/relay.h"
#include "coordinator/store/leader_lock.h"

namespace gpugate {
namespace {

HttpServer::Response StandbyMetrics(const HttpServer::Request& /*request*/) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = absl::StrFormat("# HELP %1$s %2$s\n# TYPE %1$s gauge\n%1$s 0\n", kLeader.name,
                                  kLeader.help)};
}

class Standby {
 public:
  explicit Standby(const StandbyOptions& options) : options_(options) {}

  absl::Status Listen() {
    if (!options_.listen.starts_with("unix:")) {
      ASSIGN_OR_RETURN(rpcs_, Relay::Start(options_.listen, "--listen"));
    }
    if (!options_.http_listen.empty()) {
      ASSIGN_OR_RETURN(pages_, Relay::Start(options_.http_listen, "--http-listen"));
    }
    if (!options_.metrics_listen.empty()) {
      ASSIGN_OR_RETURN(metrics_, HttpServer::Start({.address = options_.metrics_listen,
                                                    .flag = "--metrics-listen"},
                                                   StandbyMetrics));
    }
    return absl::OkStatus();
  }

  // While the database is away, it goes on relaying to the leader that it last knew.
  bool IsLockFree() {
    const absl::StatusOr<std::optional<LockHolder>> holder = Look();
    if (!holder.ok()) {
      database_.reset();
      Say(std::string(holder.status().message()));
      return false;
    }
    if (!holder->has_value()) return true;
    Follow(**holder);
    return false;
  }

 private:
  absl::StatusOr<std::optional<LockHolder>> Look() {
    if (database_ == nullptr) {
      ASSIGN_OR_RETURN(database_, PostgresDatabase::Connect(options_.database, "gpugate-standby"));
    }
    ASSIGN_OR_RETURN(std::optional<LockHolder> holder, FindLockHolder(*database_));
    if (holder && holder->silence > options_.leader_timeout) {
      LOG(WARNING) << "deposing the leader, which has been silent for " << holder->silence;
      RETURN_IF_ERROR(Depose(*database_, *holder));
    }
    return holder;
  }

  void Follow(const LockHolder& holder) {
    LeaderAddress leader = LeaderAddress::FromNotice(holder.notice);
    const std::string address = leader.host + ":" + leader.port;
    // A leader on loopback may ask for no token, and must not be opened to other machines.
    const bool would_expose =
        IsLocal(address) &&
        (!IsLocal(options_.listen) || (pages_ != nullptr && !IsLocal(options_.http_listen)));
    if (would_expose) leader = {};
    Say(leader.host.empty() ? "the leader has given no address that can be passed on"
                            : "the leader is " + address);
    if (const std::pair now(holder.session, holder.notice); std::exchange(followed_, now) == now)
      return;
    if (rpcs_ != nullptr) rpcs_->SendTo(leader.host, leader.port);
    if (pages_ != nullptr) pages_->SendTo(leader.host, leader.pages_port);
  }

  void Say(const std::string& state) {
    LOG_IF(INFO, std::exchange(said_, state) != state) << "standing by: " << Printable(state);
  }

  const StandbyOptions& options_;
  std::unique_ptr<Relay> rpcs_;
  std::unique_ptr<Relay> pages_;
  std::unique_ptr<HttpServer> metrics_;
  std::unique_ptr<PostgresDatabase> database_;
  std::pair<int, std::string> followed_;
  std::string said_;
};

}  // namespace

absl::Status StandBy(const StandbyOptions& options) {
  Standby standby(options);
  RETURN_IF_ERROR(standby.Listen());
  while (!StopRequested() && !standby.IsLockFree()) absl::SleepFor(options.leader_timeout / 32);
  return absl::OkStatus();
}

}  // namespace gpugate
