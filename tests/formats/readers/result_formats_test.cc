// The samples are the fuzzer's seeds, which were written for these tests in each tool's layout.

#include "formats/readers/result_formats.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/files.h"
#include "common/model/results.h"
#include "formats/readers/result_files.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::string Seed(const std::string& name) {
  return ReadFile(std::filesystem::path(GPUGATE_TEST_DATA) / "../fuzz/corpus" / name).value();
}
std::string JsonSeed(const std::string& name) { return Seed("json_results/accepted-" + name); }

struct Reading {
  std::string error;
  std::vector<v1::Trial> trials;
  // Each as "TRIAL PLACE NAME SAMPLES... UNIT" or "TRIAL PLACE NAME STATUS".
  std::vector<std::string> results;
  std::vector<std::string> notes;
};

Reading ReadingOf(std::string_view text) {
  Vocabulary vocabulary;
  ResultRows rows(vocabulary);
  rows.StartFile();
  Reading reading = {.error = ErrorOf(ReadResultsText(text, "f", {}, rows))};
  if (!reading.error.empty()) return reading;
  for (const ResultRows::FileNote& note : rows.notes()) reading.notes.push_back(note.text);
  rows.ForEachTrial([&](const v1::Trial& trial, size_t /*file*/) {
    reading.trials.push_back(trial);
    for (const v1::Measurement& result : trial.measurements()) {
      reading.results.push_back(
          absl::StrCat(trial.number(), " [",
                       result.gpus().empty() ? trial.node() : absl::StrJoin(result.gpus(), "+"),
                       "] ", result.benchmark().name(), " ", absl::StrJoin(result.samples(), " "),
                       result.samples().empty() ? StatusName(result.status())
                                                : " " + result.benchmark().unit()));
    }
  });
  return reading;
}

TEST(ResultFormatsTest, GoogleBenchmarkGivesRepetitionsOrElseTheMedian) {
  EXPECT_THAT(ReadingOf(JsonSeed("google-benchmark")).results,
              ElementsAre("1 [gpu-1] saxpy/1024 1.25e-05 1.35e-05 s", "1 [gpu-1] scan 0.004 s",
                          "1 [gpu-1] sort error", "1 [gpu-1] fp8 skipped"));
}

TEST(ResultFormatsTest, NvbenchGivesTheGpusTimeAndAnExceptionIsNoSkip) {
  const Reading reading = ReadingOf(JsonSeed("nvbench"));
  EXPECT_THAT(reading.results,
              ElementsAre("1 [1] reduce/T=F32/Elements=4096 2.5e-05 s",
                          "1 [1] reduce/T=F32/Elements=4096/batch 2e-05 s",
                          "1 [1] reduce/T=F8 skipped", "1 [1] reduce/T=F64 error"));
  EXPECT_EQ(reading.trials.at(0).gpus(0).model(), "H100");
}

TEST(ResultFormatsTest, SuperBenchGetsItsManualsUnitsAndListsTheRest) {
  const Reading reading = ReadingOf(JsonSeed("superbench"));
  EXPECT_THAT(reading.results,
              ElementsAre("1 [a:1] gemm-flops/fp32_flops 1.80005e+13 FLOP/s",
                          "1 [a] kernel-launch/event_time 5e-06 6e-06 s",
                          "1 [a] nccl-bw:nvlink/allreduce_8_time:0 3.05e-05 s",
                          "1 [b] mem-bw/return_code error", "1 [b:0] mem-bw/h2d_bw error",
                          "1 [b] gpu-burn/gpu_0_pass wrong"));
  EXPECT_THAT(reading.notes, UnorderedElementsAre(HasSubstr("monitor/gpu_temperature"),
                                                  HasSubstr("allreduce_8_busbw")));
}

TEST(ResultFormatsTest, VllmNamesItsLoadAndFailsOnFailedRequests) {
  const std::string serve =
      "1 [] vllm/serve/org/m/num_prompts=100/request_rate=inf/max_concurrency=8/";
  EXPECT_THAT(
      ReadingOf(JsonSeed("vllm")).results,
      ElementsAre(serve + "request_throughput 4.5 requests/s",
                  serve + "output_throughput 576.125 tokens/s", serve + "median_ttft 0.04 s",
                  serve + "p99_itl 0.012 s",
                  "2 [] vllm/serve/org/m/num_prompts=100/request_rate=2/request_throughput error",
                  "3 [] vllm/throughput/num_requests=50/requests_per_second 5 requests/s",
                  "3 [] vllm/throughput/num_requests=50/tokens_per_second 900 tokens/s",
                  "4 [] vllm/latency 1.25 1.75 s"));
}

TEST(ResultFormatsTest, OneProcessIsOneTrial) {
  EXPECT_THAT(
      ReadingOf(JsonSeed("pytest-benchmark")).results,
      ElementsAre("1 [ci-2] t.py::test_conv[3] 0.25 0.5 0.75 s", "1 [ci-2] t.py::test_pool 2 s"));
  EXPECT_THAT(ReadingOf(JsonSeed("hyperfine")).results,
              ElementsAre("1 [] ./infer/batch=4 1.5 s", "2 [] ./infer/batch=4 2.5 s",
                          "3 [] ./infer/batch=4 error", "4 [] ./infer/batch=4 crashed"));
  for (const char* tool : {"nvbench", "nvbandwidth", "nccl-tests", "trials"}) {
    const std::string one = JsonSeed(tool);
    EXPECT_THAT(ReadingOf(one + one).trials, SizeIs(2)) << tool;
    EXPECT_THAT(ReadingOf(absl::StrCat("[", one, ",", one, "]")).trials, SizeIs(2)) << tool;
  }
}

TEST(ResultFormatsTest, NvbandwidthsTextAndJsonAgree) {
  const std::string log = Seed("nvbandwidth_log/accepted-two-gpus");
  const Reading text = ReadingOf(log);
  const std::string pair =
      "1 [gpu-1:0+gpu-1:1] nvbandwidth/device_to_device_bidirectional_memcpy_read_ce_";
  EXPECT_THAT(text.results,
              ElementsAre("1 [gpu-1:0] nvbandwidth/host_to_device_memcpy_ce 5.525e+10 B/s",
                          "1 [gpu-1:1] nvbandwidth/host_to_device_memcpy_ce 5.45e+10 B/s",
                          pair + "read1 3.01e+11 B/s", pair + "read1/reverse 3.02e+11 B/s",
                          pair + "read2 3.03e+11 B/s", pair + "read2/reverse 3.04e+11 B/s",
                          pair + "total 6.04e+11 B/s", pair + "total/reverse 6.06e+11 B/s",
                          "1 [gpu-1:0] nvbandwidth/host_device_latency_sm 6.505e-07 s",
                          "1 [gpu-1:1] nvbandwidth/host_device_latency_sm 7e-07 s"));
  EXPECT_EQ(text.trials.at(0).stack().versions().at("driver"), "580.65.06");
  EXPECT_EQ(ReadingOf(JsonSeed("nvbandwidth")).results, text.results);
  EXPECT_EQ(ReadingOf(absl::StrReplaceAll(log, {{"\n", "\r\n12:00:01 0: "}})).results,
            text.results);
  EXPECT_THAT(ReadingOf(log + log).trials, SizeIs(2));

  const std::string nccl = "1048576 262144 float sum -1 50.00 20.97 31.46 0 40.00 26.21 39.32 0\n";
  const Reading job =
      ReadingOf("ERROR: ld.so: ignored\n" + log + nccl + "# Avg bus bandwidth : 35.39\n");
  EXPECT_THAT(job.results, SizeIs(text.results.size() + 2)) << job.error;

  const std::string started = log + "Running all_to_host_memcpy_sm.\n";
  EXPECT_THAT(ReadingOf(started).error, HasSubstr("cut short: all_to_host_memcpy_sm"));
  EXPECT_THAT(ReadingOf(started + "[CUDA_ERROR_LAUNCH_FAILED] unspecified\n").results,
              Contains("1 [gpu-1] nvbandwidth/all_to_host_memcpy_sm error"));
}

TEST(ResultFormatsTest, NcclTestsJsonListsOneGpuOfEachProcess) {
  const std::string json = JsonSeed("nccl-tests");
  EXPECT_THAT(ReadingOf(json).results,
              ElementsAre("1 [a:0+a:1+b:0+b:1] nccl/all_reduce/1MiB 5e-05 s",
                          "1 [a:0+a:1+b:0+b:1] nccl/all_reduce/1MiB/in_place wrong"));
  EXPECT_THAT(ReadingOf(absl::StrReplaceAll(json, {{"out_of_bounds", "end_time"}})).error,
              HasSubstr("did not finish"));
}

TEST(ResultFormatsTest, ContainerLogIsReadAsItsOutput) {
  const Reading reading = ReadingOf(JsonSeed("container-log"));
  EXPECT_THAT(reading.results, Contains(HasSubstr("nccl/all_reduce/1MiB 5e-05 s")));
  EXPECT_THAT(reading.notes,
              Contains(HasSubstr("taken to have 4, as its sizes and bandwidths show")));
}

TEST(ResultFormatsTest, JsonRowsHaveTheColumnsOfCsv) {
  const Reading reading = ReadingOf(JsonSeed("rows"));
  EXPECT_THAT(reading.results, ElementsAre("1 [0+1] copy 1.234e+09 B/s", "1 [] step error",
                                           "2 [0+1] copy 1.2345e+12 B/s"));
  EXPECT_THAT(reading.notes, ElementsAre(HasSubstr("a fence or other text before it")));
  const std::string row = R"({"benchmark": "a", "unit": "s", "value": 1})"
                          "\n";
  EXPECT_EQ(ReadingOf(row + R"({"benchmark": "a", "unit": "s", "value": NaN})").error,
            "f:2: value \"nan\" is not a positive finite number");
  EXPECT_EQ(ReadingOf(R"([{"unit": "s", "value": 1}])").error,
            "f: item 1: this row has no benchmark");
  EXPECT_EQ(ReadingOf(row + row.substr(0, 20)).error, "f:2: the JSON is cut short");
  EXPECT_THAT(ReadingOf(row + row.substr(5)).error, StartsWith("f:2: this line follows JSON"));
}

TEST(ResultFormatsTest, JsonWithoutAToleranceGetsTheDefaultOfCsv) {
  const v1::Trial trial = ReadingOf(JsonSeed("trials")).trials.at(0);
  EXPECT_EQ(trial.measurements(0).benchmark().tolerance(), 0.10);
  EXPECT_EQ(trial.measurements(1).benchmark().tolerance(), 0.03);
  EXPECT_EQ(trial.measurements(2).benchmark().tolerance(), 0);
}

TEST(ResultFormatsTest, NamesInAnotherUnicodeFormAreOne) {
  EXPECT_THAT(
      ReadingOf(
          "benchmark,unit,value\ncafe\u0301,s,1\nCAF\u00c9,s,2\n\uff43af\u00e9\u200b,s,3\ncafe,s,4")
          .results,
      ElementsAre("1 [] café 1 s", "1 [] cafe 4 s", "2 [] café 2 s", "3 [] café 3 s"));
  EXPECT_THAT(
      ReadingOf(
          R"({"results": [{"command": "ls -r", "mean": 1}, {"command": "ls -R", "mean": 9}]})")
          .error,
      HasSubstr("differ only in letter case"));
}

TEST(ResultFormatsTest, UnknownFileIsToldWhatIsRead) {
  for (const char* text : {"hello\n", "a:1:1 [0] NCCL INFO Bootstrap\n", R"({"traceEvents": []})",
                           "[1, 2]", R"({"log": "hi\n"})"}) {
    EXPECT_THAT(ReadingOf(text).error,
                AllOf(StartsWith("f: the format is unknown"), HasSubstr("hyperfine")))
        << text;
  }
}

TEST(ResultFormatsTest, TablePastedFromMarkdownIsRead) {
  for (const char* text : {"```csv\nbenchmark,unit,value\na,s,1\n```\n",
                           "| benchmark | unit | value |\n|---|:--|--:|\n| a | s | 1 |\n"})
    EXPECT_THAT(ReadingOf(text).results, ElementsAre("1 [] a 1 s")) << text;
}

TEST(ResultFormatsTest, InputPastALimitIsRefused) {
  EXPECT_EQ(ReadingOf("benchmark,unit,value" + std::string(20'000, ',')).error,
            "f:1: the limit is 16384 columns");
  EXPECT_THAT(ReadingOf(R"({"trials":)" + std::string(1000, '[')).error,
              HasSubstr("nested deeper"));
  EXPECT_THAT(ReadingOf(R"({"trials":)" + std::string(8'000'000, ',')).error,
              HasSubstr("8000000 values"));
  EXPECT_THAT(ReadingOf("benchmark,unit,value\n" + std::string(5000, 'a') + ",s,1").error,
              HasSubstr("4096 bytes in a name"));
}

TEST(ResultFormatsTest, FolderIsReadByContentAndABrokenResultRefusesIt) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  WriteFile(folder.path() / "first", JsonSeed("nvbench"));
  WriteFile(folder.path() / "second.dat", "benchmark,unit,value\na,s,1\n");
  WriteFile(folder.path() / "config.json", R"({"batch": 4})");
  WriteFile(folder.path() / "plot.png", std::string(9, '\0'));
  WriteFile(folder.path() / "plot.py", "columns = [name, 'x',unit,value,]\n");
  ResultFiles files;
  std::vector<std::string> read;
  const auto on_trial = [&](const v1::Trial& /*trial*/, const std::filesystem::path& file) {
    read.push_back(file.filename());
  };
  ASSERT_OK(files.Read({folder.path()}, on_trial));
  EXPECT_THAT(read, ElementsAre("first", "second.dat"));
  EXPECT_THAT(files.notes(),
              ElementsAre(HasSubstr("config.json"), HasSubstr("plot.png"), HasSubstr("plot.py")));
  for (const std::string& broken : {std::string(), JsonSeed("nvbench").substr(0, 99)}) {
    WriteFile(folder.path() / "third.json", broken);
    EXPECT_THAT(ErrorOf(files.Read({folder.path()}, on_trial)), HasSubstr("third.json"));
  }
}

}  // namespace
}  // namespace gpugate
