#ifndef GPUGATE_AGENT_TRIALS_RUNNER_PROCESS_H_
#define GPUGATE_AGENT_TRIALS_RUNNER_PROCESS_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/child_process.h"
#include "common/base/environment.h"
#include "gpugate/runner/v1/runner.pb.h"

namespace gpugate {

// GPUGATE_RUNNER if that is set, or else the gpugate-runner beside this program.
std::filesystem::path DefaultRunnerPath();

struct RunnerOptions {
  std::filesystem::path program = DefaultRunnerPath();
  Environment environment = CurrentEnvironment();
  absl::Duration timeout = absl::Minutes(2);  // For one request.
  // Polled while waiting for an answer.
  std::function<bool()> cancelled = [] { return false; };
};

// One gpugate-runner, which dies with the thread that spawned it, or one gpugate-workload.
class RunnerProcess {
 public:
  struct Call {
    RunnerProcess* runner = nullptr;
    runner::v1::Request request;
  };

  // How the calls of one AskAll depend on each other.
  enum class Coupling {
    kIndependent,
    kCollective,  // Once one has failed, the rest may be waiting for it for ever.
  };

  static absl::StatusOr<std::unique_ptr<RunnerProcess>> Spawn(const RunnerOptions& options);

  // Connects to the gpugate-workload that listens on `socket`. With no socket, starts the one
  // beside this program.
  static absl::StatusOr<std::unique_ptr<RunnerProcess>> OpenSupervisor(const std::string& socket,
                                                                       RunnerOptions options);

  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess();

  // Sends every request, then waits for every answer. A runner that crashes or hangs is killed, and
  // answers with a Result that says so. The ranks that are left waiting for a failed one are killed
  // too, and answer with nothing. The only error is Cancelled.
  static absl::StatusOr<std::vector<runner::v1::Response>> AskAll(std::span<const Call> calls,
                                                                  Coupling coupling,
                                                                  const RunnerOptions& options);

  // The two halves of AskAll.
  static void SendAll(std::span<const Call> calls);
  static absl::StatusOr<std::vector<runner::v1::Response>> AwaitAll(std::span<const Call> calls,
                                                                    Coupling coupling,
                                                                    const RunnerOptions& options);

  absl::StatusOr<runner::v1::Response> Ask(const runner::v1::Request& request,
                                           const RunnerOptions& options);

  // Frees the GPU. Killing several before waiting for any overlaps their slow exits.
  void Kill();
  void WaitUntilGone();

 private:
  RunnerProcess(std::unique_ptr<ChildProcess> process, UniqueFd socket);

  runner::v1::Response Receive(absl::Time deadline);
  runner::v1::Response GiveUp(v1::Status status, std::string_view what_happened);

  std::unique_ptr<ChildProcess> process_;  // Null if it was listening already.
  UniqueFd socket_;
  // It is never killed, but told to end, since it must first end its program's processes.
  bool is_supervisor_ = false;
};

// Whether the other ranks of its collective can no longer finish. A rank that failed only because
// it was left waiting stops nothing: the one that never answers is the cause.
bool StopsACollective(const runner::v1::Response& response);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_RUNNER_PROCESS_H_
