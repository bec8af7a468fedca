#include "formats/readers/nccl_results.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "formats/readers/invalid.h"
#include "formats/readers/nccl_launch.h"

namespace gpugate {
namespace {

// A size that is divided among the ranks is printed after rounding, and named as it was asked for.
uint64_t SizeAskedFor(const NcclTest& test, uint64_t bytes, size_t ranks) {
  // A paste does not say what was asked for, and nearly everybody doubles from a power of two.
  const auto [first, factor, step] = test.sweep.value_or(NcclTest::Sweep{.first = 1, .factor = 2});
  if (first == 0) return bytes;
  uint64_t asked = first;
  if (factor > 1) {
    while (asked < bytes && asked <= UINT64_MAX / factor) asked *= factor;
  } else if (step > 0 && bytes > first) {
    asked += (bytes - first + step - 1) / step * step;
  }
  constexpr uint64_t kAlignment = 16;
  return asked >= bytes && asked - bytes < kAlignment * ranks ? asked : bytes;
}

v1::Benchmark BenchmarkOf(const NcclLaunch& launch, const NcclTest& test, const NcclTest::Row& row,
                          bool in_place) {
  const Collective collective = {
      .pattern = launch.like,
      .bytes = launch.sharded ? SizeAskedFor(test, row.bytes, launch.ranks.size()) : row.bytes,
      .element = row.element,
      .op = ParseOperator(row.op).value_or(Collective::Operator::kSum),
      .root = std::max(row.root, 0),
      .in_place = in_place};
  v1::Benchmark benchmark = Describe(collective).benchmark();
  std::string& name = *benchmark.mutable_name();
  name.replace(name.find('/') + 1, NameOf(launch.like).size(), launch.program);
  if (collective.Reduces() && row.op == "mulsum") name += "/mulsum";
  return benchmark;
}

// Empty unless this cell shows that the values were wrong.
std::string FaultIn(const NcclTest& test, size_t ranks, const NcclTest::Row& row,
                    std::optional<double> check) {
  if (!check || *check == 0) return "";
  if (test.layout == NcclTest::Layout::kWrong)
    return *check < 0 ? "" : absl::StrCat("nccl-tests found ", *check, " wrong elements");
  // Older releases print the rounding error, and allow this much of it for each further rank.
  using enum Collective::Element;
  double allowed = 0;
  if (row.element == kHalf || row.element == kBfloat16) allowed = 1e-2;
  if (row.element == kFloat) allowed = 1e-5;
  if (row.element == kDouble) allowed = 1e-12;
  const bool passed = test.has_footer && !test.failed;
  if (passed || *check <= allowed * static_cast<double>(ranks - 1)) return "";
  return absl::StrCat("nccl-tests found a value that was out by ", *check);
}

// A log has no UUIDs, so a GPU is HOST:DEVICE. Under a launcher that gives each rank one GPU, they
// are all device 0, and are numbered in order instead.
v1::Trial ContextOf(const NcclTest& test, const NcclLaunch& launch, bool pool_hosts) {
  std::set<std::pair<std::string_view, int>> devices;
  for (const NcclTest::Rank& rank : launch.ranks) devices.emplace(rank.host, rank.device);
  const bool in_order = pool_hosts || devices.size() < launch.ranks.size();
  struct Host {
    size_t number = 0;
    int ranks = 0;
  };
  std::map<std::string_view, Host> hosts;
  v1::Trial trial;
  for (const NcclTest::Rank& listed : launch.ranks) {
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

}  // namespace

absl::Status AddNcclTest(const NcclTest& test, const ReadOptions& options, ResultRows& rows) {
  ASSIGN_OR_RETURN(const NcclLaunch launch, IdentifyLaunch(test, options, rows));
  const size_t halves = Collective{.pattern = launch.like}.CanBeInPlace() ? 2 : 1;
  struct Result {
    v1::Benchmark benchmark;
    double seconds = 0;
    std::string fault;
  };
  std::vector<Result> results;
  for (const NcclTest::Row& row : test.rows) {
    for (size_t half = 0; row.bytes > 0 && half < std::min(halves, row.timings.size()); ++half) {
      results.push_back(
          {.benchmark = BenchmarkOf(launch, test, row, /*in_place=*/half == 1),
           .seconds = row.timings[half].seconds,
           .fault = FaultIn(test, launch.ranks.size(), row, row.timings[half].check)});
    }
  }
  if (results.empty()) return absl::InvalidArgumentError("every size in this table is 0");
  // Older releases print only what the first rank saw.
  if (test.failed && std::ranges::all_of(results, &std::string::empty, &Result::fault)) {
    for (Result& result : results) result.fault = "nccl-tests found wrong values at some size";
  }

  if (!test.has_footer) {
    rows.Note(
        "a table has no \"Out of bounds values\" line after it; it was taken as pasted from a "
        "launch that finished");
  }
  const v1::Trial context = ContextOf(test, launch, options.pool_hosts);
  const std::string trial = absl::StrCat(rows.size());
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

absl::Status ReadNcclLog(std::string_view text, const std::string& file, const ReadOptions& options,
                         ResultRows& rows) {
  ASSIGN_OR_RETURN(const std::vector<NcclTest> tests, ParseNcclLog(text, file));
  for (const NcclTest& test : tests) {
    if (const absl::Status status = AddNcclTest(test, options, rows); !status.ok())
      return Invalid(file, ":", test.line, ": ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace gpugate
