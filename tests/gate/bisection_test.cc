#include "gate/bisection.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

// Each of `harmful` slows a benchmark of its own, once all of its components are in a mix.
struct PretendStacks {
  absl::StatusOr<v1::CheckReport> Try(const Components& mix, const std::string& only) const {
    if (cannot_load && cannot_load(mix)) return absl::AbortedError("it will not load");
    auto report = FromText<v1::CheckReport>(
        "trials { stack { name: 'good' } } trials {} verdict { outcome: OUTCOME_PASS }");
    for (size_t i = 0; i < harmful.size(); ++i) {
      const std::string benchmark = absl::StrCat("benchmark-", i);
      if (!only.empty() && only != benchmark) continue;
      v1::Comparison& comparison = *report.mutable_verdict()->add_comparisons();
      comparison.mutable_benchmark()->set_name(benchmark);
      if (!std::ranges::includes(mix, harmful[i])) continue;
      comparison.set_assessment(v1::ASSESSMENT_REGRESSED);
      report.mutable_verdict()->set_outcome(v1::OUTCOME_FAIL);
    }
    return report;
  }

  v1::BisectReport Run() const {
    return Bisect(Try(all, "").value(), all, std::bind_front(&PretendStacks::Try, this)).value();
  }

  Components all = {"a", "b", "c", "d", "e", "f", "g"};
  std::vector<Components> harmful;
  std::function<bool(const Components&)> cannot_load;
};

Components CulpritsIn(const v1::BisectReport& report) {
  Components named;
  for (const v1::Culprit& culprit : report.culprits()) named.insert(culprit.component());
  return named;
}

TEST(BisectionTest, FindsExactlyTheCulpritsOfSeveralFaults) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100; ++round) {
    PretendStacks stacks;
    std::vector<std::string> order(stacks.all.begin(), stacks.all.end());
    std::ranges::shuffle(order, random);
    auto next = order.begin();
    for (int fault = 0; fault <= round % 2; ++fault) {
      const auto first = std::exchange(next, next + 1 + static_cast<int>(random() % 3));
      stacks.harmful.emplace_back(first, next);
    }
    const v1::BisectReport report = stacks.Run();
    EXPECT_EQ(report.outcome(), v1::OUTCOME_FAIL);
    EXPECT_EQ(CulpritsIn(report), Components(order.begin(), next));
  }
}

TEST(BisectionTest, GoesRoundAMixThatCannotLoad) {
  // The new "a" needs the new "e".
  const PretendStacks stacks = {.harmful = {{"e"}}, .cannot_load = [](const Components& mix) {
                                  return mix.contains("a") && !mix.contains("e");
                                }};
  const v1::BisectReport report = stacks.Run();
  EXPECT_EQ(report.outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(CulpritsIn(report), Components{"e"});
  EXPECT_THAT(report.message(), HasSubstr("were not tried: a."));
  EXPECT_THAT(report.steps(0).message(), HasSubstr("it will not load"));
}

TEST(BisectionTest, NamesNothingIfTheGoodStackFailsToo) {
  const PretendStacks stacks = {.harmful = {{"a"}}};
  v1::CheckReport whole = stacks.Try(stacks.all, "").value();
  whole.mutable_trials(0)->add_measurements()->set_status(v1::STATUS_WRONG);
  const v1::BisectReport report = Bisect(whole, stacks.all, nullptr).value();
  EXPECT_EQ(report.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(report.culprits(), IsEmpty());
}

}  // namespace
}  // namespace gpugate
