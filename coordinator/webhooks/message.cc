#include "coordinator/webhooks/message.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "formats/reports/json.h"
#include "google/protobuf/struct.pb.h"

namespace gpugate {
namespace {

std::string TextOf(const v1::Event& event) {
  constexpr size_t kLongestReason = 2000;
  constexpr size_t kMostNamed = 8;
  std::string nodes = FormatFirst({event.nodes().begin(), event.nodes().end()}, kMostNamed);
  if (event.node_count() > event.nodes_size()) nodes = Counted(event.node_count(), "node");
  const std::string reason =
      event.reason().empty() ? "" : ": " + event.reason().substr(0, kLongestReason);

  if (event.type() == v1::EVENT_TYPE_VERDICT_CHANGED) {
    return Printable(
        absl::StrCat("The verdict on ", nodes,
                     event.driver().empty() ? "" : ", with driver " + event.driver() + ",",
                     " is now ", absl::StripPrefix(v1::Outcome_Name(event.outcome()), "OUTCOME_"),
                     reason, ". See gpugate verdict ", event.verdict()));
  }
  const std::string state = absl::StrReplaceAll(
      EnumWord(v1::RolloutState_Name(event.state()), "ROLLOUT_STATE_"), {{"_", " "}});
  return Printable(absl::StrCat("Rollout ", event.rollout(), " of driver ", event.driver(), " is ",
                                state, reason, nodes.empty() ? "" : ". Out of service: ", nodes,
                                ". See gpugate rollout status ", event.rollout()));
}

// Slack takes "<!channel>" for a mention and "<URL|word>" for a link, even with mrkdwn off.
std::string SlackBody(const std::string& text) {
  google::protobuf::Struct body;
  auto& fields = *body.mutable_fields();
  fields["text"].set_string_value(
      absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
  for (const char* feature : {"mrkdwn", "unfurl_links", "unfurl_media"})
    fields[feature].set_bool_value(false);
  return CompactJson(body);
}

absl::StatusOr<std::string> Signature(const std::string& secret, const std::string& body) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
  unsigned int size = 0;
  const std::vector<unsigned char> bytes(body.begin(), body.end());
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), bytes.data(), bytes.size(),
           digest.data(), &size) == nullptr) {
    return absl::InternalError("OpenSSL cannot compute HMAC-SHA256");
  }
  return "sha256=" + absl::BytesToHexString(std::string(digest.begin(), digest.begin() + size));
}

}  // namespace

absl::StatusOr<HttpRequest> MessageFor(const Webhook& webhook, v1::Event event) {
  event.set_text(TextOf(event));
  HttpRequest request = {
      .method = "POST",
      .headers = {"Content-Type: application/json", "X-Gpugate-Delivery: " + event.id()},
      .body = webhook.format == Webhook::Format::kSlack ? SlackBody(event.text()) : Json(event),
      .ca_file = webhook.ca_file,
      .timeout = absl::Seconds(10),
      // An answer may repeat the URL, and so is never logged.
      .status_only = true};
  ASSIGN_OR_RETURN(request.url, webhook.ReadUrl());
  ASSIGN_OR_RETURN(const std::string secret, webhook.ReadSecret());
  if (!secret.empty()) {
    ASSIGN_OR_RETURN(const std::string signature, Signature(secret, request.body));
    request.headers.push_back("X-Gpugate-Signature-256: " + signature);
  }
  return request;
}

}  // namespace gpugate
