#include "gate/judge.h"

#include <functional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/support/recording.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

using Edit = std::function<void(v1::Trial&)>;

// GPUs "A" and "B", each with a GPU-bound and a host-bound benchmark that wobble by 0.1%.
void AddTrials(Side& side, const std::string& node, const Edit& edit = {}, int count = 8) {
  for (int number = 1; number <= count; ++number) {
    std::string text = absl::StrFormat("node: '%s' number: %d", node, number);
    for (const char* gpu : {"A", "B"}) {
      absl::StrAppendFormat(&text, R"(
          gpus { uuid: '%1$s' model: 'H100' pci_bus_id: 'slot-%1$s' }
          measurements { gpus: '%1$s' status: STATUS_OK samples: %2$f benchmark {
            name: 'gemm/8' unit: 'FLOP/s' better: BETTER_HIGHER bound: BOUND_GPU tolerance: 0.03 } }
          measurements { gpus: '%1$s' status: STATUS_OK samples: %2$f benchmark {
            name: 'launch' unit: 's' better: BETTER_LOWER bound: BOUND_HOST tolerance: 0.5 } })",
                            gpu, 100 + (0.1 * (number % 3)));
    }
    auto trial = FromText<v1::Trial>(text);
    if (edit) edit(trial);
    side.Add(trial);
  }
}

// Edits GPU B's GEMM.
Edit OnB(const std::function<void(v1::Measurement&)>& edit) {
  return [edit](v1::Trial& trial) { edit(*trial.mutable_measurements(2)); };
}

Edit SlowB(double fraction) {
  return OnB([fraction](v1::Measurement& gemm) { SlowDown(gemm, fraction); });
}

Edit EndB(v1::Status status) {
  return OnB([status](v1::Measurement& gemm) {
    gemm.set_status(status);
    gemm.clear_samples();
  });
}

void DropResultsOfB(v1::Trial& trial) { trial.mutable_measurements()->DeleteSubrange(2, 2); }

void ReplaceB(v1::Trial& trial) {
  trial.mutable_gpus(1)->set_uuid("new");
  for (const int i : {2, 3}) trial.mutable_measurements(i)->set_gpus(0, "new");
}

// Half of its trials are 8% slower.
void UnsteadyB(v1::Trial& trial) { SlowB(0.08 * (trial.number() % 2))(trial); }

class JudgeTest : public testing::Test {
 protected:
  JudgeTest() { AddTrials(sides_.baseline, "n"); }

  v1::Verdict JudgeWith(const Edit& edit, int trials = 8) {
    sides_.candidate = Side();
    AddTrials(sides_.candidate, "n", edit, trials);
    return Judge(evidence_, {});
  }

  Evidence evidence_;
  Sides& sides_ = evidence_.stacks["default"];
};

TEST_F(JudgeTest, HalfTheRateIsAHundredPercentSlower) {
  const v1::Verdict verdict =
      JudgeWith(OnB([](auto& gemm) { gemm.set_samples(0, gemm.samples(0) / 2); }));
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
  const v1::Comparison& worst = verdict.comparisons(0);
  EXPECT_THAT(worst.subject().gpus(), ElementsAre("B"));
  EXPECT_NEAR(worst.slowdown(), 1, 1e-9);
  EXPECT_NEAR(worst.baseline(), 100.1, 0.05);
  EXPECT_NEAR(worst.candidate(), 50.05, 0.05);
}

TEST_F(JudgeTest, ClearChangeInsideTheToleranceIsListedAndPasses) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    for (const int gemm : {0, 2}) SlowDown(*trial.mutable_measurements(gemm), 0.02);
  });
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(verdict.comparisons(0).assessment(), v1::ASSESSMENT_TOLERATED);
}

// GPU B's GEMM has this fingerprint, and A's the usual one.
Edit FingerprintB(uint64_t digest, float error) {
  return [=](v1::Trial& trial) {
    *trial.mutable_measurements(0)->mutable_fingerprint() =
        FromText<v1::ResultFingerprint>("digest: 1 error: 0.001");
    trial.mutable_measurements(2)->mutable_fingerprint()->set_digest(digest);
    trial.mutable_measurements(2)->mutable_fingerprint()->set_error(error);
  };
}

TEST_F(JudgeTest, ResultsAreIdenticalOrRoundedOtherwiseOrLessAccurate) {
  sides_.baseline = Side();
  AddTrials(sides_.baseline, "n", FingerprintB(1, 0.001F));
  const v1::Verdict same = JudgeWith(FingerprintB(1, 0.001F));
  ASSERT_THAT(same.answers(), SizeIs(1));
  EXPECT_EQ(same.answers(0).finding(), v1::Answer::FINDING_IDENTICAL);
  EXPECT_EQ(same.answers(0).places(), 2);

  const v1::Verdict rounded = JudgeWith(FingerprintB(2, 0.0019F));
  EXPECT_EQ(rounded.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(rounded.caveats()), ElementsAre("changed_rounding"));

  const v1::Verdict worse = JudgeWith(FingerprintB(2, 0.0021F));
  EXPECT_EQ(worse.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(Summarise(worse.failures()), ElementsAre("less_accurate n B gemm/8"));
}

TEST_F(JudgeTest, AttentionsGradientsAreJudgedByTheirErrorAlone) {
  const auto gradients = [](uint64_t digest, float error) -> Edit {
    return [=](v1::Trial& trial) {
      FingerprintB(digest, error)(trial);
      for (const int i : {0, 2})
        trial.mutable_measurements(i)->mutable_benchmark()->set_name("attention/causal/backward");
    };
  };
  sides_.baseline = Side();
  for (const char* node : {"m", "n"}) AddTrials(sides_.baseline, node, gradients(1, 0.001F));
  const auto failures = [&](float error) {
    sides_.candidate = Side();
    AddTrials(sides_.candidate, "m", gradients(1, 0.001F));
    AddTrials(sides_.candidate, "n", gradients(2, error));
    return Summarise(Judge(evidence_, {}).failures());
  };
  EXPECT_THAT(failures(0.001F), IsEmpty());
  EXPECT_THAT(failures(0.003F), ElementsAre("less_accurate n B attention/causal/backward"));
}

TEST_F(JudgeTest, GpuThatDisagreesWithItsPeersOnOneStackIsNamed) {
  AddTrials(sides_.baseline, "m");
  AddTrials(sides_.candidate, "m", FingerprintB(1, 0.001F));
  AddTrials(sides_.candidate, "n", FingerprintB(2, 0.001F));
  EXPECT_THAT(Summarise(Judge(evidence_, {}).failures()), ElementsAre("odd_output n B gemm/8"));

  sides_.candidate.Forget("n");
  AddTrials(sides_.candidate, "n", [](v1::Trial& trial) {
    FingerprintB(2, 0.001F)(trial);
    (*trial.mutable_stack()->mutable_versions())["cublas"] = "13.1";
  });
  EXPECT_THAT(Judge(evidence_, {}).failures(), IsEmpty());
}

// As an agent reports them, over ten seconds.
Edit CrcErrorsOfB(int count) {
  return [count](v1::Trial& trial) {
    trial.set_watched_seconds(10);
    *trial.add_corrected_errors() = FromText<v1::CorrectedErrors>(absl::StrCat(
        "gpu: 'B' source: 'nvlink' kind: 'CRC errors' faulty_rate: 100 count: ", count));
    if (count < 1000) return;
    *trial.add_measurements() = FromText<v1::Measurement>(
        "gpus: 'B' status: STATUS_ERROR benchmark { name: 'health/nvlink/corrected' }");
  };
}

TEST_F(JudgeTest, CorrectedErrorsAreJudgedByTheirRateAgainstTheBaseline) {
  EXPECT_THAT(JudgeWith(CrcErrorsOfB(1)).caveats(), IsEmpty());
  const v1::Verdict rising = JudgeWith(CrcErrorsOfB(500));
  EXPECT_EQ(rising.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(rising.caveats()), ElementsAre("more_errors"));
  EXPECT_EQ(JudgeWith(CrcErrorsOfB(2000)).outcome(), v1::OUTCOME_FAIL);

  const auto with_waiver = [this](const std::string& benchmark) {
    const auto rules = FromText<v1::Policy>(
        "waivers { reason: 'known' expire_time { seconds: 99 } target { benchmark: '" + benchmark +
        "' } }");
    return Judge(evidence_, {.rules = rules}).outcome();
  };
  EXPECT_EQ(with_waiver("*"), v1::OUTCOME_FAIL);
  EXPECT_EQ(with_waiver("health/nvlink/corrected"), v1::OUTCOME_PASS);

  AddTrials(sides_.baseline, "n", CrcErrorsOfB(1500));
  const v1::Verdict as_before = JudgeWith(CrcErrorsOfB(2000));
  EXPECT_EQ(as_before.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(as_before.caveats()), Contains("old_errors"));
  EXPECT_EQ(JudgeWith(CrcErrorsOfB(4000)).outcome(), v1::OUTCOME_FAIL);
}

Edit StrayB(const std::set<int>& trials) {
  return [trials](v1::Trial& trial) { SlowB(trials.contains(trial.number()) ? 9 : 0)(trial); };
}

TEST_F(JudgeTest, OneStrayTrialIsListedAndMeasuredAgainWherePossible) {
  const v1::Verdict from_a_file = JudgeWith(StrayB({4}));
  EXPECT_EQ(from_a_file.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(from_a_file.not_covered()), ElementsAre("stray_trial n B gemm/8"));
  EXPECT_THAT(Summarise(from_a_file.caveats()), ElementsAre("stray_trial"));

  evidence_.measurable_nodes = {"n"};
  EXPECT_EQ(JudgeWith(StrayB({4})).outcome(), v1::OUTCOME_INCONCLUSIVE);
  AddTrials(sides_.rechecks.emplace_back(), "n");
  const v1::Verdict again = JudgeWith(StrayB({4}));
  EXPECT_EQ(again.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(again.not_covered(0).message(), HasSubstr("1 of 16 trials"));
}

TEST_F(JudgeTest, SecondLookAddsToTheStraysOfTheFirst) {
  evidence_.measurable_nodes = {"n"};
  AddTrials(sides_.rechecks.emplace_back(), "n", StrayB({2}));
  const v1::Comparison worst = JudgeWith(StrayB({5})).comparisons(0);
  EXPECT_EQ(worst.assessment(), v1::ASSESSMENT_SUSPECT);
  EXPECT_TRUE(worst.intermittent());
  EXPECT_EQ(worst.stray_trials(), 2);
  EXPECT_EQ(worst.trials_seen(), 16);

  sides_.rechecks.clear();
  for (int look = 0; look < kMostRechecks; ++look) AddTrials(sides_.rechecks.emplace_back(), "n");
  EXPECT_EQ(JudgeWith(StrayB({1, 2, 3, 4, 5, 6})).outcome(), v1::OUTCOME_INCONCLUSIVE);
}

TEST_F(JudgeTest, CandidateCannotLoosenItsOwnTolerance) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    for (auto& measurement : *trial.mutable_measurements()) {
      measurement.mutable_benchmark()->set_tolerance(9);
    }
    SlowB(0.1)(trial);
  });
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
}

TEST_F(JudgeTest, SuspectIsSettledByFreshTrialsAlone) {
  EXPECT_EQ(JudgeWith(UnsteadyB).outcome(), v1::OUTCOME_INCONCLUSIVE);
  AddTrials(sides_.rechecks.emplace_back(), "n");
  EXPECT_EQ(JudgeWith(UnsteadyB).outcome(), v1::OUTCOME_PASS);
  AddTrials(sides_.rechecks.front() = Side(), "n", SlowB(0.06));
  EXPECT_EQ(JudgeWith(UnsteadyB).outcome(), v1::OUTCOME_FAIL);
}

// Both GPUs' GEMM, with the clock that was counted and the one that the driver reported.
Edit AtClock(double slowdown, int counted, int reported = 1980) {
  return [=](v1::Trial& trial) {
    for (const int index : {0, 2}) {
      v1::Measurement& gemm = *trial.mutable_measurements(index);
      SlowDown(gemm, slowdown);
      gemm.mutable_conditions()->set_counted_sm_clock_mhz(counted);
      gemm.mutable_conditions()->set_sm_clock_mhz(reported);
    }
  };
}

// The figures are an H100's, before and after heavy work.
class ClockStepTest : public JudgeTest {
 protected:
  ClockStepTest() { AddTrials(sides_.baseline = Side(), "n", AtClock(0, 1705)); }
};

TEST_F(ClockStepTest, NeitherPassesNorFailsUntilTheClockIsBack) {
  const Edit stepped = AtClock(0.041, 1636);
  const v1::Verdict verdict = JudgeWith(stepped);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(verdict.advice(), ElementsAre(HasSubstr("gemm/8: the GPU's clock fell")));

  AddTrials(sides_.rechecks.emplace_back(), "n", stepped);
  EXPECT_EQ(JudgeWith(stepped).outcome(), v1::OUTCOME_INCONCLUSIVE);
  AddTrials(sides_.rechecks.emplace_back(), "n", AtClock(0, 1705));
  EXPECT_EQ(JudgeWith(stepped).outcome(), v1::OUTCOME_PASS);
}

TEST_F(ClockStepTest, ExcusesNoOtherSlowdown) {
  EXPECT_EQ(JudgeWith(AtClock(0.041, 1705)).outcome(), v1::OUTCOME_FAIL) << "more cycles";
  EXPECT_EQ(JudgeWith(AtClock(0.085, 1636)).outcome(), v1::OUTCOME_FAIL) << "more cycles too";
  EXPECT_EQ(JudgeWith(AtClock(0.066, 1600)).outcome(), v1::OUTCOME_FAIL) << "a larger fall";
  EXPECT_EQ(JudgeWith(AtClock(0.041, 1636, 1905)).outcome(), v1::OUTCOME_FAIL) << "a known fall";
  EXPECT_EQ(JudgeWith(AtClock(0.041, 0)).outcome(), v1::OUTCOME_FAIL) << "not counted";
}

TEST_F(JudgeTest, RecheckCannotOverturnAFailure) {
  AddTrials(sides_.rechecks.emplace_back(), "n");
  EXPECT_EQ(JudgeWith(SlowB(0.1)).outcome(), v1::OUTCOME_FAIL);
}

TEST_F(JudgeTest, TooFewTrialsNeverPass) {
  const v1::Verdict verdict = JudgeWith({}, 2);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(Summarise(verdict.missing_evidence()), Contains("too_few_trials n A gemm/8"));
}

TEST_F(JudgeTest, OneWrongResultFailsTheGate) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    if (trial.number() == 5) EndB(v1::STATUS_WRONG)(trial);
  });
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(Summarise(verdict.failures()), ElementsAre("wrong_result n B gemm/8"));
}

TEST_F(JudgeTest, SkipFailsOnlyIfTheBenchmarkUsedToWork) {
  EXPECT_THAT(Summarise(JudgeWith(EndB(v1::STATUS_SKIPPED)).failures()),
              ElementsAre("lost_benchmark n B gemm/8"));
  AddTrials(sides_.baseline = Side(), "n", EndB(v1::STATUS_SKIPPED));
  const v1::Verdict verdict = JudgeWith(EndB(v1::STATUS_SKIPPED));
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(verdict.not_covered()), ElementsAre("skipped n B gemm/8"));
}

TEST_F(JudgeTest, LostGpuFailsTheGate) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    DropResultsOfB(trial);
    trial.mutable_gpus()->RemoveLast();
  });
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(Summarise(verdict.failures()), ElementsAre("lost_gpu n B"));
}

TEST_F(JudgeTest, HiddenGpuIsNotLostButIsNoPassUnlessTheRunLeftItOut) {
  const Edit hide = [](v1::Trial& trial) {
    DropResultsOfB(trial);
    trial.mutable_gpus(1)->set_hidden(true);
  };
  const v1::Verdict verdict = JudgeWith(hide);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(Summarise(verdict.missing_evidence()), ElementsAre("hidden_gpu n B"));

  evidence_.only_first_gpus = true;
  const v1::Verdict narrowed = JudgeWith(hide);
  EXPECT_EQ(narrowed.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(narrowed.caveats()), ElementsAre("left_out"));
  EXPECT_EQ(narrowed.compared_results(), 2);
  EXPECT_EQ(narrowed.baseline_results(), 4);
}

TEST_F(JudgeTest, GpuThatWasNeverMeasuredIsNoPass) {
  EXPECT_THAT(Summarise(JudgeWith(DropResultsOfB).missing_evidence()),
              ElementsAre("not_measured n B gemm/8", "not_measured n B launch"));
}

TEST_F(JudgeTest, ReplacedGpuIsComparedWithItsModel) {
  for (const char* peer : {"p1", "p2", "p3"}) AddTrials(sides_.baseline, peer);
  EXPECT_EQ(JudgeWith(ReplaceB).outcome(), v1::OUTCOME_PASS);
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    ReplaceB(trial);
    SlowB(0.2)(trial);
  });
  EXPECT_THAT(verdict.failures(), IsEmpty());
  EXPECT_EQ(verdict.comparisons(0).assessment(), v1::ASSESSMENT_REGRESSED);
  EXPECT_TRUE(verdict.comparisons(0).against_model());
}

TEST_F(JudgeTest, GpuOfAnUnknownModelIsNoPass) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    ReplaceB(trial);
    trial.mutable_gpus(1)->set_model("B200");
  });
  EXPECT_THAT(Summarise(verdict.missing_evidence()), ElementsAre("no_baseline n new"));
}

TEST_F(JudgeTest, RaisedRevisionIsNotCoveredAndAnotherSizeIsNoPass) {
  const v1::Verdict revised = JudgeWith(OnB([](v1::Measurement& gemm) {
    gemm.mutable_benchmark()->set_revision(2);
    SlowDown(gemm, 1);
  }));
  EXPECT_EQ(revised.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(revised.not_covered()), ElementsAre("revision_changed n B gemm/8"));
  const v1::Verdict resized =
      JudgeWith(OnB([](v1::Measurement& gemm) { gemm.mutable_benchmark()->set_name("gemm/4"); }));
  EXPECT_THAT(Summarise(resized.missing_evidence()), ElementsAre("not_measured n B gemm/8"));

  const v1::Verdict shrunk_at_times = JudgeWith([](v1::Trial& trial) {
    if (trial.number() > 5)
      trial.mutable_measurements(2)->mutable_benchmark()->set_name("gemm/8@4");
  });
  EXPECT_THAT(Summarise(shrunk_at_times.missing_evidence()),
              ElementsAre("size_changed n B gemm/8"));

  const v1::Verdict other_unit =
      JudgeWith(OnB([](v1::Measurement& gemm) { gemm.mutable_benchmark()->set_unit("B/s"); }));
  EXPECT_THAT(Summarise(other_unit.missing_evidence()), ElementsAre("revision_changed n B gemm/8"));
}

TEST_F(JudgeTest, SilentNodeIsNoPass) {
  evidence_.expected_nodes = {"n", "silent"};
  EXPECT_THAT(Summarise(JudgeWith({}).missing_evidence()), ElementsAre("no_candidate silent"));
}

TEST_F(JudgeTest, NamesAChangedComponentThatNothingExercised) {
  const v1::Verdict verdict = JudgeWith([](v1::Trial& trial) {
    *trial.mutable_stack() = FromText<v1::Stack>(
        "versions { key: 'cudnn' value: '9' } versions { key: 'driver' value: '580' }");
  });
  ASSERT_THAT(verdict.stack_changes(), SizeIs(2));
  EXPECT_TRUE(verdict.stack_changes(0).unexercised());
  EXPECT_FALSE(verdict.stack_changes(1).unexercised());
}

TEST_F(JudgeTest, OneSlowGpuIsNotItsWholeModel) {
  for (const v1::Verdict verdict = JudgeWith(SlowB(1));
       const v1::Comparison& one : verdict.comparisons())
    EXPECT_EQ(one.assessment() == v1::ASSESSMENT_REGRESSED, !one.subject().node().empty());
}

// Nodes whose GEMMs have slowed by `slowdown(node)`.
v1::Verdict JudgeFleet(int nodes, const std::function<double(int)>& slowdown) {
  Evidence evidence;
  Sides& sides = evidence.stacks["default"];
  for (int node = 0; node < nodes; ++node) {
    AddTrials(sides.baseline, absl::StrCat(node));
    AddTrials(sides.candidate, absl::StrCat(node), [&](v1::Trial& trial) {
      for (const int gemm : {0, 2}) SlowDown(*trial.mutable_measurements(gemm), slowdown(node));
    });
  }
  return Judge(evidence, {});
}

TEST(BootSpreadTest, GpusThatOnlyGotSlowerWidenNothing) {
  for (const int percent : {5, 25, 45, 55, 70}) {
    EXPECT_EQ(JudgeFleet(20, [=](int node) { return 5 * node < percent ? 0.04 : 0; }).outcome(),
              v1::OUTCOME_FAIL)
        << percent;
  }
}

TEST(BootSpreadTest, GpusThatMoveBothWaysAlikeAreHealthy) {
  const auto two_each_way = [](double shift) {
    return JudgeFleet(40, [=](int node) {
      if (node >= 4) return 0.0;
      return node < 2 ? shift : -shift;
    });
  };
  const v1::Verdict verdict = two_each_way(0.04);
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(verdict.caveats()), ElementsAre("smallest_visible"));
  EXPECT_EQ(two_each_way(0.1).outcome(), v1::OUTCOME_FAIL);
}

}  // namespace
}  // namespace gpugate
