#include "kernels/collectives/transports.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {

std::set<std::string> TransportsIn(std::string_view log) {
  constexpr std::string_view kVia = " via ";
  std::set<std::string> transports;
  for (const std::string_view line : absl::StrSplit(log, '\n')) {
    // Where the fabric manager is broken, some releases carry on without the switches' reductions.
    if (absl::StrContains(line, " nvls channels") && !absl::StrContains(line, " 0 nvls channels"))
      transports.insert("NVLS");
    const size_t via = line.find(kVia);
    if (via == std::string_view::npos) continue;
    const std::string_view route = line.substr(via + kVia.size());
    const std::vector<std::string_view> parts = absl::StrSplit(route, '/');
    if (parts[0] == "SHM" || parts[0] == "direct shared memory") {
      transports.insert("SHM");
    } else if (parts.size() > 1 && parts[0] == "P2P") {
      transports.insert(absl::StrCat("P2P/", parts[1]));
    } else if (parts.size() > 1 && (parts[0] == "NET" || parts[0] == "COLLNET")) {
      const bool direct = absl::StrContains(route, "/GDRDMA");
      transports.insert(absl::StrCat(parts[0], "/", parts[1], direct ? "/GDRDMA" : ""));
    }
  }
  return transports;
}

}  // namespace gpugate
