#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"
#include "common/model/node_facts.h"
#include "gate/judge.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

// A launch that takes `seconds`, beside CPU work that takes `pace`.
v1::Trial LaunchTrial(int run, const std::vector<double>& seconds, double pace = 0) {
  auto trial = FromText<v1::Trial>(R"(node: 'n' gpus { uuid: 'A' model: 'H100' }
      measurements { gpus: 'A' status: STATUS_OK benchmark {
        name: 'launch' unit: 's' better: BETTER_LOWER bound: BOUND_HOST tolerance: 0.15 } })");
  trial.set_run(run);
  v1::Measurement& launch = *trial.mutable_measurements(0);
  for (const double sample : seconds) {
    launch.add_samples(sample);
    if (pace > 0) launch.mutable_conditions()->add_host_paces(static_cast<float>(pace));
  }
  launch.mutable_conditions()->set_pace_exponent(0.5);
  return trial;
}

v1::Trial AsHalf(v1::Trial trial, uint64_t pair) {
  trial.set_pair(pair);
  trial.mutable_measurements(0)->mutable_conditions()->set_paired_tolerance(0.05);
  return trial;
}

// Looks as a live gate does. The host drifts by 30% between turns, and processes differ by `noise`.
v1::Verdict JudgeLookAfterLook(double slowdown, double noise, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  Evidence evidence;
  Sides& sides = evidence.stacks["new"];
  v1::Verdict verdict;
  int run = 0;
  for (const int pairs : {3, 2, 4, 8, 16}) {
    Side& candidate = ++run == 1 ? sides.candidate : sides.rechecks.emplace_back();
    for (int pair = 0; pair < pairs; ++pair) {
      const double ratio = (1 + slowdown) * std::exp(noise * normal(random));
      std::vector<double> before(3);
      std::vector<double> after(3);
      for (size_t turn = 0; turn < before.size(); ++turn) {
        before[turn] = std::exp(0.3 * normal(random));
        after[turn] = before[turn] * ratio;
      }
      const uint64_t id = random();
      (run == 1 ? sides.baseline : sides.recheck_partners)
          .Add(AsHalf(LaunchTrial(run, before), id));
      candidate.Add(AsHalf(LaunchTrial(run, after), id));
    }
    verdict = Judge(evidence, {});
    if (verdict.outcome() != v1::OUTCOME_INCONCLUSIVE) break;
  }
  return verdict;
}

TEST(PairedTest, RepeatedLooksKeepBothRisksAtTheTolerance) {
  std::mt19937_64 random(1);
  std::map<v1::Outcome, int> outcomes;
  for (int gate = 0; gate < 400; ++gate)
    ++outcomes[JudgeLookAfterLook(0.05, 0.03, random).outcome()];
  // Each is promised to be at most 2.5%.
  EXPECT_LE(outcomes[v1::OUTCOME_FAIL], 10);
  EXPECT_LE(outcomes[v1::OUTCOME_PASS], 10);
}

TEST(PairedTest, SeesThroughAHostThatDriftsFarMoreThanTheTolerance) {
  std::mt19937_64 random(2);
  for (int gate = 0; gate < 20; ++gate) {
    const v1::Verdict same = JudgeLookAfterLook(0, 0.01, random);
    EXPECT_EQ(same.outcome(), v1::OUTCOME_PASS);
    EXPECT_GE(same.comparisons(0).candidate_trials(), 5);
    EXPECT_EQ(JudgeLookAfterLook(0.08, 0.01, random).outcome(), v1::OUTCOME_FAIL);
  }
}

TEST(PairedTest, HalvesOfDifferentPairsGetTheUnpairedTolerance) {
  Evidence evidence;
  for (int pair = 1; pair <= 8; ++pair) {
    evidence.stacks["new"].baseline.Add(AsHalf(LaunchTrial(1, {1}), pair));
    evidence.stacks["new"].candidate.Add(AsHalf(LaunchTrial(2, {1.1}), 100 + pair));
  }
  const v1::Verdict verdict = Judge(evidence, {});
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_FALSE(verdict.comparisons(0).paired());
}

v1::Verdict JudgeAcrossAReboot(double seconds, double pace_before, double pace_after) {
  Evidence evidence;
  for (int trial = 0; trial < 8; ++trial) {
    evidence.stacks["default"].baseline.Add(LaunchTrial(1, {1}, pace_before));
    evidence.stacks["default"].candidate.Add(LaunchTrial(2, {seconds}, pace_after));
  }
  return Judge(evidence, {});
}

TEST(HostPaceTest, WhatASlowerHostExplainsIsTakenOutAndSaid) {
  const v1::Verdict verdict = JudgeAcrossAReboot(1.3, 10e-6, 16.9e-6);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_NEAR(verdict.comparisons(0).slowdown(), 0, 1e-5);
  EXPECT_NEAR(verdict.comparisons(0).raw_slowdown(), 0.3, 1e-5);
  EXPECT_NEAR(verdict.comparisons(0).baseline(), 1, 1e-5);
  EXPECT_THAT(Summarise(verdict.caveats()), ElementsAre("host_pace", "slower_host"));
}

TEST(HostPaceTest, AFasterHostHidesNoSlowerDriver) {
  EXPECT_EQ(JudgeAcrossAReboot(1, 16.9e-6, 10e-6).outcome(), v1::OUTCOME_FAIL);
}

TEST(HostPaceTest, AHostThatFollowsItsPaceMoreCloselyThanMostFailsNoStack) {
  const v1::Verdict verdict = JudgeAcrossAReboot(std::pow(2, 0.8), 10e-6, 20e-6);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(verdict.advice(), ElementsAre(testing::HasSubstr("the host ran at another pace")));
  EXPECT_EQ(JudgeAcrossAReboot(1.5 * std::numbers::sqrt2, 10e-6, 20e-6).outcome(),
            v1::OUTCOME_FAIL);
}

TEST(HostPaceTest, ThePaceIsNamedWhereNoiseAlsoLeavesTheSlowdownInDoubt) {
  Evidence evidence;
  for (int trial = 0; trial < 8; ++trial) {
    const double noise = 1 + (0.02 * (trial - 3.5));
    evidence.stacks["default"].baseline.Add(LaunchTrial(1, {noise}, 10e-6));
    evidence.stacks["default"].candidate.Add(
        LaunchTrial(2, {noise * 1.19 * std::numbers::sqrt2}, 20e-6));
  }
  const v1::Verdict verdict = Judge(evidence, {});
  EXPECT_LT(verdict.comparisons(0).slowdown_low(), 0.15);
  EXPECT_THAT(verdict.advice(), ElementsAre(testing::HasSubstr("the host ran at another pace")));
}

// On a host that is twice as slow as the standard one.
v1::Verdict JudgeQueuedLaunch(int baseline_revision, double seconds) {
  const auto trial = [](int run, double sample, int revision) {
    v1::Trial made = LaunchTrial(run, {sample}, 40e-6);
    v1::Measurement& launch = *made.mutable_measurements(0);
    launch.mutable_benchmark()->set_name("launch/async");
    launch.mutable_benchmark()->set_revision(revision);
    launch.mutable_conditions()->set_pace_exponent(revision == 3 ? 0.6F : 0.9F);
    return made;
  };
  Evidence evidence;
  for (int count = 0; count < 8; ++count) {
    evidence.stacks["default"].baseline.Add(trial(1, 1, baseline_revision));
    evidence.stacks["default"].candidate.Add(trial(2, seconds, 3));
  }
  return Judge(evidence, {});
}

TEST(HostPaceTest, AQueuedLaunchIsComparedWithABaselineThatHadTheEarlierExponent) {
  const v1::Verdict unchanged = JudgeQueuedLaunch(2, 1);
  EXPECT_EQ(unchanged.outcome(), v1::OUTCOME_PASS);
  ASSERT_EQ(unchanged.comparisons_size(), 1);
  EXPECT_NEAR(unchanged.comparisons(0).slowdown(), 0, 1e-5);
  EXPECT_EQ(JudgeQueuedLaunch(2, 1.25).outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(JudgeQueuedLaunch(1, 1.25).comparisons(), testing::IsEmpty());
}

TEST(HostPaceTest, ASideWithoutItsPaceIsComparedAsMeasured) {
  EXPECT_NEAR(JudgeAcrossAReboot(1.1, 0, 80e-6).comparisons(0).slowdown(), 0.1, 1e-5);
  EXPECT_NEAR(JudgeAcrossAReboot(1.1, 80e-6, 0).comparisons(0).slowdown(), 0.1, 1e-5);
}

std::vector<std::string> ChangesBetween(const std::string& before, const std::string& after) {
  std::vector<std::string> changes;
  for (const FactChange& change :
       DiffVersions(FromText<v1::Stack>(before), FromText<v1::Stack>(after)))
    changes.push_back(absl::StrFormat("%s: %s -> %s", change.name, change.before, change.after));
  return changes;
}

TEST(StackFactsTest, WhatAnOlderRunLacksIsNoChangeAndAnotherBuildIs) {
  const std::string old =
      "versions {key: 'cuda' value: '12.8'} versions {key: 'cublas' value: '12.9.2'}";
  const std::string now =
      R"(revision: 1 versions {key: 'cuda' value: '12.9'} versions {key: 'cublas' value: '12.9.2'}
                             versions {key: 'libcuda' value: '580.1'})";
  const std::string built = now + " builds {key: 'cublas' value: 'aaaaaaaaaa'}";
  EXPECT_THAT(ChangesBetween(old, built), IsEmpty());
  EXPECT_THAT(ChangesBetween(built, now + " builds {key: 'cublas' value: 'bbbbbbbbbb'}"),
              ElementsAre("cublas: 12.9.2, build aaaaaaaa -> 12.9.2, build bbbbbbbb"));
}

}  // namespace
}  // namespace gpugate
