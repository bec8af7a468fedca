#ifndef GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_H_
#define GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// One receiver of events, as the config file names it. Its URL is as secret as its key, since
// Slack's is all that it takes to post; no error or log line holds either.
struct Webhook {
  enum class Format { kJson, kSlack };

  // Files are read for each delivery, so that they can be replaced without a restart.
  absl::StatusOr<std::string> ReadUrl() const;
  // Empty if it has none.
  absl::StatusOr<std::string> ReadSecret() const;

  std::string name;  // Of its queue, and in logs and metrics.
  Format format = Format::kJson;
  std::string url;
  std::filesystem::path url_file;
  std::string secret;
  std::filesystem::path secret_file;
  std::filesystem::path ca_file;  // In place of the system's authorities.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEBHOOKS_WEBHOOK_H_
