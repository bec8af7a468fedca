// Reads SuperBench's results-summary.jsonl: a line for each node, with keys of the form
// BENCHMARK/[REPETITION/]METRIC[:RANK]. It holds no units, so those come from SuperBench's manual.

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "formats/readers/json_formats.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

struct DocumentedUnit {
  LazyRE2 metric;
  std::string_view unit;
};

// The first that matches applies. Releases before 0.4 had other names, which are here too.
constexpr std::array<DocumentedUnit, 24> kDocumentedUnits = {{
    {{R"((?i)^gemm-flops[^/]*/int\d)"}, "GOPS"},
    {{R"((?i)^gemm-flops[^/]*/(fp|tf|bf)\d|^cpu-hpl[^/]*/throughput$)"}, "GFLOP/s"},
    {{R"(^(cu|hip)blaslt-gemm.*_flops$|_train_tflops$)"}, "TFLOP/s"},
    {{R"(^kernel-launch[^/]*/(event|wall)_(time|overhead)$)"}, "ms"},
    {{R"(^pytorch-[^/]*(matmul|overlap)[^/]*/(nosharding|allreduce|allgather|mul|matmul)(_time|_cost)?$)"},
     "ms"},
    {{R"(^(tensorrt|ort)-inference.*_time(_mean|_[\d.]+)?$)"}, "ms"},
    {{R"(/steptime_(train|inference)|[/_]step_times?(_[\d.]+)?$)"}, "ms"},
    {{R"(/throughput_(train|inference)|_(train|inference)_throughput(_[\d.]+)?$)"}, "samples/s"},
    {{R"(_train_(max_)?mem_allocated$)"}, "GB"},
    {{R"(^(cublas-function|cudnn-function|[nr]ccl-bw).*_time$)"}, "us"},
    {{R"(^[nr]ccl-bw.*_(alg|bus)bw$)"}, "GB/s"},
    {{R"((?i)^(mem-bw|gpu-copy-bw|gpu-stream|nvbandwidth).*_bw$)"}, "GB/s"},
    {{R"(^gpu-sm-copy-bw[^/]*/(dtoh|htod)$)"}, "GB/s"},
    // The manual says microseconds, but the value is nvbandwidth's own.
    {{R"(^nvbandwidth.*_lat$)"}, "ns"},
    {{R"(^ib-loopback[^/]*/IB_\w+_Avg_\d+$)"}, "MB/s"},
    {{R"(^ib-(loopback|traffic)[^/]*/ib_(write|read|send)_(\w+_)?bw)"}, "GB/s"},
    {{R"(^ib-traffic[^/]*/ib_(write|read|send)_lat)"}, "us"},
    {{R"(^cpu-stream.*_throughput$|^cpu-memory-bw-latency.*_bw$)"}, "MB/s"},
    {{R"(^cpu-stream.*_time_(avg|min|max)$|^cpu-hpl[^/]*/time$)"}, "s"},
    {{R"(^cpu-memory-bw-latency.*_lat$|^disk-benchmark.*_lat_ns_)"}, "ns"},
    {{R"(^disk-benchmark.*_iops$)"}, "IOPS"},
    {{R"(^tcp-connectivity.*_time_(avg|min|max)$)"}, "ms"},
    {{R"(^gpcnet-network-test.*(two-sided_lat|allreduce_time)_)"}, "us"},
    {{R"(^gpcnet-network-test.*_bw_)"}, "MiB/s/rank"},
}};

constexpr LazyRE2 kSuperBenchRepetition = {R"(/\d+/)"};
constexpr LazyRE2 kSuperBenchRank = {R"((.*):(\d{1,4}))"};
// A rank of these is a NIC, a socket or a whole node, and not a GPU.
constexpr LazyRE2 kNotOnOneGpu = {R"(^(ib-|[nr]ccl-|cpu-|disk-|tcp-|gpcnet-))"};
constexpr LazyRE2 kZeroIsWrong = {R"(_correctness$|_pass$)"};
constexpr LazyRE2 kZeroIsGood = {R"(/return_code$|^gpu-burn[^/]*/abort$)"};

void AddSuperBenchMetric(std::string name, double value, ToolRun& run) {
  RE2::Replace(&name, *kSuperBenchRepetition, "/");
  ToolRun::Metric metric = {.name = name};
  if (int rank = 0; RE2::FullMatch(metric.name, *kSuperBenchRank, &name, &rank) &&
                    !RE2::PartialMatch(name, *kNotOnOneGpu))
    metric = {.name = name, .gpus = {rank}};

  if (RE2::PartialMatch(name, *kZeroIsGood)) {
    if (value != 0)
      run.AddStatus(metric, v1::STATUS_ERROR, absl::StrCat("SuperBench reported ", value));
    return;
  }
  if (RE2::PartialMatch(name, *kZeroIsWrong)) {
    if (value != 1)
      run.AddStatus(metric, v1::STATUS_WRONG, "SuperBench's check of the result failed");
    return;
  }
  const auto* documented = std::ranges::find_if(kDocumentedUnits, [&](const DocumentedUnit& entry) {
    return RE2::PartialMatch(name, *entry.metric);
  });
  if (documented == kDocumentedUnits.end()) {
    run.LeaveOut(name, "SuperBench's manual gives no unit of speed or time");
  } else if (value == 0 && (name.ends_with("algbw") || name.ends_with("busbw"))) {
    run.LeaveOut(name, "nccl-tests rounded the bandwidth to 0");
  } else {
    metric.unit = documented->unit;
    run.Add(metric, value);
  }
}

}  // namespace

bool IsSuperBench(JsonValue object) {
  const auto members = object.Members();
  // A node on which nothing ran has only its name.
  return object["node"].is_string() &&
         (members.size() == 1 || std::ranges::any_of(members, [](const auto& member) {
            return absl::StrContains(member.first, '/');
          }));
}

absl::Status ReadSuperBench(JsonValue object, ToolRun& run) {
  run.process().node = object["node"].Text();
  const auto members = object.Members();
  for (const auto& [key, value] : members) {
    if (key != "node") AddSuperBenchMetric(std::string(key), value.Number(), run);
  }
  if (members.size() == 1)
    run.AddStatus({.name = "superbench"}, v1::STATUS_ERROR,
                  "SuperBench has no results for this node");
  return run.status();
}

}  // namespace gpugate
