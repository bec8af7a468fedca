#include "tests/support/replay.h"

#include <string>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/support/testing.h"

namespace gpugate {

ReplayMachine::ReplayMachine(std::string_view script) : folder_(TemporaryFolder::Create().value()) {
  Become(script);
}

void ReplayMachine::Become(std::string_view script) const {
  const bool has_recording = absl::StrContains(script, "recording:");
  CHECK_OK(WriteFileDurably(
      folder_.path() / "script",
      absl::StrCat(has_recording ? "" : "recording: 'h100-b/unchanged' ", script)));
}

void ReplayMachine::StartJob() const { ASSERT_OK(WriteFileDurably(folder_.path() / "job", "")); }

Environment ReplayMachine::environment() const {
  return {{"GPUGATE_RUNNER", GPUGATE_REPLAY_RUNNER}, {"GPUGATE_REPLAY", folder_.path() / "script"}};
}

RunnerOptions ReplayMachine::runner() const {
  return {.program = GPUGATE_REPLAY_RUNNER, .environment = environment()};
}

int ReplayMachine::AwaitHungRunner() const {
  const std::filesystem::path file = folder_.path() / "hung.pid";
  CHECK(Eventually([&] { return std::filesystem::exists(file); }));
  return std::stoi(ReadFile(file).value());
}

}  // namespace gpugate
