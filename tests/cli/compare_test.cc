#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/inventory/facts.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

constexpr const char* kBefore =
    "benchmark,unit,value\ncopy,GB/s,1250.5\ncopy,GB/s,1251.5\ncopy,GB/s,1249.5\ncopy,GB/"
    "s,1250.5\n";
// 25% slower.
constexpr const char* kAfter =
    "benchmark,unit,value\ncopy,GB/s,1000.4\ncopy,GB/s,1001.2\ncopy,GB/s,999.6\ncopy,GB/s,1000.4\n";

class CompareTest : public testing::Test {
 protected:
  std::string File(const std::string& name, std::string_view contents) const {
    WriteFile(folder_.path() / name, contents);
    return folder_.path() / name;
  }
  Finished Compare(std::string_view before, std::string_view after,
                   std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(),
                 {"gpugate", "compare", File("before.csv", before), File("after.csv", after)});
    return RunProgram(flags);
  }
  Finished WithPolicy(std::string_view policy, std::string_view after = kAfter,
                      const std::string& tolerance = "3%") const {
    return Compare(kBefore, after,
                   {"--policy", File("policy.yaml", policy), "--tolerance", tolerance});
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
};

TEST_F(CompareTest, OwnJsonAndCsvFailAResultWhoseErrorHasGrown) {
  const auto trials = [](const std::string& fingerprint) {
    std::string json;
    for (const char* number : {"1", "2", "3", "4"}) {
      absl::StrAppend(&json, json.empty() ? "" : ",", R"({"node": "n", "number": )", number,
                      R"(, "gpus": [{"uuid": "A", "model": "H100"}],
          "measurements": [{"gpus": ["A"], "status": "STATUS_OK", "samples": [100], "benchmark":
          {"name": "gemm", "unit": "FLOP/s", "better": "BETTER_HIGHER"}, "fingerprint": )",
                      fingerprint, "}]}");
    }
    return R"({"trials": [)" + json + "]}";
  };
  const std::string before = trials(R"({"digest": "1", "error": 0.001})");
  EXPECT_EQ(Compare(before, before).status, 0);
  const Finished worse = Compare(before, trials(R"({"digest": "2", "error": 0.01})"));
  EXPECT_EQ(worse.status, 1) << worse;
  EXPECT_THAT(worse.out, HasSubstr("more than doubled"));

  for (const std::string conditions : {"", R"(, "conditions": {"sm_clock_mhz": 1980})"}) {
    const auto as_csv = [&](const std::string& fingerprint) {
      return RunProgram({"gpugate", "convert", File("own.json", trials(fingerprint + conditions))})
          .out;
    };
    const std::string first = as_csv(R"({"digest": "1", "error": 0.001})");
    EXPECT_EQ(Compare(first, first).status, 0);
    EXPECT_THAT(Compare(first, as_csv(R"({"digest": "2", "error": 0.01})")).out,
                HasSubstr("more than doubled"));
  }
  EXPECT_THAT(Compare(before, trials("null")).out, HasSubstr("Accuracy was not compared"));
}

TEST_F(CompareTest, FileAsPeopleSaveItGivesTheSameVerdict) {
  const Finished clean = Compare(kBefore, kAfter);
  EXPECT_EQ(clean.status, 1);
  EXPECT_THAT(clean.out, testing::ContainsRegex(R"(copy +\+25.0%)"));
  const std::string european = absl::StrReplaceAll(kAfter, {{",", ";"}, {".", ","}});
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string_view(kAfter)) utf16 += std::string{c, '\0'};
  for (const std::string& variant : {
           european,
           utf16,
           absl::AsciiStrToUpper(kAfter),
           absl::StrReplaceAll(european, {{"1000,", "1.000,"}, {"1001,", "1\u00a0001,"}}),
           "\ufeffBandwidth, \"new\" driver\r\n\r\n" +
               absl::StrReplaceAll(kAfter, {{"\n", "\r\n,,\r\n"}}),
           absl::StrReplaceAll(kAfter, {{",", "\t"}, {"\n", "\r"}}),
           std::string("Value,notes,Benchmark,Unit\n1.0004e12,\"a,\nb\",copy,B/"
                       "s\n\"1,001,200\",,copy,MB/s\n0.9996,,copy,TB/s\n8003.2,,copy,Gb/s"),
       }) {
    EXPECT_EQ(Compare(kBefore, variant).out, clean.out) << variant;
  }
}

TEST_F(CompareTest, PastedSpacesAndThousandsAreReadExactly) {
  const std::string csv = File("a.csv", "benchmark;unit;value\na b;s;8.140\na\u00a0b;s;0,5\n");
  EXPECT_THAT(RunProgram({"gpugate", "convert", csv}).out,
              AllOf(HasSubstr(",1,default,a b,1,,s,lower,gpu,10%,ok,,8140,"),
                    HasSubstr(",2,default,a b,")));
  EXPECT_EQ(WithPolicy("tolerances:\r- tolerance:\u00a030%\r").status, 0);
}

TEST_F(CompareTest, BadOrAmbiguousFileGetsItsLineAndCause) {
  const auto with_row = [&](const std::string& row) {
    return Compare(kBefore, "\nbenchmark,unit,value\n" + row);
  };
  for (const char* value : {"0", "-1", "nan", "inf", "1e999", "", "fast", "0x10", "1.2.3"}) {
    ExpectRefusal(with_row(absl::StrCat("copy,GB/s,", value)),
                  absl::StrCat("after.csv:3: value \"", value, "\" is not"));
  }
  ExpectRefusal(with_row("copy,GB/s,\"1,234\""),
                "after.csv:3: value \"1,234\" may have decimals or thousands");
  ExpectRefusal(with_row("copy,GB/s,1,5"), "after.csv:3: this row has 4 cells");
  ExpectRefusal(with_row("copy,GB/s,1.5\ncopy,GB/s,\"1,5\""),
                R"(after.csv:4: value "1,5" does not use ".")");
  ExpectRefusal(with_row("copy,ms,1"), "after.csv:3: \"copy\" is in s here, and in B/s elsewhere");
  ExpectRefusal(with_row("loss,nats,1"),
                "after.csv:3: unit \"nats\" does not say which way is better");
  ExpectRefusal(with_row("\"copy,GB/s,1"), "after.csv:3: a quote is never closed");
  ExpectRefusal(with_row(""), "no rows under the header");
  ExpectRefusal(Compare(kBefore, "benchmark,value\n"),
                "after.csv:1: the header has no column \"unit\"");
  ExpectRefusal(Compare(kBefore, "{\"trials\": 1}"), "after.csv: ");
  const std::string doubtful = File("doubtful.csv", "benchmark;unit;value\ncopy;s;1.234\n");
  ExpectRefusal(RunProgram({"gpugate", "convert", doubtful}), "--decimal");
  EXPECT_THAT(RunProgram({"gpugate", "convert", doubtful, "--decimal", "comma"}).out,
              HasSubstr(",1234,"));
}

TEST_F(CompareTest, PolicyOutranksTheFlagWhichOutranksTheBaselinesColumn) {
  const auto with_tolerance = [](const char* csv) {
    return absl::StrReplaceAll(csv, {{"benchmark", "tolerance,benchmark"}, {"copy", "30%,copy"}});
  };
  EXPECT_EQ(Compare(kBefore, with_tolerance(kAfter)).status, 1);
  EXPECT_EQ(Compare(with_tolerance(kBefore), kAfter).status, 0);
  EXPECT_EQ(Compare(with_tolerance(kBefore), kAfter, {"--tolerance", "5%"}).status, 1);
  EXPECT_EQ(
      WithPolicy(
          "tolerances:\n- {benchmark: '*', tolerance: 1%}\n- {benchmark: copy, tolerance: 30%}")
          .status,
      0);
  EXPECT_EQ(WithPolicy("tolerances:\n- {benchmark: copy, tolerance: 1%}", kAfter, "30%").status, 1);
}

TEST_F(CompareTest, PolicyHasFloorsRequirementsAndWaivers) {
  EXPECT_EQ(WithPolicy("floors: [{benchmark: copy, at_least: 1.2 TB/s}]", kBefore).status, 0);
  const Finished floor = WithPolicy("floors: [{benchmark: copy, at_least: 1.3 TB/s}]", kBefore);
  EXPECT_EQ(floor.status, 1);
  EXPECT_THAT(floor.out, HasSubstr("misses the floor of 1.300 TB/s"));
  EXPECT_EQ(WithPolicy("required: [copy]", kBefore).status, 0);
  EXPECT_EQ(WithPolicy("required: [copy, gemm]", kBefore).status, 3);

  const Finished waived =
      WithPolicy("waivers: [{benchmark: copy, reason: known, expires: 2999-01-31}]");
  EXPECT_EQ(waived.status, 0);
  EXPECT_THAT(waived.out, HasSubstr("known (until 2999-01-31)"));
  const Finished expired =
      WithPolicy("waivers: [{benchmark: copy, reason: known, expires: 2020-01-31}]");
  EXPECT_EQ(expired.status, 1);
  EXPECT_THAT(expired.out, HasSubstr("policy.yaml:1: this waiver ended on 2020-01-31"));
  EXPECT_EQ(WithPolicy("waivers: [{benchmark: copy, reason: known, expires: 2999-01-31}]",
                       "benchmark,unit,value,status\ncopy,B/s,,wrong\n")
                .status,
            1);
}

TEST_F(CompareTest, WaiverHasACeilingAndAStack) {
  const auto waiver = [&](const std::string& more) {
    return WithPolicy("waivers: [{benchmark: copy, reason: known, expires: 2999-01-31" + more +
                      "}]");
  };
  EXPECT_THAT(waiver("").out, AllOf(StartsWith("PASS: with a waiver for copy"),
                                    HasSubstr("this waiver has no ceiling")));
  EXPECT_THAT(waiver(", up_to: 30%").out,
              AllOf(StartsWith("PASS: with a waiver"), Not(HasSubstr("no ceiling"))));
  EXPECT_THAT(waiver(", up_to: 10%").out,
              AllOf(StartsWith("FAIL"), HasSubstr("not excused by: known (up to 10%")));
  EXPECT_EQ(waiver(", stack: 'driver=580.*'").status, 1);
  EXPECT_EQ(waiver(", stack: 'stack=default'").status, 0);
  ExpectRefusal(waiver(", up_to: 10"), "policy.yaml:1: up_to \"10\" has no unit");
  ExpectRefusal(waiver(", stack: '580'"), "policy.yaml:1: the selector \"580\" needs KEY=PATTERN");

  const std::string floor =
      "floors: [{benchmark: copy, at_least: 1.3 TB/s}]\nwaivers: [{benchmark: copy, reason: known, "
      "expires: 2999-01-31, up_to: ";
  EXPECT_THAT(WithPolicy(floor + "5%}]", kBefore).out, StartsWith("PASS: with a waiver for copy"));
  EXPECT_EQ(WithPolicy(floor + "2%}]", kBefore).status, 1);
}

TEST_F(CompareTest, OwnUnitWithItsDirectionKeepsItsDefaultTolerance) {
  const std::string csv =
      "benchmark,unit,better,value\na,tokens/sec,higher,1\nb,tokens/sec,,1\nc,tokens/s,higher,1\n";
  EXPECT_THAT(
      RunProgram({"gpugate", "convert", File("a.csv", csv)}).out,
      AllOf(HasSubstr(",a,1,,tokens/s,higher,gpu,10%"), HasSubstr(",b,1,,tokens/s,higher,gpu,3%"),
            HasSubstr(",c,1,,tokens/s,higher,gpu,3%")));
}

TEST_F(CompareTest, FloorThatCannotBeCheckedIsNoPass) {
  for (const char* floor :
       {"benchmark: cpoy, at_least: 1 TB/s", "benchmark: copy, at_least: 1 TFLOP/s",
        "benchmark: copy, at_most: 2 TB/s"}) {
    const Finished compared = WithPolicy(absl::StrCat("floors: [{", floor, "}]"), kBefore);
    EXPECT_EQ(compared.status, 3) << floor;
    EXPECT_THAT(compared.out, HasSubstr("policy.yaml:1 could not be checked"));
  }
  EXPECT_EQ(
      WithPolicy("floors: [{benchmark: copy, model: '*B200', at_least: 7 TB/s}]", kBefore).status,
      0);
}

// Four steady trials of each benchmark on each GPU.
std::string MachineCsv(const std::string& node, int gpus,
                       const std::vector<std::string>& benchmarks, double ms = 100) {
  std::string csv = "node,gpu,model,trial,benchmark,unit,value\n";
  for (int row = 0; row < 4 * gpus; ++row) {
    for (const std::string& benchmark : benchmarks)
      absl::StrAppend(&csv, node, ",", node, row / 4, ",H100,", row % 4, ",", benchmark, ",ms,", ms,
                      "\n");
  }
  return csv;
}

TEST_F(CompareTest, AnotherHostOwesWhatTheBaselineHas) {
  const std::string before = MachineCsv("a", 8, {"resnet/50", "bert"});
  EXPECT_EQ(Compare(before, MachineCsv("b", 8, {"resnet/50", "bert"})).status, 0);
  EXPECT_EQ(Compare(before, MachineCsv("b", 1, {"resnet/50", "bert"})).status, 3);
  EXPECT_EQ(Compare(before, MachineCsv("b", 8, {"bert"})).status, 3);
  const std::string smaller = MachineCsv("a", 8, {"resnet/18", "bert"});
  EXPECT_EQ(Compare(before, smaller).status, 3);
  EXPECT_THAT(Compare(before, smaller, {"--policy", File("p", "not_required: [resnet/50]")}).out,
              AllOf(StartsWith("PASS"), HasSubstr("That is 50% of the baseline"),
                    HasSubstr("go unmeasured: resnet/50")));
}

TEST_F(CompareTest, ReportLeadsWithWhatMattersAndGivesEachFindingOneRow) {
  const std::string before = MachineCsv("a", 8, {"step"});
  EXPECT_THAT(Compare(before, MachineCsv("a", 8, {"step"}, 108)).out,
              AllOf(StartsWith("PASS"),
                    HasSubstr("let through only by a default tolerance: step (+8.0%)")));
  EXPECT_THAT(Compare(before, MachineCsv("a", 8, {"step"}, 110)).out,
              HasSubstr("sits on its tolerance of 10%"));
  EXPECT_THAT(Compare(before, MachineCsv("a", 8, {"step"}, 150)).out,
              testing::ContainsRegex("WHERE\n  step [^\n]* every H100 on 1 node\n$"));
  EXPECT_THAT(
      Compare("benchmark,unit,value\ndecode,tok/s,138\n", "benchmark,unit,value\ndecode,tok/s,6\n")
          .out,
      StartsWith("INCONCLUSIVE: decode looks 23 times slower"));
}

TEST_F(CompareTest, MistakesInAPolicyAreReportedWithTheirLine) {
  ExpectRefusal(WithPolicy("tolerances:\n- benchmark: copy\n  tolerance: 3"),
                R"(policy.yaml:3: tolerance "3" has no unit; write "3%")");
  ExpectRefusal(WithPolicy("\ntolerance: []"), "policy.yaml:2: unknown key \"tolerance\"");
  ExpectRefusal(WithPolicy("waivers:\n- {benchmark: copy, expires: 2999-01-01}"),
                "policy.yaml:2: this rule needs \"reason\"");
  ExpectRefusal(WithPolicy("waivers:\n- {benchmark: a, reason: b, expires: 2999-02-30}"),
                "is not a date");
  EXPECT_THAT(WithPolicy("tolerances:\n- {benchmark: cpoy, tolerance: 30%}").out,
              HasSubstr("policy.yaml:2: \"cpoy\" matches nothing"));
}

TEST_F(CompareTest, LeastCoverageDecidesWhetherAMissingNodeBlocksAPass) {
  const auto fleet = [](int nodes) {
    std::string csv = "node,gpu,benchmark,unit,value\n";
    for (int row = 0; row < 4 * nodes; ++row)
      absl::StrAppend(&csv, "n", row / 4, ",0,copy,GB/s,100\n");
    return csv;
  };
  EXPECT_EQ(Compare(fleet(4), fleet(3)).status, 3);
  EXPECT_EQ(Compare(fleet(4), fleet(3), {"--policy", File("p", "min_coverage: 75%")}).status, 0);
  EXPECT_EQ(Compare(fleet(4), fleet(3), {"--policy", File("p", "min_coverage: 80%")}).status, 3);
}

TEST_F(CompareTest, InconclusiveVerdictSaysWhatWouldSettleIt) {
  const std::string noisy =
      "benchmark,unit,value\ncopy,GB/s,1150\ncopy,GB/s,1250\ncopy,GB/s,1350\n";
  EXPECT_THAT(Compare(noisy, kBefore).out,
              HasSubstr("the baseline, of 3 trials, is too thin or noisy"));
  EXPECT_THAT(Compare(kBefore, noisy).out, testing::ContainsRegex("about [0-9]+ candidate trials"));
}

TEST_F(CompareTest, OwnCsvAndJsonLoseNothingAndTheReportSaysWhatElseDiffered) {
  const auto side = [](int watts, int clock, double rate, bool hidden) {
    std::string trials;
    for (int number = 1; number <= 4; ++number) {
      absl::StrAppendFormat(&trials,
                            R"(%s{"node": "n", "number": %d, "start_time": "2026-01-01T00:00:00Z",
          "stack": {"name": "default", "versions": {"driver": "%d"}},
          "gpus": [{"uuid": "A", "model": "M", "power_limit_watts": %d}, {"uuid": "B", "hidden": %v}],
          "measurements": [
            {"gpus": ["A"], "status": "STATUS_OK", "samples": [%f], "conditions": {"sm_clock_mhz": %d, "throttle_reasons": [%s]},
             "benchmark": {"name": "=gemm", "unit": "FLOP/s", "better": "BETTER_HIGHER", "bound": "BOUND_GPU", "tolerance": 0.03}},
            {"status": "STATUS_OK", "samples": [%f],
             "benchmark": {"name": "host/memory/copy", "unit": "B/s", "better": "BETTER_HIGHER", "bound": "BOUND_HOST", "tolerance": 0.5}}]})",
                            number > 1 ? "," : "", number, watts, watts, hidden, rate, clock,
                            hidden ? "\"power cap\"" : "", rate);
    }
    return "{\"trials\": [" + trials + "]}";
  };
  const std::string before = side(700, 1980, 100, false);
  const std::string after = side(500, 1500, 80, true);
  const Finished from_json = Compare(before, after);
  EXPECT_THAT(
      from_json.out,
      AllOf(HasSubstr("700 -> 500"), HasSubstr("700 W -> 500 W"), HasSubstr("1980 MHz -> 1500 MHz"),
            HasSubstr("(none) -> power cap"), HasSubstr("a busier host"), HasSubstr("hidden gpu")));
  const auto as_csv = [&](const std::string& json) {
    return RunProgram({"gpugate", "convert", File("r.json", json)}).out;
  };
  EXPECT_THAT(as_csv(before), HasSubstr(",'=gemm,"));
  EXPECT_EQ(Compare(as_csv(before), as_csv(after)).out, from_json.out);
}

TEST_F(CompareTest, AClockThatFellUnknownToTheDriverIsNamed) {
  const auto side = [](double rate, int counted) {
    std::vector<std::string> trials;
    for (int number = 1; number <= 4; ++number) {
      trials.push_back(absl::StrFormat(
          R"({"node": "n", "number": %d, "start_time": "2026-01-01T00:00:00Z",
          "stack": {"name": "default"}, "gpus": [{"uuid": "A", "model": "M"}],
          "measurements": [
            {"gpus": ["A"], "status": "STATUS_OK", "samples": [%f], "conditions": {"sm_clock_mhz": 1980, "counted_sm_clock_mhz": %d},
             "benchmark": {"name": "gemm", "unit": "FLOP/s", "better": "BETTER_HIGHER", "bound": "BOUND_GPU", "tolerance": 0.03}}]})",
          number, rate, counted));
    }
    return absl::StrCat(R"({"trials": [)", absl::StrJoin(trials, ","), "]}");
  };
  EXPECT_THAT(Compare(side(407.7, 1705), side(391.6, 1636)).out,
              AllOf(HasSubstr("counted SM clock during gemm"), HasSubstr("1705 MHz -> 1636 MHz")));
  // Earlier releases did not count it.
  for (const auto& [before, after] : {std::pair(0, 1636), {1705, 0}}) {
    const Finished compared = Compare(side(407.7, before), side(391.6, after));
    EXPECT_THAT(compared.out, AllOf(HasSubstr("FAIL"), Not(HasSubstr("clock"))));
  }
}

TEST_F(CompareTest, FoldersAreComparedWhole) {
  File("old/a.csv", kBefore);
  File("old/b.csv", absl::StrReplaceAll(kBefore, {{"copy", "read"}}));
  File("new/all.csv", absl::StrCat(kBefore, absl::StrReplaceAll(kAfter, {{"copy", "read"}})));
  const Finished compared = RunProgram(
      {"gpugate", "compare", folder_.path() / "old", folder_.path() / "new", "--format", "json"});
  EXPECT_THAT(Regressed(FromJson<v1::Verdict>(compared.out)), ElementsAre("read"));
}

class HostileNameTest : public CompareTest {
 protected:
  std::string Report(const std::string& format) const {
    const auto hostile = [](const char* csv) {
      return absl::StrCat(
          absl::StrReplaceAll(csv, {{"copy", "<img src=x onerror=alert(1)>|[a](b)&\x1b"}}),
          absl::StrReplaceAll(csv, {{"copy", "nccl/all_reduce/8B"}}),
          absl::StrReplaceAll(csv, {{"copy", "nccl/all_reduce/1MiB"}}));
    };
    return Compare(hostile(kBefore), hostile(kAfter), {"--format", format}).out;
  }
};

TEST_F(HostileNameTest, StaysTextInEveryFormat) {
  EXPECT_THAT(Report("table"), AllOf(HasSubstr("&\\x1b"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(Report("markdown"),
              AllOf(HasSubstr(R"(| &lt;img src=x onerror=alert(1)>\|\[a\](b)&amp;\\x1b |)"),
                    Not(HasSubstr("<img"))));
  EXPECT_THAT(Report("junit"), AllOf(HasSubstr(R"(tests="3" failures="3" errors="0")"),
                                     HasSubstr("&lt;img"), Not(HasSubstr("<img"))));
  EXPECT_THAT(Report("html"), AllOf(HasSubstr("&lt;img"), Not(HasSubstr("<img"))));
}

TEST_F(HostileNameTest, ChromiumBuildsThePageWithItsPlotsAndNothingElse) {
  const std::string chromium = Site{.environment = CurrentEnvironment()}.FindProgram("chromium");
  if (chromium.empty()) GTEST_SKIP() << "chromium is not on PATH";
  std::vector<std::string> words = {chromium,
                                    "--headless",
                                    "--disable-gpu",
                                    "--disable-quic",
                                    "--no-first-run",
                                    "--disable-background-networking",
                                    "--disable-component-update",
                                    "--disable-sync",
                                    "--user-data-dir=" + (folder_.path() / "profile").string(),
                                    "--dump-dom",
                                    "file://" + File("report.html", Report("html"))};
  if (geteuid() == 0) words.emplace_back("--no-sandbox");
  const auto browser = ChildProcess::Spawn(
      {.arguments = words, .environment = CurrentEnvironment(), .separate_errors = true});
  ASSERT_OK(browser);
  EXPECT_THAT(Finish(**browser).out,
              AllOf(HasSubstr("<b>&lt;img src=x"), HasSubstr("</circle>"), HasSubstr("</polyline>"),
                    Not(HasSubstr("<img src=\""))));
}

}  // namespace
}  // namespace gpugate
