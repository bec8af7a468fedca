// Reads what nccl-tests writes with -J.

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "formats/readers/invalid.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/limits.h"
#include "formats/readers/nccl_launch.h"
#include "formats/readers/nccl_results.h"

namespace gpugate {
namespace {

// The program may have been renamed, so its results' "AllReduce" is asked first.
std::string ProgramOf(JsonValue object) {
  const std::string experiment =
      absl::AsciiStrToLower(object["results"].First()["experiment_name"].Text());
  for (const std::string& name : NcclTestNames()) {
    if (absl::StrReplaceAll(name, {{"_", ""}}) == experiment) return name;
  }
  const std::string path = object["args"].First().Text();
  return path.substr(path.rfind('/') + 1);
}

int SmallCount(JsonValue value) {
  return std::min<uint64_t>(value.Count().value_or(0), kMostRanksInALog);
}

absl::StatusOr<NcclTest::Timing> TimingOf(JsonValue half, uint64_t bytes) {
  if (half["cpu_time"].exists())
    return Invalid("it has CPU times (-C 1), and not the times of the collective");
  NcclTest::Timing timing = {.seconds = half["time"].Number() / 1e6,
                             .algorithm_bandwidth = half["alg_bw"].Number(),
                             .bus_bandwidth = half["bus_bw"].Number()};
  if (half["nwrong"].exists()) timing.check = half["nwrong"].Number();
  if (bytes > 0 && (!std::isnormal(timing.seconds) || timing.seconds < 0))
    return Invalid("the time of size ", bytes, " is not a positive finite number");
  return timing;
}

absl::StatusOr<NcclTest::Row> RowOf(JsonValue result) {
  const std::optional<uint64_t> bytes = result["size"].Count();
  const std::optional<uint64_t> count = result["count"].Count();
  const std::optional<Collective::Element> element = ElementOfNcclType(result["type"].Text());
  if (!bytes || !count || !element)
    return Invalid("a result has no size, no count or no known type");
  NcclTest::Row row = {.bytes = *bytes,
                       .count = *count,
                       .element = *element,
                       .op = result["redop"].Text(),
                       .root = result["root"].Count() ? SmallCount(result["root"]) : -1};
  for (const char* half : {"out_of_place", "in_place"}) {
    ASSIGN_OR_RETURN(row.timings.emplace_back(), TimingOf(result[half], row.bytes));
  }
  return row;
}

// Only the first GPU of each process is listed. Its others are the next ranks and devices.
absl::Status ListRanks(JsonValue config, NcclTest& test, ResultRows& rows) {
  const size_t each = std::max<size_t>(
      static_cast<size_t>(SmallCount(config["nthreads"])) * SmallCount(config["ngpus"]), 1);
  for (const JsonValue device : config["devices"].Items()) {
    NcclTest::Rank rank = {
        .host = device["hostname"].Text(),
        .device = SmallCount(device["device"]),
        .model = std::string(absl::StripAsciiWhitespace(device["device_info"].Text())),
        .group = absl::StrCat(SmallCount(device["group"]))};
    RETURN_IF_ERROR(CheckLengthOfRank(rank));
    RETURN_IF_ERROR(rows.AllowUnlistedRanks(each - 1));
    for (size_t i = 0; i < each; ++i, ++rank.device)
      test.ranks[SmallCount(device["rank"]) + i] = rank;
  }
  return absl::OkStatus();
}

}  // namespace

bool IsNcclJson(JsonValue object) {
  return object["nccl_version"].exists() && object["args"].is_array();
}

absl::Status ReadNcclJson(JsonValue object, ToolRun& run) {
  // After an error, nccl-tests still closes its brackets.
  if (!object["out_of_bounds"].exists() || !object["results"].First().exists()) {
    const std::string error = object["errors"].First().Text();
    return Invalid("the launch did not finish: it has no results, or no \"out_of_bounds\"",
                   error.empty() ? "" : "; it says: ", error);
  }
  const JsonValue config = object["config"];
  NcclTest test = {.program = ProgramOf(object),
                   .has_op_column = true,
                   .failed = object["out_of_bounds"]["count"].Number() != 0};
  if (const std::optional<uint64_t> code = object["nccl_version"].Count())
    test.nccl_version = NcclVersionOfCode(*code);
  test.sweep = {.first = config["minimum_bytes"].Count().value_or(0),
                .factor = config["step_factor"].Count().value_or(1),
                .step = config["step_bytes"].Count().value_or(0)};
  RETURN_IF_ERROR(ListRanks(config, test, run.rows()));
  for (const JsonValue result : object["results"].Items()) {
    ASSIGN_OR_RETURN(test.rows.emplace_back(), RowOf(result));
  }
  return AddNcclTest(test, run.options(), run.rows());
}

}  // namespace gpugate
