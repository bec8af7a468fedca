#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gate/run_selection.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

TEST(NodeSelectorTest, TakesAnyNameAndEveryFact) {
  const auto node = FromText<v1::Node>(R"(
      name: 'gpu-17' labels { key: 'rack' value: 'a' }
      inventory { gpus { model: 'NVIDIA H200' }
                  default_stack { versions { key: 'driver' value: '570.1' } } })");
  for (const char* text :
       {"", "gpu-1*", "x, gpu-17", "rack=a,model=*H200", "zone!=b", "driver=57*"}) {
    EXPECT_TRUE(NodeSelector::Parse(text)->Matches(node)) << text;
  }
  for (const char* text : {"gpu-1", "gpu-17,rack=b", "rack!=a", "zone=*"}) {
    EXPECT_FALSE(NodeSelector::Parse(text)->Matches(node)) << text;
  }
  for (const char* text : {"rack=", "=a", "a,,b", "rack==a"}) {
    EXPECT_THAT(ErrorOf(NodeSelector::Parse(text)), HasSubstr(text));
  }
}

class RunSelectionTest : public testing::Test {
 protected:
  void AddRun(const std::string& stack, const std::string& driver,
              const std::string& suite = "quick") {
    const auto entry = stacks_.try_emplace(stack + driver, stacks_.size(), v1::Stack()).first;
    auto& [id, stored] = entry->second;
    stored.set_name(stack);
    (*stored.mutable_versions())["driver"] = driver;
    history_.push_back({.run = static_cast<int>(history_.size()) + 1,
                        .node = "n",
                        .suite = suite,
                        .stack_id = id,
                        .stack = &stored});
  }

  // Such as "1 2 | 3; 4 | 5", or the error.
  std::string Select(const std::string& baseline, const std::string& candidate) const {
    const auto choices =
        SelectRuns(history_, *TrialSelector::Parse(baseline), *TrialSelector::Parse(candidate));
    if (!choices.ok()) return ErrorOf(choices);
    const auto run = [](std::string* out, const TrialSet* set) { absl::StrAppend(out, set->run); };
    return absl::StrJoin(*choices, "; ", [&](std::string* out, const RunChoice& choice) {
      absl::StrAppend(out, absl::StrJoin(choice.baseline, " ", run), " | ",
                      absl::StrJoin(choice.candidate, " ", run));
    });
  }

  std::map<std::string, std::pair<int, v1::Stack>> stacks_;
  std::vector<TrialSet> history_;
};

TEST_F(RunSelectionTest, PoolsRunsOfTheLatestStackOnly) {
  for (const char* driver : {"570.1", "570.2", "570.2", "580.1", "580.2"})
    AddRun("default", driver);
  EXPECT_EQ(Select("driver=570.*", "driver=580.*"), "2 3 | 5");
}

TEST_F(RunSelectionTest, NeverPutsATrialOnBothSides) {
  for (int run = 0; run < 3; ++run) AddRun("default", "580");
  EXPECT_EQ(Select("driver=580", "driver=580"), "1 2 3 | ");
  EXPECT_EQ(Select("run=1", "driver=580"), "1 | 2 3");
  EXPECT_EQ(Select("driver=580", "run=3"), "1 2 | 3");
}

TEST_F(RunSelectionTest, PairsStacksByNameAndRefusesToGuess) {
  for (const char* driver : {"570", "580"}) {
    for (const char* stack : {"a", "b"}) AddRun(stack, driver);
  }
  EXPECT_EQ(Select("driver=570", "driver=580"), "1 | 3; 2 | 4");
  AddRun("c", "580");
  EXPECT_THAT(Select("driver=570", "stack=c"), HasSubstr("any of a, b; add stack=NAME"));
  EXPECT_EQ(Select("driver=570,stack=b", "stack=c"), "2 | 5");
}

TEST_F(RunSelectionTest, PrefersABaselineOfTheSameSuite) {
  AddRun("default", "570", "quick");
  AddRun("default", "570", "other");
  AddRun("default", "580", "quick");
  EXPECT_EQ(Select("driver=570", "driver=580"), "1 | 3");
}

TEST_F(RunSelectionTest, LinksAreComparedOnlyWhenTheirRunIsNamed) {
  AddRun("default", "570");
  AddRun("default", "580");
  AddRun("default", "580", "links");
  EXPECT_EQ(Select("driver=570", "driver=580"), "1 | 2");
  EXPECT_EQ(Select("driver=570", "run=3"), "1 | 3");
}

TEST_F(RunSelectionTest, NightlyRunsDoNotCrowdOutAnotherSuite) {
  AddRun("default", "580", "full");
  for (int night = 0; night < 9; ++night) AddRun("default", "580");
  EXPECT_EQ(Select("driver=570", "driver=580"), " | 1 3 4 5 6 7 8 9 10");
}

}  // namespace
}  // namespace gpugate
