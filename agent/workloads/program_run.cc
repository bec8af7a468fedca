#include "agent/workloads/program_run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <deque>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "agent/workloads/process_tree.h"
#include "agent/workloads/sandbox.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/base/unique_fd.h"

namespace gpugate {
namespace {

using OnLine = absl::FunctionRef<void(std::string_view)>;

// One of the program's streams.
class LinePipe {
 public:
  static absl::StatusOr<LinePipe> Create() {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return LinePipe{.reader = UniqueFd(ends[0]), .writer = UniqueFd(ends[1])};
  }

  // Returns whether there may be more at once. A progress bar ends its lines with a return.
  bool Read(OnLine on_line) {
    constexpr size_t kLongestLine = size_t{1} << 16U;
    std::array<char, kLongestLine> buffer;
    const ssize_t count = read(reader.get(), buffer.data(), buffer.size());
    if (count == 0) reader = UniqueFd();
    for (const char c : std::string_view(buffer.data(), std::max<ssize_t>(count, 0))) {
      if (c == '\n' || c == '\r') {
        Flush(on_line);
      } else if (line.size() < kLongestLine) {
        line += c;
      }
    }
    return count > 0;
  }

  void Flush(OnLine on_line) {
    if (!absl::StripAsciiWhitespace(line).empty()) on_line(line);
    line.clear();
  }

  UniqueFd reader;
  UniqueFd writer;
  std::string line;
};

[[noreturn]] void Exec(std::vector<std::string> command, const std::array<LinePipe, 2>& pipes,
                       const UniqueFd& sandbox) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A program may signal its own group, and must not hit its supervisor.
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC); nothing >= 0)
    dup2(nothing, STDIN_FILENO);
  dup2(pipes[0].writer.get(), STDOUT_FILENO);
  dup2(pipes[1].writer.get(), STDERR_FILENO);
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  if (!sandbox.valid() || EnterSandbox(sandbox)) execvp(words.front(), words.data());
  std::cerr << "cannot start " << command.front() << ": " << std::strerror(errno) << '\n';
  _exit(127);
}

UniqueFd OpenChildSignals() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace

absl::StatusOr<ProgramEnd> RunAndWatch(const ProgramOptions& options, OnLine on_line) {
  constexpr int kLookMilliseconds = 50;
  constexpr size_t kLastLines = 8;
  std::deque<std::string> last_lines;
  const auto keep = [&](std::string_view line) {
    on_line(line);
    last_lines.emplace_back(line);
    if (last_lines.size() > kLastLines) last_lines.pop_front();
  };
  std::array<LinePipe, 2> pipes;
  for (LinePipe& pipe : pipes) {
    ASSIGN_OR_RETURN(pipe, LinePipe::Create());
  }
  ASSIGN_OR_RETURN(const UniqueFd sandbox, PrepareSandbox(options.secret_paths));
  const UniqueFd child_signals = OpenChildSignals();
  fcntl(options.agent_socket, F_SETFD, FD_CLOEXEC);
  ProcessTree tree;

  const absl::Time start = SteadyNow();
  const pid_t leader = fork();
  if (leader < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (leader == 0) Exec(options.command, pipes, sandbox);
  for (LinePipe& pipe : pipes) pipe.writer = UniqueFd();

  ProgramEnd end;
  bool cancelled = false;
  for (absl::Time next_look = start;
       !tree.Reap(leader, end.status) && !end.timed_out && !cancelled;) {
    std::array<pollfd, 4> events = {{{.fd = options.agent_socket, .events = POLLIN},
                                     {.fd = child_signals.get(), .events = POLLIN},
                                     {.fd = pipes[0].reader.get(), .events = POLLIN},
                                     {.fd = pipes[1].reader.get(), .events = POLLIN}}};
    poll(events.data(), events.size(), kLookMilliseconds);
    for (signalfd_siginfo ignored = {}; read(child_signals.get(), &ignored, sizeof(ignored)) > 0;) {
    }
    for (LinePipe& pipe : pipes) pipe.Read(keep);
    if (SteadyNow() >= next_look + absl::Milliseconds(kLookMilliseconds)) {
      tree.Look();
      next_look = SteadyNow();
    }
    cancelled = events[0].revents != 0 || StopRequested();
    end.timed_out = SteadyNow() - start > options.timeout;
  }
  end.wall_time = SteadyNow() - start;
  tree.KillAll();
  if (cancelled) return absl::CancelledError("interrupted");
  for (LinePipe& pipe : pipes) {
    while (pipe.Read(keep)) {
    }
    pipe.Flush(keep);
  }
  end.peak_host_bytes = tree.peak_bytes();
  end.process_ids = tree.ever_seen();
  end.mapped_files = tree.mapped_files();
  end.last_lines.assign(last_lines.begin(), last_lines.end());
  return end;
}

}  // namespace gpugate
