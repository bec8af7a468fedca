// What the main function of each gpugate program shares.

#ifndef GPUGATE_COMMON_BASE_PROGRAM_H_
#define GPUGATE_COMMON_BASE_PROGRAM_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gpugate {

// The exit statuses of the command-line contract.
enum ExitStatus : int {
  kExitPass = 0,
  kExitFail = 1,
  kExitCouldNot = 2,
  kExitInconclusive = 3,
};

inline constexpr std::string_view kDefaultCoordinator = "127.0.0.1:7420";

std::string_view Version();

std::string HostName();

// Logs go nowhere until ShowLogs sends them to standard error.
void InitLogging();
void ShowLogs();

// Prints one line to standard error.
ExitStatus ReportError(std::string_view program, const absl::Status& error);

// From now on the first SIGINT or SIGTERM sets StopRequested, and a second one kills.
void CatchStopSignals();
bool StopRequested();
void WaitForStopSignal();

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_PROGRAM_H_
