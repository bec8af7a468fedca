#ifndef GPUGATE_TESTS_SUPPORT_REPLAY_H_
#define GPUGATE_TESTS_SUPPORT_REPLAY_H_

#include <filesystem>
#include <string_view>

#include "agent/trials/runner_process.h"
#include "common/base/files.h"

namespace gpugate {

// One pretend machine, for the replay runner.
class ReplayMachine {
 public:
  // `script` is a gpugate.replay.Script as text. Its recording defaults to the unchanged H100.
  explicit ReplayMachine(std::string_view script);

  // As an upgrade would. The place in the recording is kept.
  void Become(std::string_view script) const;

  // Somebody else takes every GPU, for good.
  void StartJob() const;

  // What makes gpugate, or an agent, run on this machine.
  Environment environment() const;
  RunnerOptions runner() const;

  // Waits until a runner has been told to hang, and returns its process id.
  int AwaitHungRunner() const;

 private:
  TemporaryFolder folder_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_REPLAY_H_
