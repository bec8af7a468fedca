#include "formats/readers/nccl_launch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "formats/readers/invalid.h"
#include "formats/readers/limits.h"

namespace gpugate {
namespace {

using Pattern = Collective::Pattern;
using Layout = NcclTest::Layout;
using ListedRanks = std::map<int, NcclTest::Rank>;

// What stands under "redop".
enum OpCell { kNoColumn, kBlank, kNone, kOperator };

// How one program of nccl-tests fills its table.
struct Program {
  std::string_view name;
  Pattern like;  // Whose suffixes its benchmarks take.
  bool sharded = false;
  OpCell op_until_2022 = kNoColumn;
  OpCell op = kNone;
  Layout since = Layout::kRes;
};

constexpr std::array<Program, 11> kPrograms = {{
    {"all_reduce", Pattern::kAllReduce, false, kOperator, kOperator},
    {"all_gather", Pattern::kAllGather, true},
    {"reduce_scatter", Pattern::kReduceScatter, true, kOperator, kOperator},
    {"broadcast", Pattern::kBroadcast},
    {"reduce", Pattern::kReduce, false, kOperator, kOperator},
    {"alltoall", Pattern::kAllToAll, true, kBlank, kNone, Layout::kError},
    {"sendrecv", Pattern::kSendReceive, false, kNoColumn, kOperator, Layout::kError},
    // gpugate does not run these, but can compare one log of them with another.
    {"gather", Pattern::kBroadcast, true, kNoColumn, kNone, Layout::kError},
    {"scatter", Pattern::kBroadcast, true, kNoColumn, kNone, Layout::kError},
    {"hypercube", Pattern::kAllGather, true, kNoColumn, kBlank, Layout::kError},
    {"alltoallv", Pattern::kAllToAll, true},
}};
// This one is younger than the line that names the program.
constexpr std::string_view kAlwaysNamed = "alltoallv";

const Program* FindProgram(std::string_view name) {
  const auto* found = std::ranges::find(kPrograms, name, &Program::name);
  return found == kPrograms.end() ? nullptr : found;
}

OpCell OpCellOf(const NcclTest& test, const NcclTest::Row& row) {
  if (!test.has_op_column) return kNoColumn;
  if (row.op.empty()) return kBlank;
  return row.op == "none" ? kNone : kOperator;
}

// The numbers of ranks that a table allows. It is empty if `least` is above `most`.
struct RankRange {
  size_t least = 1;
  size_t most = kMostRanksInALog;

  bool Contains(size_t ranks) const { return ranks >= least && ranks <= most; }
  bool is_open() const { return most == kMostRanksInALog; }
};

const NcclTest::Row& LargestRow(const NcclTest& test) {
  return *std::ranges::max_element(test.rows, {}, &NcclTest::Row::bytes);
}

// A sharded size is the count times the ranks. For all_reduce, the bus bandwidth is 2(n-1)/n times
// the other. The tables of the rest say nothing of their ranks.
RankRange RanksThatFit(const Program& program, const NcclTest& test) {
  const NcclTest::Row& row = LargestRow(test);
  const uint64_t shard = row.count * Collective{.element = row.element}.ElementBytes();
  if (program.sharded && program.name != kAlwaysNamed && shard > 0 && row.bytes % shard == 0)
    return {.least = row.bytes / shard, .most = std::min(row.bytes / shard, kMostRanksInALog - 1)};
  const NcclTest::Timing& timing = row.timings.front();
  const double rounding = 1.2 * timing.rounding;
  if (program.like != Pattern::kAllReduce || !(timing.algorithm_bandwidth > rounding)) return {};
  const auto ranks_at = [&](double error) {
    const double ratio = (timing.bus_bandwidth + error) / (timing.algorithm_bandwidth - error);
    return ratio < 2 ? std::clamp<double>(2 / (2 - ratio), 1, kMostRanksInALog) : kMostRanksInALog;
  };
  return {.least = static_cast<size_t>(std::ceil(ranks_at(-rounding))),
          .most = static_cast<size_t>(ranks_at(rounding))};
}

bool BandwidthsFit(const Program& program, const NcclTest& test, size_t ranks) {
  const NcclTest::Timing& timing = LargestRow(test).timings.front();
  const auto fits = [&](double ratio) {
    const double rounding = (1.2 * timing.rounding * (1 + ratio)) + (0.001 * timing.bus_bandwidth);
    return std::abs(timing.bus_bandwidth - (ratio * timing.algorithm_bandwidth)) <= rounding;
  };
  const double others = 1 - (1 / static_cast<double>(ranks));
  if (program.like == Pattern::kAllReduce) return fits(2 * others);
  if (!program.sharded || program.name == "hypercube") return fits(1);
  // Until 2020, these two left a rank's own shard out of both bandwidths.
  const bool was_equal =
      program.like == Pattern::kAllGather || program.like == Pattern::kReduceScatter;
  return fits(others) || (was_equal && test.layout != Layout::kWrong && fits(1));
}

bool CouldHavePrinted(const Program& program, const NcclTest& test, size_t ranks) {
  const NcclTest::Row& row = LargestRow(test);
  const Collective collective = {.pattern = program.like, .element = row.element};
  const bool modern = test.layout == Layout::kWrong;
  const uint64_t shards = program.sharded ? ranks : 1;
  // What NCCL does not define in place is not checked there.
  const bool checks_fit = !modern || !row.timings.front().check ||
                          row.timings.back().check.has_value() == collective.CanBeInPlace();
  return program.name != kAlwaysNamed && test.layout >= program.since &&
         OpCellOf(test, row) == (modern ? program.op : program.op_until_2022) &&
         (row.root >= 0) == collective.HasRoot() &&
         row.bytes == row.count * collective.ElementBytes() * shards && checks_fit &&
         BandwidthsFit(program, test, ranks);
}

// The ranks of the first listed rank's group. Those of a split launch are numbered afresh.
ListedRanks RanksOfCommunicator(const NcclTest& test) {
  ListedRanks ranks;
  for (const auto& [number, rank] : test.ranks) {
    if (rank.group == test.ranks.begin()->second.group) ranks.emplace(ranks.size(), rank);
  }
  return ranks.size() == test.ranks.size() ? test.ranks : ranks;
}

size_t RanksUpToLast(const ListedRanks& listed) {
  return listed.empty() ? 0 : listed.rbegin()->first + 1;
}

// A collective that fits the ranks as they are listed is preferred to one that needs more of them.
std::vector<std::string_view> ProgramsThatFit(const NcclTest& test, size_t listed, size_t chosen) {
  std::vector<std::string_view> as_listed;
  std::vector<std::string_view> with_more;
  for (const Program& program : kPrograms) {
    if (listed > 0 && CouldHavePrinted(program, test, listed)) as_listed.push_back(program.name);
    const RankRange range = RanksThatFit(program, test);
    const size_t least = std::max(range.least, listed + (test.list_ends_in_dots ? 0 : 1));
    const size_t more = chosen >= least && range.Contains(chosen) ? chosen : least;
    if (range.Contains(more) && CouldHavePrinted(program, test, more))
      with_more.push_back(program.name);
  }
  return as_listed.empty() || test.list_ends_in_dots ? with_more : as_listed;
}

absl::StatusOr<const Program*> IdentifyProgram(const NcclTest& test, const ListedRanks& listed,
                                               const ReadOptions& options) {
  if (const Program* named = FindProgram(test.program.substr(0, test.program.find("_perf"))))
    return named;
  const size_t ranks = RanksUpToLast(listed);
  const std::vector<std::string_view> fitting = ProgramsThatFit(test, ranks, options.ranks);
  if (fitting.size() == 1) return FindProgram(fitting.front());
  const Program* chosen = FindProgram(options.collective);
  if (chosen != nullptr && (fitting.empty() || std::ranges::count(fitting, chosen->name) > 0))
    return chosen;
  if (!fitting.empty()) {
    return Invalid("this table could be of ", absl::StrJoin(fitting, " or "),
                   "; say which with --collective");
  }
  return Invalid(ranks > listed.size() ? "the list of ranks before this table has gaps, and " : "",
                 "this table's sizes and bandwidths fit no collective",
                 ranks > 0 ? " over " + Counted(ranks, "rank") : "", "; name it with --collective");
}

struct RankCount {
  size_t ranks = 0;
  std::string_view source;  // Of the number, to complete "as ...".
};

absl::StatusOr<RankCount> CountRanks(const Program& program, const NcclTest& test,
                                     const ListedRanks& listed, size_t chosen) {
  const size_t last = RanksUpToLast(listed);
  const bool is_cut = listed.empty() || test.list_ends_in_dots ||
                      RanksUpToLast(test.ranks) % test.ranks_per_process != 0;
  const bool looks_whole = !is_cut && last == listed.size();
  RankRange range = RanksThatFit(program, test);
  if (looks_whole && range.Contains(last)) return RankCount{.ranks = last};
  if (range.most < std::max(range.least, last)) {
    // A whole list is refused only if the bandwidths are well away from it.
    if (looks_whole && BandwidthsFit(program, test, last)) return RankCount{.ranks = last};
    return Invalid("this table's sizes and bandwidths are not those of ", program.name,
                   last > 0 ? " over the " + Counted(last, "rank") + " of its list" : "");
  }
  range.least = std::max(range.least, last);
  if (range.least == range.most && !range.is_open()) {
    if (chosen > 0 && chosen != range.least) {
      return Invalid("--ranks says ", chosen, ", but this table is of ",
                     Counted(range.least, "rank"));
    }
    return RankCount{.ranks = range.least, .source = "its sizes and bandwidths show"};
  }
  if (range.Contains(chosen)) return RankCount{.ranks = chosen, .source = "--ranks says"};
  if (chosen == 0 && !is_cut && range.Contains(last))
    return RankCount{.ranks = last, .source = "the last listed rank shows"};
  // Most nodes have eight GPUs.
  if (const size_t whole_nodes = range.most / 8 * 8; chosen == 0 && !range.is_open() &&
                                                     whole_nodes >= range.least &&
                                                     whole_nodes < range.least + 8)
    return RankCount{.ranks = whole_nodes,
                     .source = "the only multiple of 8 that fits its bandwidths"};
  return Invalid("the list of ranks before this table is missing or shortened, and the table fits ",
                 range.least, range.is_open() ? " or more" : absl::StrCat(" to ", range.most),
                 " ranks; say how many with --ranks");
}

// The likeliest number of consecutive ranks on each host that agrees with those that are listed.
size_t RanksPerHost(const ListedRanks& listed, size_t ranks) {
  const auto agrees = [&](size_t each) {
    std::map<size_t, std::string_view> hosts;
    std::map<std::string_view, size_t> blocks;
    return ranks % each == 0 && std::ranges::all_of(listed, [&](const auto& entry) {
             const size_t block = entry.first / each;
             const std::string_view host = entry.second.host;
             return hosts.try_emplace(block, host).first->second == host &&
                    blocks.try_emplace(host, block).first->second == block;
           });
  };
  const size_t last_device = listed.empty() ? 0 : listed.rbegin()->second.device;
  if (RanksUpToLast(listed) == ranks && last_device > 0 && agrees(last_device + 1))
    return last_device + 1;
  for (const size_t each : {size_t{8}, ranks < 8 ? ranks : 4, size_t{4}, size_t{2}, size_t{1}}) {
    if (agrees(each)) return each;
  }
  return ranks;
}

// A rank that is not listed is given the host of its listed neighbours, or else a host with a
// number.
std::vector<NcclTest::Rank> EveryRank(const ListedRanks& listed, size_t count) {
  const size_t each = RanksPerHost(listed, count);
  const std::string model(listed.empty() ? kUnknownGpu : listed.begin()->second.model);
  std::vector<NcclTest::Rank> ranks;
  ranks.reserve(count);
  for (size_t number = 0; number < count; ++number) {
    const auto own = listed.find(number);
    const auto near = listed.lower_bound(number / each * each);
    const bool host_is_listed = near != listed.end() && near->first / each == number / each;
    ranks.push_back(own != listed.end()
                        ? own->second
                        : NcclTest::Rank{.host = host_is_listed
                                                     ? near->second.host
                                                     : absl::StrCat("host-", (number / each) + 1),
                                         .device = static_cast<int>(number % each),
                                         .model = model});
  }
  return ranks;
}

}  // namespace

std::vector<std::string> NcclTestNames() {
  std::vector<std::string> names;
  names.reserve(kPrograms.size());
  for (const Program& program : kPrograms) names.emplace_back(program.name);
  return names;
}

absl::Status CheckLengthOfRank(const NcclTest::Rank& rank) {
  if (rank.host.size() + rank.model.size() <= kLongestHostAndModel) return absl::OkStatus();
  return Invalid("the limit is ", kLongestHostAndModel, " bytes in a rank's host and model");
}

absl::StatusOr<NcclLaunch> IdentifyLaunch(const NcclTest& test, const ReadOptions& options,
                                          ResultRows& rows) {
  const ListedRanks listed = RanksOfCommunicator(test);
  if (RanksUpToLast(listed) >= kMostRanksInALog)
    return Invalid("the limit is ", kMostRanksInALog - 1, " ranks in a launch");
  for (const auto& [number, rank] : listed) RETURN_IF_ERROR(CheckLengthOfRank(rank));
  ASSIGN_OR_RETURN(const Program* program, IdentifyProgram(test, listed, options));
  ASSIGN_OR_RETURN(const RankCount count, CountRanks(*program, test, listed, options.ranks));
  RETURN_IF_ERROR(rows.AllowUnlistedRanks(count.ranks - listed.size()));
  if (count.ranks > listed.size()) {
    rows.Note(absl::StrCat("a table lists ", listed.size(), " of its ranks; it was taken to have ",
                           count.ranks, ", as ", count.source, ", with ",
                           RanksPerHost(listed, count.ranks), " on each host"));
  }
  if (count.ranks == 1) {
    rows.Note(
        "a launch has only one rank, so nothing was sent between GPUs; if a launcher started "
        "several, nccl-tests was built without MPI=1");
  }
  return NcclLaunch{.program = program->name,
                    .like = program->like,
                    .sharded = program->sharded,
                    .ranks = EveryRank(listed, count.ranks)};
}

}  // namespace gpugate
