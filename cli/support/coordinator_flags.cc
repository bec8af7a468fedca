#include "cli/support/coordinator_flags.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "common/base/environment.h"
#include "common/base/yaml.h"

namespace gpugate {
namespace {

struct EndpointSetting {
  std::string_view key;
  std::string Endpoint::* value;
  bool is_file;
};
constexpr std::array<EndpointSetting, 6> kEndpointSettings = {{
    {"coordinator", &Endpoint::address, false},
    {"ca", &Endpoint::ca_file, true},
    {"token_file", &Endpoint::token_file, true},
    {"tls_server_name", &Endpoint::server_name, false},
    {"tls_cert", &Endpoint::certificate_file, true},
    {"tls_key", &Endpoint::key_file, true},
}};

// Empty if there is none.
std::filesystem::path FindCliConfig(Environment& variables) {
  if (!variables["GPUGATE_CLI_CONFIG"].empty()) return variables["GPUGATE_CLI_CONFIG"];
  std::filesystem::path folder = variables["XDG_CONFIG_HOME"];
  if (folder.empty() && !variables["HOME"].empty()) folder = variables["HOME"] + "/.config";
  const std::filesystem::path file = folder / "gpugate/cli.yaml";
  std::error_code ignored;
  return !folder.empty() && std::filesystem::exists(file, ignored) ? file : "";
}

absl::StatusOr<Endpoint> LoadCliConfig() {
  Environment variables = CurrentEnvironment();
  const std::filesystem::path file = FindCliConfig(variables);
  Endpoint endpoint;
  if (file.empty()) return endpoint;
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries({"coordinator", "ca", "token_file",
                                                     "tls_server_name", "tls_cert", "tls_key"}));
  for (const auto& [key, value] : entries) {
    const auto& setting = *std::ranges::find(kEndpointSettings, key, &EndpointSetting::key);
    if (!value.present()) continue;
    ASSIGN_OR_RETURN(std::string text, value.Text());
    if (setting.is_file && !text.empty())
      text = text.starts_with("~/") ? variables["HOME"] + text.substr(1)
                                    : (file.parent_path() / text).string();
    endpoint.*setting.value = text;
  }
  return endpoint;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> CoordinatorFlags::Connect() const {
  ASSIGN_OR_RETURN(Endpoint endpoint, LoadCliConfig());
  if (!given_.address.empty() && given_.address != endpoint.address) return Client::Connect(given_);
  for (const EndpointSetting& setting : kEndpointSettings) {
    if (!(given_.*setting.value).empty()) endpoint.*setting.value = given_.*setting.value;
  }
  return Client::Connect(endpoint);
}

}  // namespace gpugate
