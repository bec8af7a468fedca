#ifndef GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_SENDER_H_
#define GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_SENDER_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/clocks.h"
#include "coordinator/http/http_client.h"
#include "coordinator/store/store.h"
#include "coordinator/webhooks/webhook.h"

namespace gpugate {

// Has the store queue events for these webhooks from now on, and for no others.
absl::Status OpenWebhookQueues(const std::vector<Webhook>& webhooks, Store& store);

// Empties one webhook's queue, oldest first. An event leaves the queue only after its answer, so a
// crash can repeat one but not lose it. Not thread-safe; give each sender a thread of its own, and
// a dead receiver then delays nothing else.
class WebhookSender {
 public:
  struct Options {
    Clocks clocks;
    std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)> send = SendHttp;
  };

  // `store` must outlive it.
  WebhookSender(Store& store, Webhook webhook, Options options);

  // Sends what is due, until the queue is empty, an attempt fails or `cancelled` holds. Returns the
  // last failure for as long as its event waits.
  absl::Status SendDue(const std::function<bool()>& cancelled);

 private:
  // Returns whether the event has left the queue.
  absl::StatusOr<bool> Attempt(int place, const v1::Event& event,
                               const std::function<bool()>& cancelled);

  Store& store_;
  const Webhook webhook_;
  const Options options_;
  // Of the oldest event.
  int failures_ = 0;
  absl::Status last_failure_;
  absl::Time next_attempt_ = absl::InfinitePast();
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_SENDER_H_
