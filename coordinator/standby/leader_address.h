#ifndef GPUGATE_COORDINATOR_STANDBY_LEADER_ADDRESS_H_
#define GPUGATE_COORDINATOR_STANDBY_LEADER_ADDRESS_H_

#include <array>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {

// What a leader tells the other coordinators. A part that it lacks is empty.
struct LeaderAddress {
  static LeaderAddress FromNotice(std::string_view notice) {
    const std::array<std::string_view, 3> words = absl::StrSplit(notice, ' ');
    return {.host = std::string(words[0]),
            .port = std::string(words[1]),
            .pages_port = std::string(words[2])};
  }
  std::string Notice() const { return absl::StrCat(host, " ", port, " ", pages_port); }

  std::string host;
  std::string port;
  std::string pages_port;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STANDBY_LEADER_ADDRESS_H_
