#include "kernels/runner/session.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/median.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/nccl.h"
#include "kernels/libraries/nvml.h"
#include "kernels/runner/loaded_libraries.h"
#include "kernels/runner/probe.h"

namespace gpugate {
namespace {

using runner::v1::Request;

v1::Status StatusOf(const absl::Status& status) {
  if (status.ok()) return v1::STATUS_OK;
  if (IsSkipped(status)) return v1::STATUS_SKIPPED;
  if (IsLeftWaiting(status)) return v1::STATUS_HUNG;
  return IsWrongResult(status) ? v1::STATUS_WRONG : v1::STATUS_ERROR;
}

// Finding out takes milliseconds, so it is done again only once the loader has been at work.
const runner::v1::Result& WhatIsLoaded() {
  static auto& known = *new std::pair<uint64_t, runner::v1::Result>;
  auto& [loads, result] = known;
  if (const uint64_t now = CountLoads(); std::exchange(loads, now) == now) return result;
  result.Clear();
  const std::vector<std::string> files = LoadedFiles();
  *result.mutable_loaded() = DescribeLoaded(files);
  for (const std::string& file : files) result.add_loaded_files(Printable(file));
  return result;
}

void Conclude(const absl::Status& status, runner::v1::Result& result) {
  result.set_status(StatusOf(status));
  result.set_message(Printable(status.message()));
  result.set_victim(IsLeftWaiting(status) || IsLinkBroke(status));
  result.set_wrong_elements(WrongElementsOf(status));
  result.set_crowded(IsCrowded(status));
  result.MergeFrom(WhatIsLoaded());
}

v1::Rank DescribeRank() {
  v1::Rank rank;
  for (const std::string& transport : NcclTransports()) rank.add_transports(Printable(transport));
  for (const auto& [name, value] : NcclSettings()) {
    (*rank.mutable_settings())[Printable(name)] = Printable(value);
  }
  return rank;
}

// What was read after a sustained load says little about it.
void AddTimeline(const std::vector<v1::Reading>& timeline, v1::Conditions& conditions) {
  const auto median_of = [&](int (v1::Reading::*read)() const) {
    std::vector<double> values(timeline.size());
    std::ranges::transform(timeline, values.begin(), read);
    return static_cast<int>(Median(values));
  };
  conditions.set_sm_clock_mhz(median_of(&v1::Reading::sm_clock_mhz));
  conditions.set_power_watts(median_of(&v1::Reading::power_watts));
  std::set<std::string> reasons;
  for (const v1::Reading& reading : timeline) {
    conditions.set_temperature_celsius(
        std::max(conditions.temperature_celsius(), reading.temperature_celsius()));
    reasons.insert(reading.throttle_reasons().begin(), reading.throttle_reasons().end());
    *conditions.add_timeline() = reading;
  }
  conditions.mutable_throttle_reasons()->Assign(reasons.begin(), reasons.end());
}

absl::StatusOr<Benchmark> FindBenchmark(const std::string& name) {
  if (const std::optional<Collective> collective = ParseCollective(name)) {
    return CollectiveBenchmark(*collective);
  }
  static const auto& catalogue = *new std::vector<Benchmark>(Catalogue());
  const auto benchmark = std::ranges::find(catalogue, name, &Benchmark::name);
  if (benchmark == catalogue.end())
    return absl::NotFoundError("this runner has no benchmark " + name);
  return *benchmark;
}

absl::Status CreateGroup(runner::v1::Result& result) {
  ASSIGN_OR_RETURN(*result.mutable_group_id(), Communicator::NewGroupId());
  return absl::OkStatus();
}

v1::CatalogueEntry Describe(const Benchmark& benchmark) {
  v1::CatalogueEntry entry;
  entry.set_description(benchmark.description);
  entry.set_opt_in(benchmark.opt_in);
  entry.set_paired_tolerance(benchmark.noise.paired_tolerance);
  switch (benchmark.scope) {
    case Scope::kEachGpu:
      entry.set_scope(v1::SCOPE_EACH_GPU);
      break;
    case Scope::kEachGpuInTurn:
      entry.set_scope(v1::SCOPE_EACH_GPU_IN_TURN);
      break;
    case Scope::kEachPair:
      entry.set_scope(v1::SCOPE_EACH_PAIR);
      break;
    case Scope::kCollective:
      entry.set_scope(v1::SCOPE_COLLECTIVE);
      break;
    case Scope::kHost:
      entry.set_scope(v1::SCOPE_HOST);
      break;
  }
  v1::Benchmark& described = *entry.mutable_benchmark();
  described.set_name(benchmark.name);
  described.set_unit(benchmark.unit);
  described.set_better(benchmark.unit.ends_with("/s") ? v1::BETTER_HIGHER : v1::BETTER_LOWER);
  described.set_bound(benchmark.noise.host_bound ? v1::BOUND_HOST : v1::BOUND_GPU);
  described.set_tolerance(benchmark.noise.tolerance);
  described.set_revision(benchmark.revision);
  described.set_component(benchmark.component);
  return entry;
}

}  // namespace

Session::Session(Harness::OutputHook tamper, size_t most_memory)
    : harness_(
          [this, tamper = std::move(tamper)](const Output& output) {
            // As soon as the timing ends, without disturbing it.
            if (!conditions_ && !gpu_.empty()) conditions_ = ReadConditions(gpu_);
            if (tamper) tamper(output);
          },
          most_memory) {}

runner::v1::Response Session::Answer(const Request& request, const Harness::AwaitTurn& await_turn) {
  runner::v1::Response response;
  switch (request.message_case()) {
    case Request::kDescribe:
      for (const Benchmark& benchmark : Catalogue()) {
        *response.mutable_catalogue()->add_entries() = Describe(benchmark);
      }
      break;
    case Request::kProbe:
      *response.mutable_machine() = Probe();
      break;
    case Request::kCreateGroup:
      Conclude(CreateGroup(*response.mutable_result()), *response.mutable_result());
      break;
    case Request::kMeasure:
      Conclude(Measure(request.measure(), request.measure().in_turns() ? await_turn : nullptr,
                       *response.mutable_result()),
               *response.mutable_result());
      if (request.measure().has_group())
        *response.mutable_result()->mutable_rank() = DescribeRank();
      break;
    case Request::kCheckOccupancy:
      response.mutable_occupancy();
      for (const auto& [uuid, load] : ReadLoads()) {
        const std::string reason = WhyBusy(load);
        if (!reason.empty()) (*response.mutable_occupancy()->mutable_busy())[uuid] = reason;
      }
      break;
    case Request::kLook:
      if (!watch_) watch_.emplace();
      *response.mutable_readings() = watch_->Look(request.look().for_errors());
      break;
    case Request::kPreloadForHost:
      for (const std::string& name : request.preload_for_host().benchmarks()) {
        if (const auto next = FindBenchmark(name); next.ok() && next->preload)
          next->preload(harness_);
      }
      break;
    case Request::kTurn:
    case Request::kRunWorkload:
    case Request::MESSAGE_NOT_SET:
      Conclude(absl::InvalidArgumentError("the runner is older than the agent; reinstall gpugate"),
               *response.mutable_result());
      break;
  }
  return response;
}

// Looks no further than a benchmark that the host sets. It may time a library's first call, or be
// disturbed by NCCL's threads, which never end.
absl::Status Session::Preload(const runner::v1::Measure& request) {
  RETURN_IF_ERROR(harness_.GetDevice().status());
  for (const std::string& name : request.upcoming()) {
    ASSIGN_OR_RETURN(const Benchmark next, FindBenchmark(name));
    if (next.preload && preloaded_.insert(name).second) next.preload(harness_);
    if (next.noise.host_bound && !next.allows_preloading) break;
  }
  return absl::OkStatus();
}

absl::Status Session::Measure(const runner::v1::Measure& request,
                              const Harness::AwaitTurn& await_turn, runner::v1::Result& result) {
  ASSIGN_OR_RETURN(const Benchmark benchmark, FindBenchmark(request.benchmark()));
  gpu_ = request.gpu();
  conditions_.reset();
  const bool in_one_turn = await_turn && benchmark.needs_whole_gpu;
  if (in_one_turn) await_turn(/*to_time=*/true);
  RETURN_IF_ERROR(harness_.Prepare({
      .gpu = request.gpu(),
      .peer = request.peer(),
      .seed = request.seed(),
      .group = {.id = request.group().id(),
                .rank = request.group().rank(),
                .size = request.group().size()},
      .deadline = SteadyNow() + absl::Seconds(request.group().patience_seconds()),
      .iterations = {.timed = request.iterations().timed(),
                     .warm_up = request.iterations().warm_up(),
                     .verified = request.iterations().verified(),
                     .soak_seconds = request.iterations().soak_seconds()},
      .await_turn = in_one_turn ? nullptr : await_turn,
      .host_bound = benchmark.noise.host_bound,
  }));
  if (benchmark.allows_preloading) {
    RETURN_IF_ERROR(Preload(request));
  } else {
    harness_.AwaitBackground();
  }
  const absl::StatusOr<Samples> samples = benchmark.run(harness_);
  if (in_one_turn) harness_.Rest();
  result.set_smaller_size(harness_.smaller_size());
  RETURN_IF_ERROR(samples.status());
  result.mutable_samples()->Assign(samples->begin(), samples->end());
  if (benchmark.ceiling != Ceiling::kNone) {
    ASSIGN_OR_RETURN(Device * device, harness_.GetDevice());
    result.set_limit(HeightOf(benchmark.ceiling, device->Facts()));
  }
  if (const auto& fingerprint = harness_.fingerprint())
    *result.mutable_fingerprint() = *fingerprint;
  if (conditions_) *result.mutable_conditions() = *conditions_;
  if (!harness_.timeline().empty()) AddTimeline(harness_.timeline(), *result.mutable_conditions());
  if (const int megahertz = harness_.counted_megahertz(); megahertz > 0)
    result.mutable_conditions()->set_counted_sm_clock_mhz(megahertz);
  if (const std::vector<double>& paces = harness_.host_paces();
      benchmark.noise.host_bound && !paces.empty()) {
    for (const double pace : paces)
      result.mutable_conditions()->add_host_paces(static_cast<float>(pace));
    result.mutable_conditions()->set_pace_exponent(benchmark.noise.pace_exponent);
  }
  return absl::OkStatus();
}

}  // namespace gpugate
