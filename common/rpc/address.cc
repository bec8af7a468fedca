#include "common/rpc/address.h"

#include <arpa/inet.h>

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {

absl::Status CheckAddress(std::string_view address) {
  if (address.starts_with("unix:")) return absl::OkStatus();
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon != std::string_view::npos && colon > 0 &&
      absl::SimpleAtoi(address.substr(colon + 1), &port) && port >= 0 && port <= 65535) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the address \"", address, "\" is not HOST:PORT, such as 127.0.0.1:7420"));
}

std::vector<std::string> SplitAddresses(std::string_view list) {
  // A path may have a comma in it, and the other two are gRPC's own lists.
  if (list.starts_with("unix:") || list.starts_with("ipv4:") || list.starts_with("ipv6:"))
    return {std::string(list)};
  std::vector<std::string> addresses = absl::StrSplit(list, ',');
  for (std::string& address : addresses) absl::StripAsciiWhitespace(&address);
  return addresses;
}

bool IsLocal(std::string_view address) {
  const std::string host(HostOf(address));
  if (address.starts_with("unix:") || host == "localhost" || host == "[::1]") return true;
  in_addr ipv4 = {};
  return inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && host.starts_with("127.");
}

std::string_view HostOf(std::string_view address) { return address.substr(0, address.rfind(':')); }

}  // namespace gpugate
