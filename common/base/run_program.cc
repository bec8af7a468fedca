#include "common/base/run_program.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/child_process.h"
#include "common/base/steady_time.h"

namespace gpugate {
namespace {

constexpr absl::Duration kGrace = absl::Seconds(10);

bool IsProgram(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

absl::StatusOr<std::string> FindProgram(const std::string& name) {
  if (absl::StrContains(name, '/')) {
    if (IsProgram(name)) return name;
    return absl::NotFoundError(name + " is not a program that can be run");
  }
  const std::string folders = CurrentEnvironment()["PATH"];
  for (const std::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    if (std::string path = absl::StrCat(folder, "/", name); IsProgram(path)) return path;
  }
  return absl::NotFoundError(absl::StrCat("there is no \"", name, "\" on PATH"));
}

absl::StatusOr<Exit> RunToEnd(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const auto child,
                   ChildProcess::Spawn({.arguments = invocation.arguments,
                                        .environment = CurrentEnvironment(),
                                        .separate_errors = !invocation.show_output}));
  const absl::Time deadline = SteadyNow() + invocation.timeout;
  size_t shown = 0;
  do {
    const std::optional<int> status = child->Wait(absl::Milliseconds(500));
    if (invocation.show_output) {
      const std::string output = child->Output();
      std::cerr << output.substr(std::min(shown, output.size()));
      shown = output.size();
    }
    if (status) return Exit{*status, child->Output(), child->Errors()};
  } while (SteadyNow() < deadline);
  child->Signal(SIGTERM);
  child->Wait(kGrace);
  return absl::DeadlineExceededError(absl::StrCat(invocation.arguments.front(), " was ended after ",
                                                  absl::FormatDuration(invocation.timeout)));
}

}  // namespace gpugate
