// Reads the text that nvbandwidth prints.

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "formats/readers/invalid.h"
#include "formats/readers/limits.h"
#include "formats/readers/log_lines.h"
#include "formats/readers/nvbandwidth.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// No pattern is tied to the start of a line, which is where launchers put their labels.
constexpr LazyRE2 kBanner = {R"(nvbandwidth Version: )"};
constexpr LazyRE2 kDriverLine = {R"(Driver Version: (\d{1,5}\.[\d.]{1,20}))"};
constexpr LazyRE2 kDeviceLine = {R"(\bDevice (\d{1,4}): (.*?)(?: \(\w+:\w+:\w+\))?\s*$)"};
constexpr LazyRE2 kProcessLine = {
    R"(Process +(\d{1,4}) \((\S+)\): device \d+: (.*?)(?: \(\w+:\w+:\w+\))?\s*$)"};
constexpr LazyRE2 kHostLine = {R"(\s*([\w.-]+)\s*)"};
constexpr LazyRE2 kRunningLine = {R"(Running (\w+_(?:ce|sm|copy)\w*)\.)"};
constexpr LazyRE2 kWaivedLine = {R"(\bWaiv(?:ed|ing)\b)"};
constexpr LazyRE2 kSumLine = {R"((?:\bSUM|&&&& PERF) +(\w+) +\d)"};
constexpr LazyRE2 kErrorLine = {
    R"(((?:\[CUDA_ERROR_|ASSERT in |Invalid value when|ERROR: Testcase).*))"};
// Other programs in a job's log print this too, so it counts only while a test is running.
constexpr LazyRE2 kTestErrorLine = {R"(\b(Error: .*))"};
constexpr LazyRE2 kMatrixCell = {R"(N/A|-?\d+\.\d+|-?nan|-?inf)"};

class BandwidthLogParser {
 public:
  explicit BandwidthLogParser(ToolRun& run) : run_(run) {}

  absl::Status ReadLine(const std::string& line) {
    if (std::string test; RE2::PartialMatch(line, *kRunningLine, &test)) {
      RETURN_IF_ERROR(EndTest());
      // Pasted tables have no banner between their launches.
      if (!seen_.insert(test).second) StartLaunch(run_.process(), {test});
      test_ = test;
      answered_ = false;
    } else if (RE2::PartialMatch(line, *kBanner)) {
      RETURN_IF_ERROR(EndTest());
      StartLaunch({}, {});
    } else if (RE2::PartialMatch(line, *kSumLine, &test)) {
      if (matrix_.empty()) return Invalid("this sum has no table above it");
      AddBandwidthMatrix(test, std::exchange(matrix_, {}), run_);
      columns_ = 0;
      answered_ = true;
    } else if (std::string error;
               RE2::PartialMatch(line, *kErrorLine, &error) ||
               (!answered_ && RE2::PartialMatch(line, *kTestErrorLine, &error))) {
      AddBandwidthFailure(answered_ ? "" : test_, error, run_);
      answered_ = true;
    } else if (RE2::PartialMatch(line, *kWaivedLine)) {
      answered_ = true;
    } else if (!answered_ || columns_ > 0 || absl::StrContains(previous_, "(column)")) {
      RETURN_IF_ERROR(ReadTable(line));
    } else if (seen_.empty()) {
      ReadMachine(line);
    }
    previous_ = line;
    return run_.status();
  }

  absl::Status EndTest() const {
    if (answered_ && matrix_.empty()) return absl::OkStatus();
    return Invalid("the log is cut short: ", test_.empty() ? "a table" : test_,
                   " has no \"SUM\" line");
  }

 private:
  void StartLaunch(ToolRun::Process process, std::set<std::string> seen) {
    run_.StartProcess();
    run_.process() = std::move(process);
    seen_ = std::move(seen);
  }

  void ReadMachine(const std::string& line) {
    ToolRun::Process& process = run_.process();
    int number = 0;
    std::string model;
    if (std::string text; RE2::PartialMatch(line, *kDriverLine, &text)) {
      process.versions["driver"] = text;
    } else if (RE2::PartialMatch(line, *kProcessLine, &number, &text, &model)) {
      if (number == 0) process.node = text;
      process.models[number] = model;
    } else if (RE2::PartialMatch(line, *kDeviceLine, &number, &model)) {
      // Later releases print the host's name alone, just before the first device.
      const size_t label = line.find("Device 0:");  // Its width, as a launcher may put one first.
      if (label < previous_.size() && RE2::FullMatch(previous_.substr(label), *kHostLine, &text))
        process.node = text;
      process.models[number] = model;
    }
  }

  // A table's header counts the columns from 0. Cells are taken from the end of a line.
  absl::Status ReadTable(const std::string& line) {
    const std::vector<std::string_view> words = absl::StrSplit(
        line, absl::MaxSplits(absl::ByAsciiWhitespace(), 20 * kMostColumns), absl::SkipEmpty());
    const auto is_cell = [](std::string_view word) { return RE2::FullMatch(word, *kMatrixCell); };
    const size_t cells =
        std::ranges::distance(words | std::views::reverse | std::views::take_while(is_cell));
    if (columns_ > 0 && cells > 0) {
      if (cells != columns_)
        return Invalid("this row has ", cells, " values and its header has ", columns_);
      matrix_.emplace_back(words.end() - cells, words.end());
    } else if (size_t last = 0; matrix_.empty() && !words.empty() &&
                                absl::SimpleAtoi(words.back(), &last) && last < words.size() &&
                                words[words.size() - 1 - last] == "0") {
      columns_ = last + 1;
    }
    return absl::OkStatus();
  }

  ToolRun& run_;
  std::set<std::string> seen_;  // The tests of this launch.
  std::string previous_;        // The line before this one.
  std::string test_;
  bool answered_ = true;  // The test has printed a table or an error, or was waived.
  size_t columns_ = 0;
  BandwidthMatrix matrix_;
};

}  // namespace

bool MentionsNvbandwidth(std::string_view text) {
  static constexpr LazyRE2 kOwnLine = {R"(nvbandwidth Version: v?\d|\bSUM +\w+_(ce|sm)\w* +\d)"};
  return RE2::PartialMatch(text, *kOwnLine);
}

absl::Status ReadNvbandwidthLog(std::string_view text, const std::string& file, ToolRun& run) {
  BandwidthLogParser parser(run);
  int number = 0;
  absl::Status status;
  for (const std::string_view line : LinesOfLog(text)) {
    ++number;
    status = parser.ReadLine(WithoutDecoration(line));
    if (!status.ok()) break;
  }
  if (status.ok()) status = parser.EndTest();
  return status.ok() ? status : Invalid(file, ":", number, ": ", status.message());
}

}  // namespace gpugate
