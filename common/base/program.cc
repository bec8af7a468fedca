#include "common/base/program.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/time/clock.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

std::string_view Version() { return GPUGATE_VERSION; }

std::string HostName() {
  std::array<char, 256> name = {};
  return gethostname(name.data(), name.size() - 1) == 0 && name[0] != '\0' ? name.data()
                                                                           : "localhost";
}

void InitLogging() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
}

void ShowLogs() { absl::SetStderrThreshold(absl::LogSeverity::kInfo); }

ExitStatus ReportError(std::string_view program, const absl::Status& error) {
  std::cerr << program << ": " << Printable(error.message()) << '\n';
  return kExitCouldNot;
}

void CatchStopSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool StopRequested() { return stop_requested; }

void WaitForStopSignal() {
  while (!StopRequested()) absl::SleepFor(absl::Milliseconds(50));
}

}  // namespace gpugate
