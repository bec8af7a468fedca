#include "agent/trials/runner_process.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/message_socket.h"
#include "common/base/steady_time.h"
#include "common/model/rank_results.h"

namespace gpugate {
namespace {

using runner::v1::Response;

constexpr int kCancelPollMilliseconds = 50;
// One rank's error is often caused by another rank's crash, which then shows within this time.
constexpr absl::Duration kCollectiveGrace = absl::Seconds(1);
// A rank that is alive gives up at the time-out, and takes a moment to abort and say so.
constexpr absl::Duration kTimeToAbort = absl::Seconds(4);
// Tearing down a context takes a while, and would disturb the next runner's start.
constexpr absl::Duration kExitPatience = absl::Seconds(10);

std::filesystem::path BesideThisProgram(const char* name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
}

}  // namespace

bool StopsACollective(const Response& response) {
  return response.has_result() && BreaksTheGroup(response.result().status()) &&
         !response.result().victim();
}

std::filesystem::path DefaultRunnerPath() {
  if (const char* path = std::getenv("GPUGATE_RUNNER")) return path;
  return BesideThisProgram("gpugate-runner");
}

absl::StatusOr<std::unique_ptr<RunnerProcess>> RunnerProcess::Spawn(const RunnerOptions& options) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket for the runner");
  }
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  ASSIGN_OR_RETURN(auto process, ChildProcess::Spawn({.arguments = {options.program},
                                                      .environment = options.environment,
                                                      .socket = theirs.get()}));
  return absl::WrapUnique(new RunnerProcess(std::move(process), std::move(ours)));
}

absl::StatusOr<std::unique_ptr<RunnerProcess>> RunnerProcess::OpenSupervisor(
    const std::string& socket, RunnerOptions options) {
  std::unique_ptr<RunnerProcess> supervisor;
  if (socket.empty()) {
    options.program = BesideThisProgram("gpugate-workload");
    ASSIGN_OR_RETURN(supervisor, Spawn(options));
  } else {
    ASSIGN_OR_RETURN(UniqueFd connection, ConnectTo(socket),
                     _ << "start gpugate-workload --listen there");
    supervisor = absl::WrapUnique(new RunnerProcess(nullptr, std::move(connection)));
  }
  supervisor->is_supervisor_ = true;
  return supervisor;
}

RunnerProcess::~RunnerProcess() {
  if (!is_supervisor_) return;
  Kill();
  WaitUntilGone();
}

RunnerProcess::RunnerProcess(std::unique_ptr<ChildProcess> process, UniqueFd socket)
    : process_(std::move(process)), socket_(std::move(socket)) {}

absl::StatusOr<std::vector<Response>> RunnerProcess::AskAll(std::span<const Call> calls,
                                                            Coupling coupling,
                                                            const RunnerOptions& options) {
  SendAll(calls);
  return AwaitAll(calls, coupling, options);
}

void RunnerProcess::SendAll(std::span<const Call> calls) {
  // A runner that has died shows as a closed socket to whoever awaits it.
  for (const Call& call : calls)
    SendMessage(call.runner->socket_.get(), call.request).IgnoreError();
}

absl::StatusOr<std::vector<Response>> RunnerProcess::AwaitAll(std::span<const Call> calls,
                                                              Coupling coupling,
                                                              const RunnerOptions& options) {
  std::vector<pollfd> waiting;
  waiting.reserve(calls.size());
  for (const Call& call : calls)
    waiting.push_back({.fd = call.runner->socket_.get(), .events = POLLIN});
  const auto is_waiting = [](const pollfd& entry) { return entry.fd >= 0; };

  std::vector<Response> responses(calls.size());
  absl::Time deadline = SteadyNow() + options.timeout;
  if (coupling == Coupling::kCollective) deadline += kTimeToAbort;
  bool abandoned = false;
  while (std::ranges::any_of(waiting, is_waiting) && SteadyNow() < deadline) {
    if (options.cancelled()) return absl::CancelledError("interrupted");
    if (poll(waiting.data(), waiting.size(), kCancelPollMilliseconds) <= 0) continue;
    for (size_t i = 0; i < calls.size(); ++i) {
      if (waiting[i].revents == 0) continue;
      waiting[i].fd = -1;
      responses[i] = calls[i].runner->Receive(deadline);
      if (coupling == Coupling::kCollective && StopsACollective(responses[i])) {
        abandoned = true;
        deadline = std::min(deadline, SteadyNow() + kCollectiveGrace);
      }
    }
  }

  for (size_t i = 0; i < calls.size(); ++i) {
    if (!is_waiting(waiting[i])) continue;
    calls[i].runner->Kill();
    if (abandoned) continue;
    responses[i] = calls[i].runner->GiveUp(
        v1::STATUS_HUNG, "gave no answer within " + absl::FormatDuration(options.timeout));
  }
  return responses;
}

absl::StatusOr<Response> RunnerProcess::Ask(const runner::v1::Request& request,
                                            const RunnerOptions& options) {
  const Call call = {.runner = this, .request = request};
  ASSIGN_OR_RETURN(std::vector<Response> responses,
                   AskAll({&call, 1}, Coupling::kIndependent, options));
  return std::move(responses.front());
}

void RunnerProcess::Kill() {
  if (is_supervisor_) {
    shutdown(socket_.get(), SHUT_WR);
  } else {
    process_->Signal(SIGKILL);
  }
}

void RunnerProcess::WaitUntilGone() {
  if (process_ != nullptr) {
    process_->Wait(kExitPatience);
    return;
  }
  // It closes its end last.
  Response ignored;
  while (ReceiveMessage(socket_.get(), SteadyNow() + kExitPatience, ignored).ok()) {
  }
}

Response RunnerProcess::Receive(absl::Time deadline) {
  Response response;
  const absl::Status status = ReceiveMessage(socket_.get(), deadline, response);
  if (status.ok()) return response;
  const std::optional<int> exit = absl::IsUnavailable(status) && process_ != nullptr
                                      ? process_->Wait(kExitPatience)
                                      : std::nullopt;
  Kill();
  return GiveUp(v1::STATUS_CRASHED,
                exit ? DescribeExit(*exit) : absl::StrCat("broke off: ", status.message()));
}

Response RunnerProcess::GiveUp(v1::Status status, std::string_view what_happened) {
  const std::string last_words =
      process_ == nullptr ? "" : LastLine(process_->Output(/*most=*/300));
  Response response;
  response.mutable_result()->set_status(status);
  response.mutable_result()->set_message(absl::StrCat(
      "the runner ", what_happened, last_words.empty() ? "" : "; it last said: ", last_words));
  return response;
}

}  // namespace gpugate
