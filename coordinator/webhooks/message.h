#ifndef GPUGATE_COORDINATOR_WEBHOOKS_MESSAGE_H_
#define GPUGATE_COORDINATOR_WEBHOOKS_MESSAGE_H_

#include "absl/status/statusor.h"
#include "coordinator/http/http_client.h"
#include "coordinator/webhooks/webhook.h"
#include "gpugate/v1/event.pb.h"

namespace gpugate {

// The POST that tells `webhook` of `event`, signed if it has a secret.
absl::StatusOr<HttpRequest> MessageFor(const Webhook& webhook, v1::Event event);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEBHOOKS_MESSAGE_H_
