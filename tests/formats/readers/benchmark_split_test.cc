#include "formats/readers/benchmark_split.h"

#include <deque>
#include <functional>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "formats/readers/results_csv.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

class BenchmarkSplitTest : public testing::Test {
 protected:
  // The extra cells of a row, and its value before 0.5% of noise.
  using RowMaker = std::function<std::pair<std::string, double>(int row)>;

  std::string Csv(std::string_view columns, int rows, const RowMaker& make) {
    std::string csv = absl::StrCat("benchmark,unit,value,", columns, "\n");
    for (int row = 0; row < rows; ++row) {
      const auto [cells, value] = make(row);
      absl::StrAppend(&csv, "d,it/s,", value * std::normal_distribution(1.0, 0.005)(random_), ",",
                      cells, "\n");
    }
    return csv;
  }

  // The names on the last side.
  std::set<std::string> Split(const std::vector<std::string>& csvs,
                              const std::vector<std::string>& chosen = {}) {
    Vocabulary vocabulary;
    std::deque<ResultRows> sides;
    std::vector<ResultRows*> pointers;
    for (size_t i = 0; i < csvs.size(); ++i) {
      pointers.push_back(&sides.emplace_back(vocabulary));
      sides[i].StartFile();
      EXPECT_EQ(ErrorOf(ReadResultsCsv(csvs[i], "a.csv", {}, sides[i])), "");
    }
    const absl::StatusOr<std::vector<std::string>> notes = SplitBenchmarks(pointers, chosen);
    notes_ = notes.ok() ? absl::StrJoin(*notes, "\n") : ErrorOf(notes);
    std::set<std::string> names;
    sides.back().ForEachTrial([&](const v1::Trial& trial, size_t /*file*/) {
      for (const v1::Measurement& result : trial.measurements())
        names.insert(result.benchmark().name());
    });
    return names;
  }

  // Five batch sizes, of which the first has the given value.
  std::string Batches(double first, int rows = 20) {
    return Csv("batch", rows, [&](int row) {
      return std::pair(absl::StrCat(1 << (row % 5)), row % 5 == 0 ? first : 1000);
    });
  }

  std::mt19937 random_{1};
  std::string notes_;
};

TEST_F(BenchmarkSplitTest, SlowdownAtOneBatchSizeFailsTheComparison) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  WriteFile(folder.path() / "before.csv", Batches(1000));
  WriteFile(folder.path() / "after.csv", Batches(700));
  const Finished compared =
      RunProgram({"gpugate", "compare", folder.path() / "before.csv", folder.path() / "after.csv"});
  EXPECT_EQ(compared.status, 1) << compared;
  EXPECT_THAT(compared.out, HasSubstr("d/batch=1 "));
  EXPECT_THAT(compared.out + compared.err, HasSubstr("the column \"batch\" splits d"));
}

TEST_F(BenchmarkSplitTest, EitherSideCanShowTheDifference) {
  EXPECT_THAT(Split({Batches(700), Batches(1000)}), SizeIs(5));
  EXPECT_THAT(Split({Batches(700)}), SizeIs(5));
}

TEST_F(BenchmarkSplitTest, SidesMaySpellAColumnDifferently) {
  const auto side = [&](const char* column, const char* small, const char* large) {
    return Csv(column, 8, [&](int row) {
      return row % 2 == 0 ? std::pair(small, 100) : std::pair(large, 200);
    });
  };
  EXPECT_THAT(Split({side("batch_size", "8", "1024"), side("Batch Size", "8.0", "\"1,024\"")}),
              ElementsAre("d/batch_size=1024", "d/batch_size=8"));
}

TEST_F(BenchmarkSplitTest, SlowdownAtOnePairOfValuesIsFound) {
  const auto grid = [&](double corner) {
    return Csv("len,batch", 75, [&](int row) {
      return std::pair(absl::StrCat(row % 5, ",", row / 5 % 5), row % 25 == 0 ? corner : 1000);
    });
  };
  EXPECT_THAT(Split({grid(1000), grid(700)}), AllOf(SizeIs(25), Contains("d/batch=0/len=0")));
}

TEST_F(BenchmarkSplitTest, ValuesNeedNotBeNumbers) {
  const std::string csv = Csv("pass", 8, [](int row) {
    return row % 2 == 0 ? std::pair("forward", 200) : std::pair("backward", 100);
  });
  EXPECT_THAT(Split({csv}), ElementsAre("d/pass=backward", "d/pass=forward"));
}

TEST_F(BenchmarkSplitTest, NodesCanBeTheRepetitions) {
  const std::string csv = Csv("node,batch", 12, [](int row) {
    return std::pair(absl::StrCat(row / 2, ",", row % 2), 100 + row + (row % 2 * 50));
  });
  EXPECT_THAT(Split({csv}), ElementsAre("d/batch=0", "d/batch=1"));
}

TEST_F(BenchmarkSplitTest, CountersTimesAndNoiseNeverSplit) {
  // The first repetition is slow, and so is the first day.
  const auto side = [&](int driver) {
    return Csv("Repeat No.,when,temperature,driver", 24, [&](int row) {
      return std::pair(absl::StrCat(row % 3, ",2026-01-0", 1 + (row / 12), ",",
                                    60 + (random_() % 6), ",", driver),
                       (row % 3 == 0 ? 900 : 1000) + (row / 12 * 50));
    });
  };
  for (int seed = 0; seed < 50; ++seed) {
    EXPECT_THAT(Split({side(550), side(580)}), ElementsAre("d"));
    EXPECT_THAT(notes_,
                AllOf(Not(HasSubstr("repeat")), Not(HasSubstr("when")), Not(HasSubstr("driver"))));
  }
}

TEST_F(BenchmarkSplitTest, ColumnThatRecordsTheSlowdownDoesNotExplainItAway) {
  const auto side = [&](int throttled) {
    return Csv("clock", 12, [&](int row) {
      return std::pair(row < throttled ? "1400" : "1980", row < throttled ? 700 : 1000);
    });
  };
  for (const auto& [before, after] : {std::pair(0, 6), {2, 9}}) {
    EXPECT_THAT(Split({side(before), side(after)}), ElementsAre("d"));
    EXPECT_THAT(notes_, HasSubstr("\"clock\" varies within d, but its rows were pooled"));
  }
}

TEST_F(BenchmarkSplitTest, SweepWithoutRepetitionsIsNotedAndCanBeSplitByHand) {
  const std::vector<std::string> sides = {Batches(1000, 5), Batches(700, 5)};
  EXPECT_THAT(Split(sides), ElementsAre("d"));
  EXPECT_THAT(notes_, HasSubstr("--split-by 'batch'"));
  EXPECT_THAT(Split(sides, {"Batch"}), SizeIs(5));
  EXPECT_THAT(Split({Batches(700)}, {"none"}), ElementsAre("d"));
  Split(sides, {"bacth"});
  EXPECT_THAT(notes_, HasSubstr("no file has an extra column \"bacth\""));
}

}  // namespace
}  // namespace gpugate
