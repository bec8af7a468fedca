#include "coordinator/api/config.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/yaml.h"
#include "common/model/names.h"
#include "common/rpc/pem.h"

namespace gpugate {
namespace {

absl::Status CheckWebhook(const Webhook& webhook) {
  if (webhook.url.empty() == webhook.url_file.empty()) {
    return absl::InvalidArgumentError("a webhook needs either url or url_file");
  }
  if (!webhook.secret.empty() && !webhook.secret_file.empty()) {
    return absl::InvalidArgumentError("a webhook takes secret or secret_file, not both");
  }
  RETURN_IF_ERROR(CheckName("webhook", webhook.name));
  RETURN_IF_ERROR(webhook.ReadUrl().status());
  RETURN_IF_ERROR(webhook.ReadSecret().status());
  if (webhook.ca_file.empty()) return absl::OkStatus();
  return ReadPem(webhook.ca_file, "CERTIFICATE").status();
}

absl::StatusOr<Webhook> ReadWebhook(const Yaml& yaml, const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries({"name", "url", "url_file", "format", "secret",
                                                     "secret_file", "ca_file"}));
  Webhook webhook;
  std::string address;  // As it was written.
  for (const auto& [key, value] : entries) {
    ASSIGN_OR_RETURN(const std::string text, value.Text());
    if (text.empty()) return value.Error(key + " is empty");
    if (key == "name") {
      webhook.name = text;
    } else if (key == "url") {
      webhook.url = address = text;
    } else if (key == "url_file") {
      webhook.url_file = folder / (address = text);
    } else if (key == "secret") {
      webhook.secret = text;
    } else if (key == "secret_file") {
      webhook.secret_file = folder / text;
    } else if (key == "ca_file") {
      webhook.ca_file = folder / text;
    } else if (text == "slack") {
      webhook.format = Webhook::Format::kSlack;
    } else if (text != "json") {
      return value.Error(absl::StrCat("the format \"", text, "\" is neither json nor slack"));
    }
  }
  // Not its place in the list, or a reordered file would send one receiver's queue to another.
  if (webhook.name.empty()) {
    webhook.name = (webhook.format == Webhook::Format::kSlack ? "slack-" : "json-") +
                   Digest(address).substr(0, 8);
  }
  if (const absl::Status usable = CheckWebhook(webhook); !usable.ok()) {
    return yaml.Error(usable.message());
  }
  return webhook;
}

absl::StatusOr<std::vector<Webhook>> ReadNotify(const Yaml& list,
                                                const std::filesystem::path& folder) {
  std::vector<Webhook> webhooks;
  for (const Yaml& item : list.Items()) {
    ASSIGN_OR_RETURN(Webhook webhook, ReadWebhook(item, folder));
    if (std::ranges::count(webhooks, webhook.name, &Webhook::name) > 0) {
      return item.Error("an earlier webhook has the same name, or the same address and no name");
    }
    webhooks.push_back(std::move(webhook));
  }
  return webhooks;
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto sections, yaml.Entries({"notify", "rollout"}));
  Config config;
  for (const auto& [key, section] : sections) {
    if (key == "notify") {
      ASSIGN_OR_RETURN(config.notify, ReadNotify(section, file.parent_path()));
    } else {
      ASSIGN_OR_RETURN(config.rollout, RolloutConfig::Read(section, file.parent_path()));
    }
  }
  return config;
}

}  // namespace gpugate
