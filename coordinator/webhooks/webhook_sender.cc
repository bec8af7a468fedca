#include "coordinator/webhooks/webhook_sender.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/webhooks/message.h"

namespace gpugate {
namespace {

constexpr absl::Duration kLongestWait = absl::Minutes(5);
// A receiver may be down for a weekend.
constexpr absl::Duration kEventLifetime = absl::Hours(72);
// An event that the receiver will never take must not hold up those behind it for that long.
constexpr int kAttemptsIfRejected = 5;

bool RejectsTheBody(int status) { return status == 400 || status == 413 || status == 422; }

}  // namespace

absl::Status OpenWebhookQueues(const std::vector<Webhook>& webhooks, Store& store) {
  std::vector<std::string> names(webhooks.size());
  std::ranges::transform(webhooks, names.begin(), &Webhook::name);
  ASSIGN_OR_RETURN(const int lost, store.SetWebhooks(names));
  LOG_IF(ERROR, lost > 0) << "dropped " << Counted(lost, "event")
                          << " of webhooks that the config no longer names";
  return absl::OkStatus();
}

WebhookSender::WebhookSender(Store& store, Webhook webhook, Options options)
    : store_(store), webhook_(std::move(webhook)), options_(std::move(options)) {}

absl::Status WebhookSender::SendDue(const std::function<bool()>& cancelled) {
  while (!cancelled() && options_.clocks.steady() >= next_attempt_) {
    v1::Event event;
    ASSIGN_OR_RETURN(const int place, store_.NextEvent(webhook_.name, event));
    if (place == 0) break;
    ASSIGN_OR_RETURN(const bool gone, Attempt(place, event, cancelled));
    if (!gone) break;
    failures_ = 0;
    last_failure_ = absl::OkStatus();
  }
  return last_failure_;
}

absl::StatusOr<bool> WebhookSender::Attempt(int place, const v1::Event& event,
                                            const std::function<bool()>& cancelled) {
  const absl::StatusOr<HttpResponse> response = [&]() -> absl::StatusOr<HttpResponse> {
    ASSIGN_OR_RETURN(HttpRequest request, MessageFor(webhook_, event));
    request.cancelled = cancelled;
    return options_.send(request);
  }();
  if (absl::IsCancelled(response.status())) return false;

  const HttpResponse answer = response.value_or(HttpResponse());
  if (!answer.ok()) {
    const std::string cause = response.ok()
                                  ? absl::StrCat("it answered with HTTP status ", answer.status)
                                  : std::string(response.status().message());
    ++failures_;
    const bool hopeless = (RejectsTheBody(answer.status) && failures_ >= kAttemptsIfRejected) ||
                          options_.clocks.wall() - FromTimestamp(event.time()) > kEventLifetime;
    if (!hopeless) {
      const absl::Duration backoff = absl::Seconds(std::exp2(failures_ - 1));
      next_attempt_ =
          options_.clocks.steady() + std::min(std::max(backoff, answer.retry_after), kLongestWait);
      last_failure_ = absl::UnavailableError(
          absl::StrCat("cannot tell the webhook ", webhook_.name, ", and will try again: ", cause));
      return false;
    }
    LOG(ERROR) << "gave up telling the webhook " << webhook_.name << " of event " << event.id()
               << ": " << Printable(cause);
  }
  RETURN_IF_ERROR(store_.RemoveEvent(place, /*delivered=*/answer.ok()));
  return true;
}

}  // namespace gpugate
