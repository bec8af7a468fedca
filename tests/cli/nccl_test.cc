#include <csignal>
#include <deque>

#include "absl/strings/str_format.h"
#include "gpugate/v1/coordinator_service.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

class NcclTest : public testing::Test {
 protected:
  static std::string Name(size_t node) { return absl::StrFormat("n%02d", node); }

  static std::string Script(size_t node, int gpus, const std::string& more) {
    std::string script = absl::StrFormat("first_trial: %d %s", node, more);
    for (int gpu = 0; gpu < gpus; ++gpu)
      absl::StrAppendFormat(&script, " gpus: 'GPU-%d-%d'", node, gpu);
    return script;
  }

  // They all play the same events, which name their GPUs.
  void StartNodes(int count, int gpus, const std::string& more = "",
                  const std::string& timeout = "2m") {
    for (int i = 0; i < count; ++i) {
      const size_t node = machines_.size();
      machines_.emplace_back(Script(node, gpus, more));
      agents_.push_back(fleet_.StartAgent(Name(node), machines_.back().environment(),
                                          {"--benchmark-timeout", timeout}));
    }
  }

  v1::Measurement LastResult() const {
    const auto results = FromJson<v1::Results>(fleet_.Cli({"results", "--format", "json"}).out);
    return *results.trials(0).measurements().rbegin();
  }

  void ExpectCulprit(const Finished& run, v1::Status status) const {
    EXPECT_EQ(run.status, 1) << run;
    const v1::Measurement result = LastResult();
    EXPECT_EQ(result.status(), status);
    EXPECT_THAT(result.message(), StartsWith("n01 GPU-1-1: the runner"));
    EXPECT_THAT(result.culprits(), SizeIs(1));
    // Nobody is still held.
    EXPECT_EQ(fleet_.Cli({"run", "host", "--trials", "1", "--wait"}).status, 0);
  }

  TestFleet fleet_;
  std::deque<ReplayMachine> machines_;
  std::vector<std::unique_ptr<ChildProcess>> agents_;
};

TEST_F(NcclTest, KilledRankIsNamedAndNotItsVictims) {
  StartNodes(3, 2, "events { action: CRASH gpu: 'GPU-1-1' benchmark: 'nccl/all_gather' }");
  ExpectCulprit(fleet_.Cli({"run", "--suite", "nccl", "--group", "all", "--wait"}),
                v1::STATUS_CRASHED);
}

TEST_F(NcclTest, StoppedRankIsNamedAndNotItsVictims) {
  StartNodes(3, 2, "events { action: HANG gpu: 'GPU-1-1' benchmark: 'nccl' }", "8s");
  ExpectCulprit(fleet_.Cli({"run", "--suite", "nccl", "--group", "all", "--wait"}),
                v1::STATUS_HUNG);
}

TEST_F(NcclTest, HardwareErrorsFailTheGroupAndNameTheirGpus) {
  StartNodes(3, 2,
             "events { action: ECC_ERROR gpu: 'GPU-1-0' } "
             "events { action: ECC_ERROR gpu: 'GPU-1-1' }");
  const Finished run =
      fleet_.Cli({"run", "nccl/all_reduce/8B", "--group", "all", "--trials", "1", "--wait"});
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_EQ(LastResult().benchmark().name(), "health/ecc");
  EXPECT_EQ(LastResult().message(),
            "n01 GPU-1-0: uncorrected ECC errors rose by 1; "
            "GPU-1-1: uncorrected ECC errors rose by 1");
}

TEST_F(NcclTest, FallingBackToSocketsFailsTheGateThoughNoTimeMoved) {
  StartNodes(4, 1, "transports: 'NET/IB/GDRDMA'");
  const std::vector<std::string> run = {
      "run", "nccl/all_reduce/256MiB", "--group", "pairs", "--trials", "4", "--wait"};
  const auto gate = [&](const char* candidate) {
    return fleet_.Cli(
        {"gate", "--baseline", "run=1", "--candidate", candidate, "--format", "json"});
  };
  for (int i = 0; i < 2; ++i) ASSERT_EQ(fleet_.Cli(run).status, 0);
  const Finished same = gate("run=2");
  EXPECT_EQ(same.status, 0) << same;
  EXPECT_EQ(FromJson<v1::Verdict>(same.out).nodes(), 4);
  EXPECT_EQ(FromJson<v1::Verdict>(same.out).coverage(), 1);

  machines_[3].Become(Script(3, 1, "transports: 'NET/Socket'"));
  ASSERT_EQ(fleet_.Cli(run).status, 0);
  const auto verdict = FromJson<v1::Verdict>(gate("run=3").out);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(Summarise(verdict.failures()),
              ElementsAre("slower_transport n02 GPU-2-0 GPU-3-0 nccl/all_reduce/256MiB"));
  EXPECT_THAT(verdict.failures(0).message(), StartsWith("NCCL has fallen back to sockets on n03"));
}

TEST_F(NcclTest, WhatOneNodeLosesIsNotHiddenByTheOthers) {
  StartNodes(2, 1, "transports: ['NET/IB', 'NET/IB/GDRDMA', 'NVLS']");
  const std::vector<std::string> run = {
      "run", "nccl/all_reduce/256MiB", "--group", "all", "--trials", "3", "--wait"};
  ASSERT_EQ(fleet_.Cli(run).status, 0);
  int candidate = 1;
  for (const auto& [transports, loss] :
       {std::pair("['NET/IB', 'NVLS']", "GPUDirect RDMA is off on n01"),
        {"['NET/IB', 'NET/IB/GDRDMA']", "NVLS is off on n01"}}) {
    machines_[1].Become(Script(1, 1, absl::StrCat("transports: ", transports)));
    ASSERT_EQ(fleet_.Cli(run).status, 0);
    const Finished gate = fleet_.Cli(
        {"gate", "--baseline", "run=1", "--candidate", absl::StrCat("run=", ++candidate)});
    EXPECT_EQ(gate.status, 1);
    EXPECT_THAT(gate.out, HasSubstr(loss));
  }
  // The group's trials are stored as its first node's.
  EXPECT_THAT(
      FromJson<v1::Results>(fleet_.Cli({"results", "--nodes", "n01", "--format", "json"}).out)
          .trials(),
      SizeIs(3));
}

TEST_F(NcclTest, FindsThreeSlowNodesAmongSixtyFour) {
  StartNodes(64, 1,
             "events { gpu: 'GPU-6-0' slowdown: 0.3 } events { gpu: 'GPU-7-0' slowdown: 1 } "
             "events { gpu: 'GPU-41-0' slowdown: 7 }");
  const Finished run = fleet_.Cli({"run", "--suite", "links", "--wait", "--format", "json"});
  EXPECT_EQ(run.status, 1) << run;
  const v1::LinkReport links = FromJson<v1::Run>(run.out).links();
  EXPECT_THAT(links.slow_nodes(), ElementsAre("n06", "n07", "n41"));
  EXPECT_THAT(links.healthy_nodes(), SizeIs(61));
  EXPECT_THAT(links.slow_links(), IsEmpty());
  EXPECT_LE(links.rounds(), 4);
}

TEST_F(NcclTest, ExhaustiveModeFindsOneBadLink) {
  StartNodes(5, 1, "events { gpu: 'GPU-0-0' partner: 'GPU-3-0' slowdown: 1 }");
  const Finished run = fleet_.Cli({"run", "--suite", "links", "--exhaustive", "--wait"});
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("0 slow nodes, 1 slow link and 5 healthy nodes, after 5 rounds"),
                    HasSubstr("n00 - n03")));
}

TEST_F(NcclTest, PrintsTheTableOfNcclTestsWhichReadsBack) {
  StartNodes(2, 3);
  const Finished table = fleet_.Cli(
      {"nccl", "all_gather", "-b", "1K", "-e", "1G", "-f", "1024", "-g", "2", "--nodes", "n*"});
  EXPECT_EQ(table.status, 0) << table;
  EXPECT_THAT(table.out,
              AllOf(HasSubstr("\n     1048576         65536     float    none      -1  "),
                    HasSubstr("Rank  3"), Not(HasSubstr("Rank  4")),
                    HasSubstr("# Out of bounds values : 0 OK\n")));
  WriteFile(fleet_.folder() / "table.log", table.out);
  EXPECT_THAT(
      RunProgram({"gpugate", "convert", fleet_.folder() / "table.log"}).out,
      AllOf(HasSubstr("nccl/all_gather/1KiB,"), HasSubstr("nccl/all_gather/1GiB/in_place,")));
}

TEST(LocalNcclTest, WrongValuesFailAndMistakesAreNamed) {
  const ReplayMachine machine(
      "gpus: ['GPU-a', 'GPU-b'] events { action: MISCOMPUTE gpu: 'GPU-b' benchmark: "
      "'*/2KiB/half/max' }");
  const auto nccl = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"gpugate", "nccl"});
    return RunProgram(words, machine.environment());
  };
  const Finished wrong = nccl({"all_reduce_perf", "-b", "1K", "-e", "3K", "-i", "1K", "-g", "2",
                               "-d", "half", "-o", "max", "-n", "5", "-w", "0", "-c", "0"});
  EXPECT_EQ(wrong.status, 1) << wrong;
  EXPECT_THAT(wrong.out, AllOf(HasSubstr("        3072          1536      half     max"),
                               HasSubstr("values : 2 FAILED")));
  ExpectRefusal(nccl({"gather"}), "is not one of");
  ExpectRefusal(nccl({"reduce", "-b", "big"}), "is not a size");
  ExpectRefusal(nccl({"reduce", "-b", "1G"}), "is above -e");
  ExpectRefusal(nccl({"reduce", "-g", "8"}), "8 GPUs asked for, and 2 found");
}

}  // namespace

}  // namespace gpugate
