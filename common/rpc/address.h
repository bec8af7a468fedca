#ifndef GPUGATE_COMMON_RPC_ADDRESS_H_
#define GPUGATE_COMMON_RPC_ADDRESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace gpugate {

// Accepts HOST:PORT, [IPV6]:PORT and unix:PATH. gRPC alone would take a missing port for 443.
absl::Status CheckAddress(std::string_view address);

// The addresses of a list with commas.
std::vector<std::string> SplitAddresses(std::string_view list);

// Whether only this machine can connect to a well-formed address.
bool IsLocal(std::string_view address);

// The part before the port.
std::string_view HostOf(std::string_view address);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_ADDRESS_H_
