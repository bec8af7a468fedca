#include "common/base/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/base/message_socket.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

constexpr int kLostStatus = -1;

int& ProgramInput() {
  thread_local int fd = -1;
  return fd;
}

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::string ReadTail(const UniqueFd& file, size_t most) {
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) return "";
  std::string tail(std::min<size_t>(status.st_size, most), '\0');
  const off_t start = status.st_size - static_cast<off_t>(tail.size());
  tail.resize(std::max<ssize_t>(pread(file.get(), tail.data(), tail.size(), start), 0));
  return tail;
}

bool IsProgram(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

// Not Boost.Process, which allocates between fork and exec, reaps a leader before its group can be
// killed, and waits without limit for a process that cannot die.
absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Spawn(const Options& options) {
  // If whoever started this process ignored SIGCHLD, the kernel would discard every exit status.
  std::signal(SIGCHLD, SIG_DFL);
  auto child = absl::WrapUnique(new ChildProcess);
  // Unlike a pipe, a file in memory never blocks a talkative child.
  child->output_ = UniqueFd(memfd_create("output", MFD_CLOEXEC));
  child->errors_ = UniqueFd(memfd_create("errors", MFD_CLOEXEC));
  // glibc 2.28 leaves close-on-exec set if a descriptor is copied onto itself.
  const UniqueFd socket(fcntl(options.socket, F_DUPFD_CLOEXEC, kRunnerSocket + 1));

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  const UniqueFd& errors = options.separate_errors ? child->errors_ : child->output_;
  if (!child->output_.valid() || !errors.valid()) {
    return absl::ErrnoToStatus(errno, "cannot capture a program's output");
  }
  if (ProgramInput() > STDIN_FILENO) {
    posix_spawn_file_actions_adddup2(&actions, ProgramInput(), STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  posix_spawn_file_actions_adddup2(&actions, child->output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  if (socket.valid()) posix_spawn_file_actions_adddup2(&actions, socket.get(), kRunnerSocket);
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = options.arguments;
  std::vector<std::string> variables;
  variables.reserve(options.environment.size());
  for (const auto& [name, value] : options.environment) {
    variables.push_back(absl::StrCat(name, "=", value));
  }
  pid_t pid = 0;
  const int error = posix_spawn(&pid, arguments.front().c_str(), &actions, &attributes,
                                NullTerminated(arguments).data(), NullTerminated(variables).data());
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start " + arguments.front());
  child->pid_ = pid;
  return child;
}

ChildProcess::~ChildProcess() {
  if (pid_ == 0) return;
  Signal(SIGKILL);
  if (!Wait(absl::Milliseconds(100))) {
    std::thread([pid = pid_] { waitpid(pid, nullptr, 0); }).detach();
  }
}

void ChildProcess::Signal(int signal) const {
  // Once the process is reaped, its id may belong to another process.
  if (!status_) kill(-pid_, signal);
}

void ChildProcess::Terminate(absl::Duration grace) {
  if (status_) return;
  Signal(SIGTERM);
  // Its children may take longer than it does. A group keeps its id for as long as it has members.
  for (const absl::Time deadline = SteadyNow() + grace; SteadyNow() < deadline;) {
    absl::SleepFor(absl::Milliseconds(1));
    if (int status = kLostStatus; !status_ && waitpid(pid_, &status, WNOHANG) != 0)
      status_ = status;
    if (kill(-pid_, 0) != 0) return;
  }
  kill(-pid_, SIGKILL);
}

std::optional<int> ChildProcess::Wait(absl::Duration timeout,
                                      const std::function<bool()>& cancelled) {
  const absl::Time deadline = SteadyNow() + timeout;
  while (!status_) {
    siginfo_t ended = {};
    if (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) {
      status_ = kLostStatus;
    } else if (ended.si_pid != 0) {
      Signal(SIGKILL);  // Before it is reaped, while the group's id is still certain to be its own.
      waitpid(pid_, &status_.emplace(kLostStatus), WNOHANG);
    } else if (SteadyNow() >= deadline || (cancelled && cancelled())) {
      break;
    } else {
      absl::SleepFor(absl::Milliseconds(1));
    }
  }
  return status_;
}

std::string ChildProcess::Output(size_t most) const { return ReadTail(output_, most); }

std::string ChildProcess::Errors() const { return ReadTail(errors_, std::string::npos); }

ScopedProgramInput::ScopedProgramInput(int fd) { ProgramInput() = fd; }

ScopedProgramInput::~ScopedProgramInput() { ProgramInput() = -1; }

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
  child->Terminate(/*grace=*/absl::Seconds(10));
  return absl::DeadlineExceededError(absl::StrCat(invocation.arguments.front(), " was ended after ",
                                                  absl::FormatDuration(invocation.timeout)));
}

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

std::string DescribeExit(int wait_status) {
  if (wait_status == kLostStatus) return "ended, but its exit status was lost";
  if (WIFEXITED(wait_status)) return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  return absl::StrCat("was killed by signal ", signal, " (", strsignal(signal), ")");
}

std::string LastLine(std::string_view output) {
  output = absl::StripAsciiWhitespace(output);
  return Printable(output.substr(output.rfind('\n') + 1));
}

}  // namespace gpugate
