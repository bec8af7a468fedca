#include "tests/support/testing.h"

#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/files.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"

namespace gpugate {

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return true;
}

bool ProcessIsGone(int pid) {
  // In a container, an orphan may never be reaped.
  const absl::StatusOr<std::string> status = ReadFile(absl::StrCat("/proc/", pid, "/status"));
  return !status.ok() || absl::StrContains(*status, "State:\tZ");
}

void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  std::filesystem::create_directories(path.parent_path());
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << contents) << path;
}

void ParseText(std::string_view text, google::protobuf::Message& message) {
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
}

void ParseJson(std::string_view json, google::protobuf::Message& message) {
  EXPECT_EQ(google::protobuf::json::JsonStringToMessage(json, &message), absl::OkStatus()) << json;
}

}  // namespace gpugate
