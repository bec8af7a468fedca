// The logs here are written for these tests, in the layouts of nccl-tests' releases.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/model/results.h"
#include "formats/readers/nccl_results.h"
#include "gpugate/v1/verdict.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

constexpr std::string_view kColumns =
    "#       size         count      type   redop    root     time   algbw   busbw #wrong     time "
    "  algbw   busbw #wrong\n"
    "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us) "
    " (GB/s)  (GB/s)\n";
constexpr std::string_view kSmallRow =
    "     1048576  262144  float  sum  -1  50.00  20.97  31.46  0  40.00  26.21  39.32  0\n";
constexpr std::string_view kLargeRow =
    "  1073741824  268435456  float  sum  -1  8000.0  134.22  201.33  0  8000.0  134.22  201.33  "
    "0\n";

constexpr std::string_view kRowOfTwoRanks =
    "  1073741824  268435456  float  sum  -1  8000.0  134.22  134.22  0  8000.0  134.22  134.22  "
    "0\n";
// 2 * 31 / 32 times 134.218.
constexpr std::string_view kRowOf32Ranks =
    "  1073741824  268435456  float  sum  -1  8000.0  134.22  260.05  0  8000.0  134.22  260.05  "
    "0\n";

struct Log {
  std::string program;
  int ranks = 4;
  std::string host = "7a";
  std::string columns{kColumns};
  std::string rows = absl::StrCat(kSmallRow, kLargeRow);
  std::string footer = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 118.36\n#\n";

  std::string Text() const {
    std::string text = program.empty() ? "" : "# Collective test starting: " + program + "\n";
    text +=
        "# nThread 1 nGpus 1 minBytes 8 maxBytes 1073741824 step: 2(factor) warmup iters: 5 "
        "iters: 20 validation: 1\n#\n# Using devices\n";
    for (int rank = 0; rank < ranks; ++rank) {
      absl::StrAppendFormat(&text, "#  Rank %2d Group  0 Pid %6d on %10s device %2d [0x1b] H100\n",
                            rank, 100 + rank, host, rank);
    }
    return absl::StrCat(text, "#\n", columns, rows, footer);
  }
};

absl::StatusOr<std::vector<v1::Trial>> Read(std::string_view text, const ReadOptions& options) {
  Vocabulary vocabulary;
  ResultRows rows(vocabulary);
  rows.StartFile();
  RETURN_IF_ERROR(ReadNcclLog(text, "a.log", options, rows));
  std::vector<v1::Trial> trials;
  rows.ForEachTrial([&](const v1::Trial& trial, size_t /*file*/) { trials.push_back(trial); });
  return trials;
}

// Each result as "NAME MICROSECONDS..." or "NAME STATUS"; or else the error.
std::vector<std::string> Results(std::string_view text, const ReadOptions& options = {}) {
  const absl::StatusOr<std::vector<v1::Trial>> trials = Read(text, options);
  if (!trials.ok()) return {ErrorOf(trials)};
  std::vector<std::string> results;
  for (const v1::Trial& trial : *trials) {
    for (const v1::Measurement& measurement : trial.measurements()) {
      std::string& result = results.emplace_back(measurement.benchmark().name());
      for (const double sample : measurement.samples()) absl::StrAppend(&result, " ", sample * 1e6);
      if (measurement.samples().empty()) result += " " + StatusName(measurement.status());
    }
  }
  return results;
}

std::string First(const Log& log, const ReadOptions& options = {}) {
  return Results(log.Text(), options).front();
}

std::string Replace(std::string_view text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, HasSubstr(from));
  return absl::StrReplaceAll(text, {{from, to}});
}

std::string Prefixed(std::string_view prefix, std::string_view text) {
  return absl::StrCat(prefix, Replace(text, "\n", absl::StrCat("\n", prefix)));
}

// The columns of 2019 to 2022.
std::string OldColumns(std::string_view keys) {
  return absl::StrCat("#  size  count  type  ", keys,
                      "  time  algbw  busbw  error  time  algbw  busbw  error\n");
}

auto IsThePlainLog() {
  return ElementsAre("nccl/all_reduce/1MiB 50", "nccl/all_reduce/1MiB/in_place 40",
                     "nccl/all_reduce/1GiB 8000", "nccl/all_reduce/1GiB/in_place 8000");
}

TEST(NcclLogTest, RowsBecomeTimesOnTheListedGpus) {
  const std::string text = "# nccl-tests version 2.17.8 nccl-headers=22803 nccl-library=22902\n" +
                           Log{.program = "all_reduce_perf"}.Text();
  EXPECT_THAT(Results(text), IsThePlainLog());
  const v1::Trial trial = Read(text, {}).value().at(0);
  EXPECT_EQ(trial.node(), "7a");
  EXPECT_EQ(trial.stack().versions().at("nccl"), "2.29.2");
  EXPECT_THAT(trial.measurements(0).gpus(), ElementsAre("7a:0", "7a:1", "7a:2", "7a:3"));
  EXPECT_EQ(ModelOf(trial.measurements(0), trial), "4 x H100");
  EXPECT_EQ(trial.measurements(0).benchmark().bound(), v1::BOUND_HOST);
  EXPECT_EQ(trial.measurements(2).benchmark().tolerance(), 0.05);
}

TEST(NcclLogTest, LogAsLaunchersSaveItReadsTheSame) {
  const std::string text = Log().Text();
  const std::string debug = "7a:100:100 [0] NCCL INFO Channel 00/02 : 0 1.0 2.0 3 4 8 float\n";
  const std::string split = Replace(text, "-1  50.00  20.97  31.46  0",
                                    "-1" + debug + debug + "  50.00  20.97  31.46  0" + debug);
  for (const std::string& variant : {
           Prefixed("[1,0]<stdout>:", text),
           Prefixed("Mon Jan  1 12:00:00 2024[1,0]<stdout>:", split),
           Replace(Prefixed("[1,0]<stdout>:", text), "  50.00", "[1,0]<stdout>:  50.00"),
           Prefixed("[prterun-7a-1@1,0]<stdout>: ", text),
           Prefixed(" 0: ", split),
           Prefixed("2024-05-01T10:00:00.123Z \x1b[32mpod-1\x1b[0m ", text),
           Replace(text, "\n", "\r\n"),
           Replace(text, "\n", "\r"),
           Replace(text, "-1  50.00", "-1NCCL version 2.18.1+cuda12.1\n  50.00"),
           Replace(text, "-1  50.00", "-1other:1:2 [0] NCCL INFO Launch mode Parallel\n  50.00"),
           Replace(
               text, kSmallRow,
               absl::StrCat("  0  0  float  sum  -1  0.00  0.00  0.00  0  0.10  0.00  0.00  0\n",
                            kSmallRow)),
           absl::StrCat("+ mpirun -np 4 ./perf\n", split, "exit 0"),
       }) {
    EXPECT_THAT(Results(variant), IsThePlainLog()) << variant;
  }
}

TEST(NcclLogTest, EveryVintageOfColumnsIsRead) {
  const Log with_iterations = {
      .columns =
          "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw "
          "busbw #wrong i_min i_max i_p99 i_cv% timestamp\n",
      .rows =
          "1048576 262144 float sum -1 50.00 20.97 31.46 0 1.0 2.0 3.0 4.0 40.00 26.21 39.32 0 1.0 "
          "2.0 3.0 4.0 2026-01-02 03:04:05\n"};
  const Log of_2019 = {
      .columns = OldColumns("redop"),
      .rows = "1048576 262144 float sum 50.00 20.97 31.46 5e-07 40.00 26.21 39.32 N/A\n"};
  for (const Log& log : {with_iterations, of_2019}) {
    EXPECT_THAT(Results(log.Text()),
                ElementsAre("nccl/all_reduce/1MiB 50", "nccl/all_reduce/1MiB/in_place 40"));
  }
  // In milliseconds, and never in place.
  EXPECT_THAT(Results("# Using devices\n"
                      "#   Rank  0 on      dgx-1 device  0 [0x06] Tesla V100\n"
                      "#   Rank  1 on      dgx-1 device  1 [0x07] Tesla V100\n"
                      "#      bytes        N    type    root     time  algbw  busbw      res\n"
                      "    33554432  8388608     int       1    1.500  22.37  22.37  \tN/A\n"
                      " Out of bounds values : 0 OK\n"),
              ElementsAre("nccl/broadcast/32MiB/int32/root1 1500"));
}

TEST(NcclLogTest, CollectiveIsToldFromTheTable) {
  const auto modern = [](std::string_view row) { return First({.rows = absl::StrCat(row, "\n")}); };
  EXPECT_EQ(modern("4096 256 float none -1 2.00 2.05 1.54 0 2.00 2.05 1.54 0"),
            "nccl/all_gather/4KiB 2");
  EXPECT_EQ(modern("4096 256 float none -1 2.00 2.05 1.54 0 2.00 2.05 1.54 N/A"),
            "nccl/alltoall/4KiB 2");
  EXPECT_EQ(modern("4096 512 half max -1 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A"),
            "nccl/reduce_scatter/4KiB/half/max 2");
  EXPECT_EQ(modern("4096 1024 float sum -1 2.00 2.05 2.05 N/A 2.00 2.05 2.05 N/A"),
            "nccl/sendrecv/4KiB 2");
  EXPECT_EQ(modern("4096 1024 float none 0 2.00 2.05 2.05 0 2.00 2.05 2.05 0"),
            "nccl/broadcast/4KiB 2");
  EXPECT_EQ(modern("4096 1024 float mulsum 2 2.00 2.05 2.05 0 2.00 2.05 2.05 0"),
            "nccl/reduce/4KiB/root2/mulsum 2");
  EXPECT_EQ(modern("4096 256 float      -1 2.00 1.54 1.54 0 2.00 1.54 1.54 0"),
            "nccl/hypercube/4KiB 2");

  const auto old = [](std::string_view keys, std::string_view start, std::string_view half) {
    return First({.columns = OldColumns(keys), .rows = absl::StrCat(start, half, half, "\n")});
  };
  EXPECT_EQ(old("", "4096 256 float", " 2.00 2.05 1.54 N/A"), "nccl/all_gather/4KiB 2");
  EXPECT_EQ(old("redop", "4096 256 float", " 2.00 2.05 1.54 N/A"), "nccl/alltoall/4KiB 2");
  EXPECT_EQ(old("", "4096 1024 float", " 2.00 2.05 2.05 N/A"), "nccl/sendrecv/4KiB 2");
  EXPECT_EQ(old("redop", "4096 256 float sum", " 2.00 1.54 1.54 0e+00"),
            "nccl/reduce_scatter/4KiB 2");
}

TEST(NcclLogTest, DoubtfulCollectiveNeedsTheFlagWhichChangesNoOther) {
  const Log unchecked = {.rows = "4096 256 float none -1 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A\n"};
  const std::string doubt =
      "a.log:9: this table could be of all_gather or alltoall; say which with --collective";
  EXPECT_EQ(First(unchecked), doubt);
  EXPECT_EQ(First(unchecked, {.collective = "broadcast"}), doubt);
  EXPECT_THAT(Results(unchecked.Text(), {.collective = "alltoall"}),
              ElementsAre("nccl/alltoall/4KiB 2"));
  EXPECT_THAT(Results(Log().Text(), {.collective = "alltoall"}), IsThePlainLog());
  EXPECT_THAT(
      First({.ranks = 2, .rows = "4096 1024 float sum -1 2.00 2.05 2.05 N/A 2.00 2.05 2.05 N/A\n"}),
      HasSubstr("all_reduce or sendrecv"));
  EXPECT_THAT(First({.ranks = 8}), HasSubstr("fit no collective over 8 ranks"));
}

TEST(NcclLogTest, RoundedSizeKeepsTheNameThatWasAskedFor) {
  // 1 MiB over six ranks is 43,690 floats each, and 43,688 once aligned.
  EXPECT_EQ(
      First({.ranks = 6,
             .rows = "1048512 43688 float none -1 10.0 104.85 87.38 0 10.0 104.85 87.38 0\n"}),
      "nccl/all_gather/1MiB 10");
}

TEST(NcclLogTest, TimeOfTwoDigitsIsSharpenedByTheBandwidth) {
  EXPECT_EQ(First({.program = "sendrecv_perf",
                   .rows = "16000000000 4000000000 float sum -1 1.3e+07 1.25 1.25 0 1.3e+07 1.25 "
                           "1.25 N/A\n"}),
            "nccl/sendrecv/15625000KiB 1.28e+07");
}

TEST(NcclLogTest, LaunchesAreTrialsAndCyclesAreSamples) {
  const Log cycles = {.program = "all_reduce_perf", .rows = absl::StrCat(kSmallRow, kSmallRow)};
  const Log other = {.program = "gather_perf", .rows = "64 4 float none 0 9 0 0 0 8 0 0 0\n"};
  const std::string text = cycles.Text() + other.Text();
  EXPECT_THAT(Read(text, {}).value(), SizeIs(2));
  EXPECT_THAT(Results(text),
              ElementsAre("nccl/all_reduce/1MiB 50 50", "nccl/all_reduce/1MiB/in_place 40 40",
                          "nccl/gather/64B 9", "nccl/gather/64B/in_place 8"));
}

TEST(NcclLogTest, RanksAreThoseOfOneCommunicatorEvenIfAllAreDeviceZero) {
  const std::string text = absl::StrReplaceAll(
      Log{.program = "all_reduce_perf", .rows = std::string(kRowOfTwoRanks)}.Text(),
      {{"1 Group  0", "1 Group  1"}, {"3 Group  0", "3 Group  1"}, {"device  2", "device  0"}});
  EXPECT_THAT(Read(text, {}).value().at(0).measurements(0).gpus(), ElementsAre("7a:0", "7a:1"));
}

TEST(NcclLogTest, WrongValuesMarkTheirRowOrElseEveryRow) {
  const std::string failed = "# Out of bounds values : 2 FAILED\n";
  EXPECT_THAT(Results(Log{.rows = Replace(kSmallRow, "39.32  0", "39.32  1e+06")}.Text()),
              ElementsAre("nccl/all_reduce/1MiB 50", "nccl/all_reduce/1MiB/in_place wrong"));
  Log old = {.columns = OldColumns("redop"),
             .rows = "4096 1024 float sum 2.00 2.05 3.07 3e-01 2.00 2.05 3.07 5e-07\n",
             .footer = failed};
  EXPECT_THAT(Results(old.Text()),
              ElementsAre("nccl/all_reduce/4KiB wrong", "nccl/all_reduce/4KiB/in_place 2"));
  EXPECT_THAT(Results(old.columns + old.rows).front(), HasSubstr("4KiB wrong"));
  old.rows = Replace(old.rows, "3e-01", "5e-07");
  EXPECT_THAT(Results(old.Text()), AllOf(SizeIs(2), Each(HasSubstr(" wrong"))));
}

TEST(NcclLogTest, UnusableLogGetsItsLineAndCause) {
  const std::string text = Log().Text();
  const auto error = [](std::string_view log) { return Results(log).front(); };
  const std::string crash = "7a: Test NCCL failure common.cu:1005 'unhandled system error'";
  EXPECT_EQ(error("hello\n"), "a.log: it has no table of nccl-tests");
  EXPECT_EQ(First({.columns = crash, .rows = "", .footer = ""}),
            "a.log:9: the log is cut short: a test started and printed no table; it says: " +
                crash.substr(4));
  EXPECT_THAT(First({.footer = ""}), StartsWith("a.log:12: the log is cut short"));
  EXPECT_THAT(error(Log{.footer = ""}.Text() + text), StartsWith("a.log:12: the log is cut short"));
  EXPECT_EQ(error(Replace(text, "  26.21  39.32  0", "")),
            "a.log:11: this row is cut short or garbled");
  EXPECT_EQ(error(Replace(text, "262144", "26#144")), "a.log:11: this row is cut short or garbled");
  EXPECT_THAT(error(Replace(text, "50.00", "0.00")), StartsWith("a.log:11: the time \"0.00\""));
  EXPECT_THAT(error(Replace(text, "float", "float4")), HasSubstr("the type \"float4\""));
  EXPECT_THAT(error(Replace(text, " time", " cputime")), HasSubstr("CPU times"));
  EXPECT_THAT(error(Replace(text, "busbw", "rate")), HasSubstr("columns are not those"));
  EXPECT_THAT(error(Replace(text, "Rank  2", "Rank  7")), HasSubstr("ranks before this table"));
  EXPECT_THAT(First({.program = "all_reduce_perf", .ranks = 8}),
              HasSubstr("not those of all_reduce over the 8 ranks"));
  EXPECT_THAT(First({.rows = ""}), HasSubstr("the table has no rows"));
}

// Such as "4 x H100", or else the error.
std::string ModelIn(std::string_view text, const ReadOptions& options = {}) {
  const absl::StatusOr<std::vector<v1::Trial>> trials = Read(text, options);
  return trials.ok() ? ModelOf(trials->at(0).measurements(0), trials->at(0)) : ErrorOf(trials);
}

TEST(NcclLogTest, PastedTableReadsAsTheWholeLogDoes) {
  const std::string rows = absl::StrCat(kSmallRow, kLargeRow);
  const std::string table = absl::StrCat(kColumns, rows);
  const std::string whole = Log{.program = "all_reduce_perf"}.Text();
  for (const std::string& paste : {
           table,
           rows,
           "Here it is:\n```\n" + table + "```\nThanks\n",
           Prefixed("> ", table),
           absl::StrCat(kColumns, Replace(rows, "\n", " ")),
           Replace(table, "  ", " | "),
           Replace(whole, "#", ""),
           absl::StrReplaceAll(whole, {{"#", "\\#"}, {"_", "\\_"}, {"[", "\\["}, {"]", "\\]"}}),
           Replace(whole, "201.33", "**201.33**"),
           Replace(whole, "  ", "&nbsp; "),
       }) {
    EXPECT_THAT(Results(paste), IsThePlainLog()) << paste;
    EXPECT_THAT(ModelIn(paste), StartsWith("4 x ")) << paste;
  }
  EXPECT_THAT(Read(table + table + whole, {}).value(), SizeIs(3));
  EXPECT_THAT(Results(table + "7a: Test NCCL failure common.cu:1\n").front(),
              HasSubstr("cut short"));
}

TEST(NcclLogTest, ShortenedListOfRanksIsCompletedFromTheTable) {
  const std::string last = "...\n#  Rank 31 Group  0 Pid 9 on 7d device  7 [0x1b] H100\n";
  for (const std::string program : {"all_reduce_perf", ""}) {
    for (const auto& [listed, rest] :
         {std::pair<int, std::string>{8, ""}, {8, "...\n"}, {3, last}, {0, last}}) {
      const Log log = {.program = program,
                       .ranks = listed,
                       .columns = absl::StrCat(rest, kColumns),
                       .rows = std::string(kRowOf32Ranks)};
      EXPECT_EQ(ModelIn(log.Text()), "32 x H100 on 4 nodes") << log.Text();
    }
  }
  // The count of a sharded collective is one rank's share.
  EXPECT_EQ(
      ModelIn(Log{.rows = "4096 64 float none -1 2.00 2.05 1.92 0 2.00 2.05 1.92 0\n"}.Text()),
      "16 x H100 on 2 nodes");
}

TEST(NcclLogTest, TableThatDoesNotShowItsRanksNeedsTheFlag) {
  const std::string broadcast =
      absl::StrCat(kColumns, "4096 1024 float none 0 2.00 2.05 2.05 0 2.00 2.05 2.05 0\n");
  EXPECT_THAT(ModelIn(broadcast), HasSubstr("1 or more ranks; say how many with --ranks"));
  EXPECT_THAT(ModelIn(broadcast, {.ranks = 6}), StartsWith("6 x unknown GPU"));
  EXPECT_THAT(ModelIn(Log{.columns = "...\n" + broadcast, .rows = ""}.Text()),
              HasSubstr("--ranks"));

  const std::string coarse =
      absl::StrCat(kColumns, "4096 1024 float sum -1 4.10 1.00 1.97 0 4.10 1.00 1.97 0\n");
  EXPECT_THAT(ModelIn(coarse), HasSubstr("say how many with --ranks"));
  EXPECT_THAT(ModelIn(coarse, {.ranks = 64}), StartsWith("64 x "));
  EXPECT_THAT(ModelIn(absl::StrCat(kColumns, kRowOf32Ranks), {.ranks = 16}),
              HasSubstr("--ranks says 16, but this table is of 32 ranks"));
}

TEST(NcclLogTest, BuildWithoutMpiIsToldFromACrash) {
  const std::string start = Log{.columns = "", .rows = "", .footer = ""}.Text();
  const std::string other = Replace(start, "7a", "7b");
  const Log log;
  const std::string table = log.columns + log.rows + log.footer;
  EXPECT_THAT(Results(start + other + table + table).front(), HasSubstr("built without MPI"));
  EXPECT_THAT(Results(start + other + table).front(),
              HasSubstr("a test started and printed no table"));
}

class CompareLogsTest : public testing::Test {
 protected:
  // Its large size takes about `time` microseconds.
  std::string Save(const std::string& name, int time, Log log = {}) {
    log.program = "all_reduce_perf";
    log.rows = Replace(log.rows, "8000.0", absl::StrCat(time + (++saved_ % 3)));
    WriteFile(Path(name), log.Text());
    return Path(name);
  }
  std::string SaveFolder(const std::string& name, int time, const Log& log = {}) {
    for (const char* file : {"/1.log", "/2.LOG", "/slurm-3.out"}) Save(name + file, time, log);
    return Path(name);
  }
  std::string Path(const std::string& name) const { return folder_.path() / name; }
  static Finished Compare(std::vector<std::string> words) {
    words.insert(words.begin(), {"gpugate", "compare"});
    return RunProgram(words);
  }

 private:
  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  int saved_ = 0;
};

TEST_F(CompareLogsTest, FoldersOfLogsPassOrFail) {
  const std::string before = SaveFolder("before", 8000);
  WriteFile(Path("before/build.log"), "make: done\n");
  const Finished same = Compare({before, SaveFolder("same", 8000)});
  EXPECT_EQ(same.status, 0) << same;
  EXPECT_THAT(same.err, HasSubstr("build.log, which has no table"));
  const Finished slower = Compare({before, SaveFolder("slower", 10000)});
  EXPECT_EQ(slower.status, 1) << slower;
  EXPECT_THAT(slower.out, testing::ContainsRegex(R"(nccl/all_reduce/1GiB +\+25.0%)"));
  ExpectRefusal(Compare({Path("same"), Path("before/build.log")}),
                "build.log: the format is unknown");

  WriteFile(Path("before.csv"), RunProgram({"gpugate", "convert", before}).out);
  EXPECT_EQ(Compare({Path("before.csv"), SaveFolder("elsewhere", 12000, {.host = "b"})}).status, 1);
}

TEST_F(CompareLogsTest, CopiesInAFolderNeitherRefuseItNorCountTwice) {
  const std::string before = SaveFolder("before", 8000);
  WriteFile(Path("before/0-table.txt"), absl::StrCat(kColumns, kLargeRow));
  WriteFile(Path("before/0-torn.txt"), absl::StrCat(kColumns, kLargeRow.substr(0, 60)));
  WriteFile(Path("before/1.log~"), Log().Text());
  WriteFile(Path("before/job.o17"), "# Writing JSON output to /scratch/copy.json\n" + Log().Text());
  WriteFile(Path("before/copy.json"), R"({"nccl_version": 22803, "args": []})");
  const Finished converted = RunProgram({"gpugate", "convert", before, "--format", "json"});
  EXPECT_THAT(FromJson<v1::Results>(converted.out).trials(), SizeIs(4));
  EXPECT_THAT(converted.err,
              AllOf(HasSubstr("0-table.txt, which is an extract"), HasSubstr("0-torn.txt"),
                    HasSubstr("copy.json"), HasSubstr("1.log~")));

  const std::string after = SaveFolder("after", 8000);
  EXPECT_EQ(Compare({before, after}).status, 0);
  WriteFile(Path("after/table.txt"), absl::StrCat(kColumns, Replace(kLargeRow, " 0\n", " 3\n")));
  EXPECT_EQ(Compare({before, after}).status, 1);
}

TEST_F(CompareLogsTest, OneLogASideIsInconclusiveButShowsWhatLooksSlower) {
  const std::string before = Save("old.log", 8000);
  const Finished finished = Compare({before, Save("new.log", 10000)});
  EXPECT_EQ(finished.status, 3);
  EXPECT_THAT(finished.out, HasSubstr("the tolerance is exceeded in 2 of 4 benchmarks"));
  EXPECT_THAT(finished.out, HasSubstr("nccl/all_reduce/1GiB: +25.0%, from 8.001 ms to 10"));

  const Finished wrong =
      Compare({before, Save("wrong.log", 8000, {.rows = Replace(kLargeRow, " 0\n", " 3\n")})});
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("nccl-tests found 3 wrong elements"));
}

TEST_F(CompareLogsTest, DifferentRankCountsAreNeverCompared) {
  const Finished finished =
      Compare({SaveFolder("four", 8000),
               SaveFolder("two", 20000, {.ranks = 2, .rows = std::string(kRowOfTwoRanks)}),
               "--format", "json"});
  EXPECT_EQ(finished.status, 3) << finished;
  EXPECT_THAT(FromJson<v1::Verdict>(finished.out).comparisons(), IsEmpty());
}

TEST_F(CompareLogsTest, LogsFromHostsOfASchedulersChoosingCanBePooled) {
  for (const std::string host : {"a", "b", "c"}) {
    Save("before/" + host + ".log", 8000, {.host = host});
    Save("after/" + host + ".log", 10000, {.host = host + "2"});
  }
  const Finished apart = Compare({Path("before"), Path("after")});
  EXPECT_EQ(apart.status, 3);
  EXPECT_THAT(apart.out, HasSubstr("--pool-hosts"));
  EXPECT_EQ(Compare({Path("before"), Path("after"), "--pool-hosts"}).status, 1);
}

TEST_F(CompareLogsTest, TwoNcclVersionsAreNotPooledOnOneSide) {
  WriteFile(Path("mixed/a.log"), "NCCL version 2.18.1+cuda12.1\n" + Log().Text());
  WriteFile(Path("mixed/b.log"), "NCCL version 2.21.5+cuda12.4\n" + Log().Text());
  ExpectRefusal(Compare({Path("mixed"), Path("mixed/a.log")}), "b.log has NCCL 2.21.5 and");
  EXPECT_THAT(Compare({Path("mixed/a.log"), Path("mixed/b.log")}).out,
              HasSubstr("2.18.1 -> 2.21.5"));
}

TEST_F(CompareLogsTest, ImportedLogsAreABaseline) {
  const TestFleet fleet;
  for (const auto& [version, time] : {std::pair{"2.18.1", 8000}, {"2.21.5", 10000}}) {
    const Log log = {.columns = absl::StrCat("NCCL version ", version, "\n", kColumns)};
    const Finished imported = fleet.Cli({"import", SaveFolder(version, time, log)});
    ASSERT_EQ(imported.status, 0) << imported;
  }
  const Finished gate =
      fleet.Cli({"gate", "--baseline", "nccl=2.18.*", "--candidate", "nccl=2.21.*"});
  EXPECT_EQ(gate.status, 1) << gate;
  EXPECT_THAT(gate.out, testing::ContainsRegex(R"(nccl/all_reduce/1GiB +\+25.0%)"));
}

}  // namespace
}  // namespace gpugate
