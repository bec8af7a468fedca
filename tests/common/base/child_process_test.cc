#include "common/base/child_process.h"

#include <sys/wait.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::unique_ptr<ChildProcess> StartShell(const std::string& script) {
  return ChildProcess::Spawn(
             {.arguments = {"/bin/sh", "-c", script}, .environment = CurrentEnvironment()})
      .value();
}

// The first that it prints, which here is a process id.
int AwaitNumber(const ChildProcess& child) {
  EXPECT_TRUE(Eventually([&] { return child.Output().ends_with('\n'); }));
  return std::stoi(child.Output());
}

TEST(ChildProcessTest, FailureIsSeenThoughSigchldWasIgnored) {
  const absl::Cleanup restore = [old = std::signal(SIGCHLD, SIG_IGN)] {
    std::signal(SIGCHLD, old);
  };
  const auto exit = RunToEnd({.arguments = {"/bin/false"}, .timeout = absl::Minutes(1)});
  ASSERT_OK(exit);
  EXPECT_EQ(DescribeExit(exit->status), "exited with status 1");
}

TEST(ChildProcessTest, LostStatusIsNoSuccess) {
  const auto child = StartShell("echo $$");
  ASSERT_GT(waitpid(AwaitNumber(*child), nullptr, 0), 0);
  const int status = child->Wait(absl::Minutes(1)).value_or(0);
  EXPECT_FALSE(WIFEXITED(status));
  EXPECT_THAT(DescribeExit(status), HasSubstr("lost"));
}

TEST(ChildProcessTest, GrandchildEndsWithItsLeader) {
  const auto child = StartShell("sleep 600 & echo $!");
  EXPECT_EQ(child->Wait(absl::Minutes(1)), 0);
  const int grandchild = AwaitNumber(*child);
  EXPECT_TRUE(Eventually([&] { return ProcessIsGone(grandchild); }));
}

TEST(ChildProcessTest, TerminateKillsAGrandchildThatIgnoresSigterm) {
  const auto child = StartShell(R"(sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait)");
  const int grandchild = AwaitNumber(*child);
  child->Terminate(absl::Milliseconds(100));
  EXPECT_TRUE(Eventually([&] { return ProcessIsGone(grandchild); }));
}

TEST(ChildProcessTest, TerminateLetsAGrandchildTidyUpAfterItsLeaderHasGone) {
  const auto child = StartShell(R"sh(
      sh -c 'trap "while kill -0 $PPID; do :; done; echo tidied; exit" TERM
             echo $$; while :; do sleep 0.05; done' & wait)sh");
  AwaitNumber(*child);
  child->Terminate(absl::Seconds(10));
  EXPECT_THAT(child->Output(), HasSubstr("tidied"));
}

TEST(ChildProcessTest, CancelledWaitHasNoStatus) {
  EXPECT_EQ(StartShell("sleep 60")->Wait(absl::Hours(1), [] { return true; }), std::nullopt);
}

}  // namespace
}  // namespace gpugate
