#include "formats/readers/nccl_log.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "formats/readers/invalid.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// No pattern is tied to the start of a line, which is where launchers put their labels.
constexpr LazyRE2 kVersions = {R"(# nccl-tests version(?:.*nccl-library=(\d{5,9}))?)"};
constexpr LazyRE2 kProgram = {R"(# Collective test starting: *(\S*))"};
constexpr LazyRE2 kSettings = {
    R"(nThread (\d{1,4}) nGpus (\d{1,4}) minBytes (\d{1,15}) maxBytes \d+ step: (\d{1,15})\((\w+))"};
constexpr LazyRE2 kRank = {R"(#\s+Rank\s+(\d{1,9})(?:\s+Group\s+(\d+))?(?:\s+Pid\s+\d+)?)"
                           R"(\s+on\s+(\S+)\s+device\s+(\d{1,9})\s+\[\S*\]\s*(.*))"};
constexpr LazyRE2 kHeader = {R"((?:size\s+count|bytes\s+N)\s+type\s+(.*algbw.*))"};
constexpr LazyRE2 kRowStart = {R"((?:^|[^\d.])(\d{1,15})\s+(\d{1,15})\s+([a-z][a-z0-9]*)(.*))"};
constexpr LazyRE2 kRestOfRow = {R"((?:^|\s)(\d[\d.e+]*\s+\d+\.\d+\s+\d+\.\d+\s+[\dNn].*))"};
constexpr LazyRE2 kFooter = {R"(Out of bounds values\s*:\s*(\d+))"};

constexpr LazyRE2 kColour = {R"(\x1b\[[0-9;]*[A-Za-z])"};
constexpr LazyRE2 kOpenMpiTag = {R"(<std(?:out|err)>:)"};
constexpr LazyRE2 kInnerOpenMpiTag = {R"((?:\[[^\s\[\]]*\])*<std(?:out|err)>:)"};
constexpr LazyRE2 kDebugLine = {R"(^(.*?):\d+:\d+ \[-?\d+\] (?:\S+ )*?NCCL [A-Z]{4})"};
constexpr LazyRE2 kNcclVersion = {R"(NCCL version (\d+\.\d+\.\d+))"};
constexpr LazyRE2 kComplaint = {
    R"(((?:Test (?:NCCL|CUDA) failure|Test timeout|(?:Cuda|NCCL) failure|NCCL WARN).{0,200}))"};

// Whatever else is being printed may follow a cell with no space between.
constexpr LazyRE2 kOpCell = {R"(\s+(sum|prod|max|min|avg|mulsum|none))"};
constexpr LazyRE2 kRootCell = {R"(\s+(-?\d{1,9}))"};
constexpr LazyRE2 kNumberCell = {R"(\s+(N/A|-?nan|-?inf|-?\d+(?:\.\d+)?(?:e[-+]\d+)?))"};

// With the names of NCCL 1.
std::optional<Collective::Element> ElementOf(std::string_view word) {
  if (word == "char") return Collective::Element::kInt8;
  if (word == "int") return Collective::Element::kInt32;
  for (const std::string_view name : kElementNames) {
    if (word.starts_with(name) && word.find_first_of("0123456789", name.size()) != name.size())
      return ParseElement(name);
  }
  return std::nullopt;
}

// Reads a log line by line. A row is printed in three parts, with the measuring in between, so
// that other output can split it over several lines.
class Parser {
 public:
  explicit Parser(const std::string& file) : file_(file) {}

  absl::Status ReadLine(std::string_view text) {
    ++line_;
    std::string line = WithoutLauncher(text);
    if (complaint_.empty()) RE2::PartialMatch(line, *kComplaint, &complaint_);
    RE2::PartialMatch(line, *kNcclVersion, &test_.nccl_version);
    DropDebugOutput(line);
    RETURN_IF_ERROR(ReadPreamble(line));
    if (stage_ != kTable) return absl::OkStatus();
    if (std::string wrong; RE2::PartialMatch(line, *kFooter, &wrong)) return EndTest(wrong != "0");
    return ReadRow(line);
  }

  absl::StatusOr<std::vector<NcclTest>> Finish() && {
    if (stage_ != kBetweenTests || tests_.empty()) return Unfinished();
    return std::move(tests_);
  }

 private:
  // In the order in which a test prints them.
  enum Stage { kBetweenTests, kVersionLine, kProgramLine, kSettingsLine, kDevices, kTable };

  static std::string WithoutLauncher(std::string_view text) {
    std::string line(text);
    if (absl::StrContains(line, '\x1b')) RE2::GlobalReplace(&line, *kColour, "");
    if (absl::StrContains(line, "\u00a0")) absl::StrReplaceAll({{"\u00a0", " "}}, &line);
    // Open MPI tags every part of a line that reaches it separately.
    if (std::string_view rest = line; RE2::FindAndConsume(&rest, *kOpenMpiTag)) {
      line = std::string(rest);
      RE2::GlobalReplace(&line, *kInnerOpenMpiTag, " ");
    }
    return line;
  }

  // It starts with the name of a host, which may itself start with a digit.
  void DropDebugOutput(std::string& line) const {
    std::string_view before;
    if (!absl::StrContains(line, " NCCL ") || !RE2::PartialMatch(line, *kDebugLine, &before))
      return;
    constexpr size_t kLongestHost = 255;
    size_t host = std::min(before.size(), kLongestHost);
    while (host > 0 && !hosts_.contains(before.substr(before.size() - host))) --host;
    line.resize(before.size() - host);
  }

  absl::Status Enter(Stage stage) {
    if (stage <= stage_) return Unfinished();
    if (stage_ == kBetweenTests) complaint_.clear();
    stage_ = stage;
    return absl::OkStatus();
  }

  absl::Status ReadPreamble(std::string_view line) {
    if (std::string code; RE2::PartialMatch(line, *kVersions, &code)) {
      if (int number = 0; absl::SimpleAtoi(code, &number))
        test_.nccl_version =
            absl::StrCat(number / 10000, ".", number / 100 % 100, ".", number % 100);
      return Enter(kVersionLine);
    }
    if (std::string program; RE2::PartialMatch(line, *kProgram, &program)) {
      test_.program = program;
      return Enter(kProgramLine);
    }
    int threads = 0;
    int gpus = 0;
    uint64_t first = 0;
    uint64_t step = 0;
    if (std::string kind;
        RE2::PartialMatch(line, *kSettings, &threads, &gpus, &first, &step, &kind)) {
      test_.sweep = kind == "factor" ? NcclTest::Sweep{.first = first, .factor = step}
                                     : NcclTest::Sweep{.first = first, .step = step};
      ranks_per_process_ = std::max(threads * gpus, 1);
      return Enter(kSettingsLine);
    }
    if (absl::StrContains(line, "# Using devices")) return Enter(kDevices);
    int rank = 0;
    if (Listed listed; RE2::PartialMatch(line, *kRank, &rank, &listed.group, &listed.rank.host,
                                         &listed.rank.device, &listed.rank.model)) {
      absl::StripTrailingAsciiWhitespace(&listed.rank.model);
      hosts_.insert(listed.rank.host);
      listed_[rank] = std::move(listed);
      return absl::OkStatus();
    }
    std::string_view columns;
    return RE2::PartialMatch(line, *kHeader, &columns) ? ReadHeader(columns) : absl::OkStatus();
  }

  // `text` is what follows "type".
  absl::Status ReadHeader(std::string_view text) {
    RETURN_IF_ERROR(Enter(kTable));
    test_.line = line_;
    const std::vector<std::string_view> names =
        absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
    if (has("cputime"))
      return Error("this table has CPU times (-C 1), and not the times of the collective");
    test_.has_op_column = has("redop") || has("op");
    has_root_column_ = has("root");
    std::string_view check = "#wrong";
    if (has("res")) {
      test_.layout = NcclTest::Layout::kRes;
      check = "res";
    } else if (has("error")) {
      test_.layout = NcclTest::Layout::kError;
      check = "error";
    }
    const auto time = std::ranges::find(names, "time");
    const auto end = std::find(time, names.end(), "timestamp");
    halves_ = std::count(time, end, "time");
    cells_per_half_ = halves_ == 0 ? 0 : (end - time) / halves_;
    const auto half_end = time + cells_per_half_;
    check_cell_ = std::find(time, half_end, check) - time;
    if (halves_ > 2 || check_cell_ < 3 || check_cell_ == cells_per_half_ || time[1] != "algbw" ||
        time[2] != "busbw") {
      return Error("this table's columns are not those of any known release of nccl-tests");
    }
    return absl::OkStatus();
  }

  absl::Status ReadRow(std::string_view line) {
    NcclTest::Row row = {.line = line_};
    std::string_view type;
    std::string_view rest;
    if (!RE2::PartialMatch(line, *kRowStart, &row.bytes, &row.count, &type, &rest)) {
      if (!RE2::PartialMatch(line, *kRestOfRow, &rest)) return absl::OkStatus();
      if (!row_is_open_) return Error("this row is cut short or garbled");
      return ReadCells(absl::StrCat(" ", rest));
    }
    const std::optional<Collective::Element> element = ElementOf(type);
    if (!element) {
      if (!RE2::PartialMatch(rest, *kRestOfRow)) return absl::OkStatus();
      return Error("the type \"", type, "\" is not one that gpugate knows");
    }
    if (row_is_open_) return RowIsIncomplete();
    row.element = *element;
    if (test_.has_op_column) RE2::Consume(&rest, *kOpCell, &row.op);
    if (has_root_column_ && !RE2::Consume(&rest, *kRootCell, &row.root))
      return Error("this row is cut short or garbled");
    test_.rows.push_back(std::move(row));
    row_is_open_ = true;
    return ReadCells(rest);
  }

  absl::Status ReadCells(std::string_view text) {
    const size_t wanted = halves_ * cells_per_half_;
    for (std::string cell; cells_.size() < wanted && RE2::Consume(&text, *kNumberCell, &cell);)
      cells_.push_back(cell);
    if (cells_.size() < wanted) return absl::OkStatus();
    NcclTest::Row& row = test_.rows.back();
    for (size_t start = 0; start < wanted; start += cells_per_half_) {
      ASSIGN_OR_RETURN(row.timings.emplace_back(), ReadTiming(start, row.bytes));
    }
    cells_.clear();
    row_is_open_ = false;
    return absl::OkStatus();
  }

  absl::StatusOr<NcclTest::Timing> ReadTiming(size_t start, uint64_t bytes) const {
    NcclTest::Timing timing;
    const std::string& time = cells_[start];
    if (!absl::SimpleAtod(time, &timing.seconds) ||
        !absl::SimpleAtod(cells_[start + 1], &timing.algorithm_bandwidth) ||
        !absl::SimpleAtod(cells_[start + 2], &timing.bus_bandwidth)) {
      return Error("this row has no time or no bandwidth");
    }
    // By way of whole nanoseconds, or 9.85 us would become 9.849999999999999e-06 s.
    const double nanoseconds = test_.layout == NcclTest::Layout::kRes ? 1e6 : 1e3;
    timing.seconds = std::round(timing.seconds * nanoseconds) / 1e9;
    // Ten seconds or more are printed with two digits, and then the bandwidth has more.
    if (absl::StrContains(time, 'e') && timing.algorithm_bandwidth >= 1)
      timing.seconds = static_cast<double>(bytes) / 1e9 / timing.algorithm_bandwidth;
    if (bytes > 0 && (!std::isnormal(timing.seconds) || timing.seconds < 0))
      return Error("the time \"", time, "\" is not a positive finite number");
    if (double check = 0; absl::SimpleAtod(cells_[start + check_cell_], &check))
      timing.check = check;
    return timing;
  }

  absl::Status EndTest(bool failed) {
    if (row_is_open_) return RowIsIncomplete();
    if (test_.rows.empty()) return Error("the table has no rows");
    if (listed_.empty()) {
      return ErrorAt(test_.line,
                     "no \"# Rank\" lines come before this table, so nothing says how many GPUs it "
                     "ran on; keep the whole output");
    }
    if (std::cmp_not_equal(listed_.rbegin()->first + 1, listed_.size()) ||
        listed_.size() % ranks_per_process_ != 0) {
      return ErrorAt(test_.line, "the list of ranks before this table has gaps");
    }
    for (const auto& [number, listed] : listed_) {
      if (listed.group == listed_.begin()->second.group) test_.ranks.push_back(listed.rank);
    }
    test_.failed = failed;
    tests_.push_back(std::exchange(test_, {}));
    stage_ = kBetweenTests;
    listed_.clear();
    ranks_per_process_ = 1;
    return absl::OkStatus();
  }

  absl::Status RowIsIncomplete() const {
    return ErrorAt(test_.rows.back().line, "this row is cut short or garbled");
  }

  absl::Status Unfinished() const {
    const std::string cause = complaint_.empty() ? "" : "; it says: " + Printable(complaint_);
    if (stage_ == kTable) {
      return ErrorAt(test_.rows.empty() ? test_.line : test_.rows.back().line,
                     "the log is cut short: its table ends here, with no \"Out of bounds values\" "
                     "line",
                     cause);
    }
    if (stage_ == kBetweenTests) return Invalid(file_, ": it has no table of nccl-tests", cause);
    return Error("the log is cut short: a test started and printed no table", cause);
  }

  absl::Status Error(const auto&... parts) const { return ErrorAt(line_, parts...); }
  absl::Status ErrorAt(int line, const auto&... parts) const {
    return Invalid(file_, ":", line, ": ", parts...);
  }

  struct Listed {
    std::string group;
    NcclTest::Rank rank;
  };

  const std::string& file_;
  int line_ = 0;
  std::vector<NcclTest> tests_;
  absl::flat_hash_set<std::string> hosts_;

  // Of the test that is being read.
  NcclTest test_;
  Stage stage_ = kBetweenTests;
  std::string complaint_;  // The first.
  std::map<int, Listed> listed_;
  int ranks_per_process_ = 1;
  bool has_root_column_ = false;
  int64_t halves_ = 0;  // Out of place, and perhaps in place.
  int64_t cells_per_half_ = 0;
  int64_t check_cell_ = 0;
  bool row_is_open_ = false;
  std::vector<std::string> cells_;  // Of the open row, from its first time on.
};

}  // namespace

bool MentionsNcclTests(std::string_view text) {
  static constexpr LazyRE2 kOwnLine = {
      R"(# nccl-tests version|# Collective test|# Using devices|nThread \d+ nGpus)"
      R"(|time\s+algbw\s+busbw|Out of bounds values|Test (NCCL|CUDA) failure|NCCL (INFO|WARN))"};
  return RE2::PartialMatch(text, *kOwnLine);
}

absl::StatusOr<std::vector<NcclTest>> ParseNcclLog(std::string_view text, const std::string& file) {
  Parser parser(file);
  const char newline = absl::StrContains(text, '\n') ? '\n' : '\r';
  for (const std::string_view line :
       absl::StrSplit(absl::StripSuffix(text, {&newline, 1}), newline))
    RETURN_IF_ERROR(parser.ReadLine(line));
  return std::move(parser).Finish();
}

}  // namespace gpugate
