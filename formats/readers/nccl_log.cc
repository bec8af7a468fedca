#include "formats/readers/nccl_log.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "formats/readers/invalid.h"
#include "formats/readers/log_lines.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// No pattern is tied to the start of a line, which is where launchers put their labels, and none
// needs the line's "#", which Markdown takes for a heading.
constexpr LazyRE2 kVersions = {
    R"((?:# nccl-tests version|nccl-tests version \S+ nccl-headers)(?:.*nccl-library=(\d{5,9}))?)"};
constexpr LazyRE2 kProgram = {R"(Collective test starting: *(\S*))"};
constexpr LazyRE2 kSettings = {
    R"(nThread (\d{1,4}) nGpus (\d{1,4}) minBytes (\d{1,15}) maxBytes \d+ step: (\d{1,15})\((\w+))"};
constexpr LazyRE2 kDevices = {R"(# Using devices|^\W*Using devices\s*$)"};
constexpr LazyRE2 kRank = {
    R"(\bRank\s+(\d{1,9})(?:\s+Group\s+(\d+))?(?:\s+Pid\s+\d+)?)"
    R"(\s+on\s+(\S+)\s+device\s+(\d{1,9})\s+(?:\[\S*\]|0x\w+|\w+:\w+:\w+)\s*(.*))"};
constexpr LazyRE2 kDots = {R"(^[\W\d]*(?:\.\.\.|…|⋮|\. \. \.)|[<\[(](?i:snip|truncated|omitted))"};
constexpr LazyRE2 kHeader = {R"((?:size\s+count|bytes\s+N)\s+type\s+(.*algbw.*))"};
constexpr LazyRE2 kRowStart = {R"((?:^|[^\d.])(\d{1,15})\s+(\d{1,15})\s+([a-z][a-z0-9]*))"};
constexpr LazyRE2 kRestOfRow = {R"((?:^|\s)(\d[\d.e+]*\s+\d+\.\d+\s+\d+\.\d+\s+[\dNn].*))"};
// With its operator, its root and its first check, for a table that has lost its header.
constexpr LazyRE2 kWholeRow = {
    R"(\d +\d+ +(?:u?int\d*|half|float|double|bfloat16|f8e\dm\d) +([a-z]+ +)?(-?\d+ +)?)"
    R"([\d.e+]+ +\d+\.\d+ +\d+\.\d+ +(N/A|[\d.e+-]+) +[\d.e+]+ +\d+\.\d+ +\d+\.\d+)"};
constexpr LazyRE2 kFooter = {R"(Out of bounds values\s*:\s*(\d+))"};
constexpr LazyRE2 kLaunch = {
    R"(# nccl-tests version \d|Collective test starting: *\w|nThread \d+ nGpus|Test (NCCL|CUDA) failure \w)"};

constexpr LazyRE2 kDebugLine = {R"(^(.*?):\d+:\d+ \[-?\d+\] (?:\S+ )*?NCCL [A-Z]{4})"};
constexpr LazyRE2 kNcclVersion = {R"(NCCL version (\d+\.\d+\.\d+))"};
constexpr LazyRE2 kComplaint = {
    R"(((?:Test (?:NCCL|CUDA) failure|Test timeout|(?:Cuda|NCCL) failure|NCCL WARN).{0,200}))"};

// Whatever else is being printed may follow a cell with no space between.
constexpr LazyRE2 kOpCell = {R"(\s+(sum|prod|max|min|avg|mulsum|none))"};
constexpr LazyRE2 kRootCell = {R"(\s+(-?\d{1,9}))"};
constexpr LazyRE2 kNumberCell = {R"(\s+(N/A|-?nan|-?inf|-?\d+(?:\.\d+)?(?:e[-+]\d+)?))"};

// Without MPI, every process that a launcher starts is a whole test of its own. Their lines mix, so
// that rank 0 is claimed again before a table ends. That also happens after a crash, but then a
// launch's settings come between the claims, and a table is missing.
absl::Status CheckBuiltWithMpi(std::string_view text, const std::string& file) {
  int line_number = 0;
  int claims = 0;
  int footers = 0;
  int second_claim = 0;  // Its line.
  bool claimed_since_footer = false;
  bool claimed_since_settings = false;
  bool certain = false;
  for (const std::string_view line : LinesOfLog(text)) {
    ++line_number;
    if (int rank = 0; RE2::PartialMatch(line, *kRank, &rank) && rank == 0) {
      ++claims;
      if (std::exchange(claimed_since_footer, true) && second_claim == 0)
        second_claim = line_number;
      certain |= std::exchange(claimed_since_settings, true);
    } else if (RE2::PartialMatch(line, *kSettings)) {
      claimed_since_settings = false;
    } else if (RE2::PartialMatch(line, *kFooter)) {
      ++footers;
      claimed_since_footer = claimed_since_settings = false;
    }
  }
  if (second_claim == 0 || (!certain && footers < claims)) return absl::OkStatus();
  return Invalid(
      file, ":", second_claim,
      ": several processes each claim rank 0, so nccl-tests was built without MPI and each "
      "process measured only its own GPUs; build it with MPI=1, or if these were separate "
      "launches, give each its own log");
}

// Reads a log line by line. A row is printed in three parts, with the measuring in between, so
// that other output can split it over several lines.
class Parser {
 public:
  Parser(const std::string& file, bool has_header) : file_(file), has_header_(has_header) {}

  absl::Status ReadLine(std::string_view text) {
    ++line_;
    std::string line = WithoutDecoration(text);
    if (complaint_.empty()) RE2::PartialMatch(line, *kComplaint, &complaint_);
    RE2::PartialMatch(line, *kNcclVersion, &test_.nccl_version);
    DropDebugOutput(line);
    RETURN_IF_ERROR(ReadPreamble(line));
    if (stage_ != kTable && !has_header_) {
      RETURN_IF_ERROR(InferHeader(line));
    }
    if (stage_ != kTable) return absl::OkStatus();
    if (std::string wrong; RE2::PartialMatch(line, *kFooter, &wrong)) return EndTest(wrong != "0");
    // Markdown joins the lines of a paragraph, so one line may hold several rows.
    for (std::string_view rest = line; !rest.empty();) RETURN_IF_ERROR(ReadRow(rest));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<NcclTest>> Finish() && {
    RETURN_IF_ERROR(EndPastedTable());
    if (stage_ != kBetweenTests || tests_.empty()) return Unfinished();
    return std::move(tests_);
  }

 private:
  // In the order in which a test prints them.
  enum Stage { kBetweenTests, kVersionLine, kProgramLine, kSettingsLine, kRankList, kTable };

  // NCCL's debug output starts with the name of a host, which may itself start with a digit.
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
    RETURN_IF_ERROR(EndPastedTable());
    if (stage <= stage_) return Unfinished();
    if (stage_ == kBetweenTests) complaint_.clear();
    saw_launch_ |= stage <= kSettingsLine;
    stage_ = stage;
    return absl::OkStatus();
  }

  // A log that has a launch's first lines and not its last is of a crash or a hang. One that has
  // neither is a paste of the table.
  absl::Status EndPastedTable() {
    if (stage_ != kTable || saw_launch_ || !complaint_.empty()) return absl::OkStatus();
    test_.has_footer = false;
    return EndTest(/*failed=*/false);
  }

  absl::Status ReadPreamble(std::string_view line) {
    if (std::string code; RE2::PartialMatch(line, *kVersions, &code)) {
      RETURN_IF_ERROR(Enter(kVersionLine));
      if (int number = 0; absl::SimpleAtoi(code, &number))
        test_.nccl_version = NcclVersionOfCode(number);
      return absl::OkStatus();
    }
    if (std::string program; RE2::PartialMatch(line, *kProgram, &program)) {
      RETURN_IF_ERROR(Enter(kProgramLine));
      test_.program = program;
      return absl::OkStatus();
    }
    int threads = 0;
    int gpus = 0;
    uint64_t first = 0;
    uint64_t step = 0;
    if (std::string kind;
        RE2::PartialMatch(line, *kSettings, &threads, &gpus, &first, &step, &kind)) {
      RETURN_IF_ERROR(Enter(kSettingsLine));
      test_.sweep = kind == "factor" ? NcclTest::Sweep{.first = first, .factor = step}
                                     : NcclTest::Sweep{.first = first, .step = step};
      test_.ranks_per_process = std::max(threads * gpus, 1);
      return absl::OkStatus();
    }
    if (RE2::PartialMatch(line, *kDevices)) return Enter(kRankList);
    int number = 0;
    if (NcclTest::Rank rank; RE2::PartialMatch(line, *kRank, &number, &rank.group, &rank.host,
                                               &rank.device, &rank.model))
      return AddRank(number, std::move(rank));
    if (stage_ != kTable && !test_.ranks.empty() && RE2::PartialMatch(line, *kDots))
      test_.list_ends_in_dots = true;
    std::string_view columns;
    return RE2::PartialMatch(line, *kHeader, &columns) ? ReadHeader(columns) : absl::OkStatus();
  }

  absl::Status AddRank(int number, NcclTest::Rank rank) {
    RETURN_IF_ERROR(EndPastedTable());
    absl::StripTrailingAsciiWhitespace(&rank.model);
    hosts_.insert(rank.host);
    test_.list_ends_in_dots = false;
    const NcclTest::Rank& first = test_.ranks.try_emplace(number, rank).first->second;
    if (first.host == rank.host && first.device == rank.device) return absl::OkStatus();
    return Error("rank ", number, " is listed twice, on different GPUs");
  }

  // Only the releases from 2022 on always print a root, and they never print an error as "5e-07".
  absl::Status InferHeader(std::string_view line) {
    std::string op;
    std::string root;
    std::string check;
    if (!RE2::PartialMatch(line, *kWholeRow, &op, &root, &check)) return absl::OkStatus();
    const bool modern =
        !op.empty() && !root.empty() && !absl::StrContains(check, "e-") && check != "0e+00";
    const std::string half = absl::StrCat(" time algbw busbw ", modern ? "#wrong" : "error");
    return ReadHeader(
        absl::StrCat(op.empty() ? "" : "redop", root.empty() ? "" : " root", half, half));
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
    std::string_view check = has("wrong") ? "wrong" : "#wrong";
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

  // Leaves in `text` what follows the row's last cell.
  absl::Status ReadRow(std::string_view& text) {
    const std::string_view line = std::exchange(text, {});
    NcclTest::Row row = {.line = line_};
    std::string_view type;
    std::string_view rest = line;
    if (!RE2::FindAndConsume(&rest, *kRowStart, &row.bytes, &row.count, &type)) {
      if (!RE2::PartialMatch(line, *kRestOfRow, &rest)) return absl::OkStatus();
      if (!row_is_open_) return Error("this row is cut short or garbled");
      const std::string spaced = absl::StrCat(" ", rest);
      rest = spaced;
      return ReadCells(rest);
    }
    const std::optional<Collective::Element> element = ElementOfNcclType(type);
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
    RETURN_IF_ERROR(ReadCells(rest));
    if (!row_is_open_ && RE2::PartialMatch(rest, *kWholeRow)) text = rest;
    return absl::OkStatus();
  }

  absl::Status ReadCells(std::string_view& text) {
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
    // Large bandwidths are printed with fewer decimals.
    for (const std::string& cell : {cells_[start + 1], cells_[start + 2]}) {
      const size_t point = cell.find('.');
      if (point + 2 == cell.size()) timing.rounding = std::max(timing.rounding, 0.05);
      if (point == std::string::npos) timing.rounding = 0.5;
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
    test_.failed = failed;
    tests_.push_back(std::exchange(test_, {}));
    stage_ = kBetweenTests;
    saw_launch_ = false;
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

  const std::string& file_;
  bool has_header_;  // Anywhere in the log.
  int line_ = 0;
  std::vector<NcclTest> tests_;
  absl::flat_hash_set<std::string> hosts_;

  // Of the test that is being read.
  NcclTest test_;
  Stage stage_ = kBetweenTests;
  std::string complaint_;    // The first.
  bool saw_launch_ = false;  // One of the lines with which a launch begins.
  bool has_root_column_ = false;
  int64_t halves_ = 0;  // Out of place, and perhaps in place.
  int64_t cells_per_half_ = 0;
  int64_t check_cell_ = 0;
  bool row_is_open_ = false;
  std::vector<std::string> cells_;  // Of the open row, from its first time on.
};

}  // namespace

std::optional<Collective::Element> ElementOfNcclType(std::string_view name) {
  if (name == "char") return Collective::Element::kInt8;
  if (name == "int") return Collective::Element::kInt32;
  for (const std::string_view known : kElementNames) {
    if (name.starts_with(known) && name.find_first_of("0123456789", known.size()) != known.size())
      return ParseElement(known);
  }
  return std::nullopt;
}

std::string NcclVersionOfCode(uint64_t code) {
  return absl::StrCat(code / 10000, ".", code / 100 % 100, ".", code % 100);
}

bool MentionsNcclTests(std::string_view text) {
  static constexpr LazyRE2 kColumnsOfTable = {R"(time[\s|*]+algbw[\s|*]+busbw)"};
  return RE2::PartialMatch(text, *kLaunch) || RE2::PartialMatch(text, *kColumnsOfTable) ||
         RE2::PartialMatch(text, *kWholeRow);
}

bool IsNcclExtract(std::string_view text) {
  return !RE2::PartialMatch(text, *kLaunch) && !RE2::PartialMatch(text, *kRank) &&
         MentionsNcclTests(text);
}

std::vector<std::string> JsonCopiesOfNcclLog(std::string_view text) {
  static constexpr LazyRE2 kCopy = {R"(# Writing JSON output to (?:\S*/)?(\S+))"};
  std::vector<std::string> names;
  for (std::string name; RE2::FindAndConsume(&text, *kCopy, &name);) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<NcclTest>> ParseNcclLog(std::string_view text, const std::string& file) {
  Parser parser(file, /*has_header=*/RE2::PartialMatch(text, *kHeader));
  for (const std::string_view line : LinesOfLog(text)) {
    if (absl::Status status = parser.ReadLine(line); !status.ok()) {
      RETURN_IF_ERROR(CheckBuiltWithMpi(text, file));
      return status;
    }
  }
  return std::move(parser).Finish();
}

}  // namespace gpugate
