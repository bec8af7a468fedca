#include "formats/readers/nccl_results.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "formats/readers/nccl_log.h"

namespace gpugate {
namespace {

using Pattern = Collective::Pattern;
using Layout = NcclTest::Layout;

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

bool BandwidthsFit(const Program& program, const NcclTest& test, const NcclTest::Timing& timing) {
  const auto fits = [&](double ratio) {
    const double rounding = (0.006 * (1 + ratio)) + (0.001 * timing.bus_bandwidth);
    return std::abs(timing.bus_bandwidth - (ratio * timing.algorithm_bandwidth)) <= rounding;
  };
  const double others = 1 - (1 / static_cast<double>(test.ranks.size()));
  if (program.like == Pattern::kAllReduce) return fits(2 * others);
  if (!program.sharded || program.name == "hypercube") return fits(1);
  // Until 2020, these two left a rank's own shard out of both bandwidths.
  const bool was_equal =
      program.like == Pattern::kAllGather || program.like == Pattern::kReduceScatter;
  return fits(others) || (was_equal && test.layout != Layout::kWrong && fits(1));
}

bool CouldHavePrinted(const Program& program, const NcclTest& test) {
  const NcclTest::Row& row = *std::ranges::max_element(test.rows, {}, &NcclTest::Row::bytes);
  const Collective collective = {.pattern = program.like, .element = row.element};
  const bool modern = test.layout == Layout::kWrong;
  const uint64_t shards = program.sharded ? test.ranks.size() : 1;
  // What NCCL does not define in place is not checked there.
  const bool checks_fit = !modern || !row.timings.front().check ||
                          row.timings.back().check.has_value() == collective.CanBeInPlace();
  return program.name != kAlwaysNamed && test.layout >= program.since &&
         OpCellOf(test, row) == (modern ? program.op : program.op_until_2022) &&
         (row.root >= 0) == collective.HasRoot() &&
         row.bytes == row.count * collective.ElementBytes() * shards && checks_fit &&
         BandwidthsFit(program, test, row.timings.front());
}

absl::StatusOr<const Program*> Identify(const NcclTest& test, const std::string& chosen) {
  if (const Program* named = FindProgram(test.program.substr(0, test.program.find("_perf"))))
    return named;
  std::vector<std::string_view> fitting;
  for (const Program& program : kPrograms) {
    if (CouldHavePrinted(program, test)) fitting.push_back(program.name);
  }
  if (fitting.size() == 1) return FindProgram(fitting.front());
  if (FindProgram(chosen) != nullptr &&
      (fitting.empty() || std::ranges::count(fitting, chosen) > 0))
    return FindProgram(chosen);
  if (fitting.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("this table's sizes and bandwidths fit no collective over ",
                     Counted(test.ranks.size(), "rank"), "; name it with --collective"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "this table could be of ", absl::StrJoin(fitting, " or "), "; say which with --collective"));
}

// A size that is divided among the ranks is printed after rounding, and named as it was asked for.
uint64_t SizeAskedFor(const NcclTest& test, uint64_t bytes) {
  if (!test.sweep || test.sweep->first == 0) return bytes;
  const auto [first, factor, step] = *test.sweep;
  uint64_t asked = first;
  if (factor > 1) {
    while (asked < bytes && asked <= UINT64_MAX / factor) asked *= factor;
  } else if (step > 0 && bytes > first) {
    asked += (bytes - first + step - 1) / step * step;
  }
  constexpr uint64_t kAlignment = 16;
  return asked >= bytes && asked - bytes < kAlignment * test.ranks.size() ? asked : bytes;
}

v1::Benchmark BenchmarkOf(const Program& program, const NcclTest& test, const NcclTest::Row& row,
                          bool in_place) {
  const Collective collective = {
      .pattern = program.like,
      .bytes = program.sharded ? SizeAskedFor(test, row.bytes) : row.bytes,
      .element = row.element,
      .op = ParseOperator(row.op).value_or(Collective::Operator::kSum),
      .root = std::max(row.root, 0),
      .in_place = in_place};
  v1::Benchmark benchmark = Describe(collective).benchmark();
  std::string& name = *benchmark.mutable_name();
  name.replace(name.find('/') + 1, NameOf(program.like).size(), program.name);
  if (collective.Reduces() && row.op == "mulsum") name += "/mulsum";
  return benchmark;
}

// Empty unless this cell shows that the values were wrong.
std::string FaultIn(const NcclTest& test, const NcclTest::Row& row, std::optional<double> check) {
  if (!check || *check == 0) return "";
  if (test.layout == Layout::kWrong)
    return *check < 0 ? "" : absl::StrCat("nccl-tests found ", *check, " wrong elements");
  // Older releases print the rounding error, and allow this much of it for each further rank.
  using enum Collective::Element;
  double allowed = 0;
  if (row.element == kHalf || row.element == kBfloat16) allowed = 1e-2;
  if (row.element == kFloat) allowed = 1e-5;
  if (row.element == kDouble) allowed = 1e-12;
  if (!test.failed || *check <= allowed * static_cast<double>(test.ranks.size() - 1)) return "";
  return absl::StrCat("nccl-tests found a value that was out by ", *check);
}

// A log has no UUIDs, so a GPU is HOST:DEVICE. Under a launcher that gives each rank one GPU, they
// are all device 0, and are numbered in order instead.
v1::Trial ContextOf(const NcclTest& test, bool pool_hosts) {
  std::set<std::pair<std::string_view, int>> devices;
  for (const NcclTest::Rank& rank : test.ranks) devices.emplace(rank.host, rank.device);
  const bool in_order = pool_hosts || devices.size() < test.ranks.size();
  struct Host {
    size_t number = 0;
    int ranks = 0;
  };
  std::map<std::string_view, Host> hosts;
  v1::Trial trial;
  for (const NcclTest::Rank& listed : test.ranks) {
    Host& host = hosts.try_emplace(listed.host, Host{.number = hosts.size() + 1}).first->second;
    v1::Rank& rank = *trial.add_ranks();
    rank.set_node(pool_hosts ? absl::StrCat("host-", host.number) : Printable(listed.host));
    rank.set_gpu(absl::StrCat(rank.node(), ":", in_order ? host.ranks++ : listed.device));
    rank.set_model(Printable(listed.model));
    rank.set_nccl_version(test.nccl_version);
    v1::Gpu& gpu = *trial.add_gpus();
    gpu.set_uuid(rank.gpu());
    gpu.set_model(rank.model());
  }
  if (!test.nccl_version.empty())
    (*trial.mutable_stack()->mutable_versions())["nccl"] = test.nccl_version;
  return trial;
}

absl::Status AddTrial(const NcclTest& test, const NcclLogOptions& options, ResultRows& rows) {
  ASSIGN_OR_RETURN(const Program* program, Identify(test, options.collective));
  const size_t halves = Collective{.pattern = program->like}.CanBeInPlace() ? 2 : 1;
  struct Result {
    v1::Benchmark benchmark;
    double seconds = 0;
    std::string fault;
  };
  std::vector<Result> results;
  for (const NcclTest::Row& row : test.rows) {
    for (size_t half = 0; row.bytes > 0 && half < std::min(halves, row.timings.size()); ++half) {
      results.push_back({.benchmark = BenchmarkOf(*program, test, row, /*in_place=*/half == 1),
                         .seconds = row.timings[half].seconds,
                         .fault = FaultIn(test, row, row.timings[half].check)});
    }
  }
  if (results.empty()) return absl::InvalidArgumentError("every size in this table is 0");
  // Older releases print only what the first rank saw.
  if (test.failed && std::ranges::all_of(results, &std::string::empty, &Result::fault)) {
    for (Result& result : results) result.fault = "nccl-tests found wrong values at some size";
  }

  const v1::Trial context = ContextOf(test, options.pool_hosts);
  const std::string trial = absl::StrCat(test.line);
  ResultRows::Row row = {.node = context.ranks(0).node(), .trial = trial, .context = &context};
  for (const v1::Rank& rank : context.ranks()) row.gpus.emplace_back(rank.gpu());
  for (const Result& result : results) {
    row.benchmark = &result.benchmark;
    row.status = result.fault.empty() ? v1::STATUS_OK : v1::STATUS_WRONG;
    row.message = result.fault;
    row.value = result.seconds;
    RETURN_IF_ERROR(rows.Add(row));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> NcclTestNames() {
  std::vector<std::string> names;
  names.reserve(kPrograms.size());
  for (const Program& program : kPrograms) names.emplace_back(program.name);
  return names;
}

absl::Status ReadNcclLog(std::string_view text, const std::string& file,
                         const NcclLogOptions& options, ResultRows& rows) {
  ASSIGN_OR_RETURN(const std::vector<NcclTest> tests, ParseNcclLog(text, file));
  for (const NcclTest& test : tests) {
    if (const absl::Status status = AddTrial(test, options, rows); !status.ok())
      return absl::InvalidArgumentError(absl::StrCat(file, ":", test.line, ": ", status.message()));
  }
  return absl::OkStatus();
}

}  // namespace gpugate
