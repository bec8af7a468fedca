#include "agent/trial_driver.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/results.h"
#include "common/timestamps.h"

namespace gpugate {
namespace {

using runner::v1::Response;
using runner::v1::Result;

// Each hang costs a whole time-out, and the first has already failed the gate.
constexpr size_t kHangsBeforeGivingUp = 2;

uint64_t NewSeed() {
  absl::BitGen random;
  return absl::Uniform<uint64_t>(random);
}

// The ranks' results as one: the slowest rank's samples, or the failure that best explains the
// rest.
Result Combine(const std::vector<Response>& responses, const std::vector<std::string>& gpus) {
  for (const v1::Status status : {v1::STATUS_CRASHED, v1::STATUS_ERROR, v1::STATUS_HUNG,
                                  v1::STATUS_WRONG, v1::STATUS_SKIPPED}) {
    Result failure;
    std::vector<std::string_view> culprits;
    for (size_t rank = 0; rank < responses.size(); ++rank) {
      if (responses[rank].result().status() != status) continue;
      if (culprits.empty()) failure = responses[rank].result();
      culprits.push_back(gpus[rank]);
    }
    if (culprits.empty()) continue;
    if (culprits.size() < gpus.size()) {
      failure.set_message(absl::StrCat(absl::StrJoin(culprits, ", "), ": ", failure.message()));
    }
    return failure;
  }
  Result slowest = responses.front().result();
  for (const Response& response : responses) {
    const int samples = std::min(slowest.samples_size(), response.result().samples_size());
    for (int i = 0; i < samples; ++i) {
      slowest.set_samples(i, std::max(slowest.samples(i), response.result().samples(i)));
    }
  }
  return slowest;
}

}  // namespace

TrialDriver::TrialDriver(RunnerOptions options, runner::v1::Machine machine,
                         v1::Catalogue benchmarks, std::vector<v1::Finding> doctor_errors)
    : options_(std::move(options)),
      machine_(std::move(machine)),
      benchmarks_(std::move(benchmarks)),
      doctor_errors_(std::move(doctor_errors)) {
  for (const v1::Gpu& gpu : machine_.gpus()) {
    if (!gpu.hidden()) visible_gpus_.push_back(gpu.uuid());
  }
}

absl::StatusOr<v1::Trial> TrialDriver::RunTrial() {
  const absl::Cleanup stop_runners = [this] {
    StopRunners(visible_gpus_);
    StopRunners({""});
  };
  trial_.Clear();
  *trial_.mutable_start_time() = ToTimestamp(absl::Now());
  *trial_.mutable_stack() = machine_.stack();
  *trial_.mutable_gpus() = machine_.gpus();
  trial_.mutable_doctor_errors()->Assign(doctor_errors_.begin(), doctor_errors_.end());
  for (const v1::CatalogueEntry& entry : benchmarks_.entries()) RETURN_IF_ERROR(Run(entry));
  return std::move(trial_);
}

absl::Status TrialDriver::Run(const v1::CatalogueEntry& entry) {
  const v1::Benchmark& benchmark = entry.benchmark();
  if (entry.scope() == v1::SCOPE_HOST) return RunOnEach(benchmark, {Gpus()});
  if (visible_gpus_.empty()) {
    // A driver too broken to list its GPUs must not look like a machine that has none.
    if (!machine_.cuda_error().empty() && CountFailures(trial_) == 0) {
      Result broken;
      broken.set_status(v1::STATUS_ERROR);
      broken.set_message(machine_.cuda_error());
      Record(benchmark, {}, broken);
    }
    return absl::OkStatus();
  }
  if (entry.scope() == v1::SCOPE_COLLECTIVE) return RunCollective(benchmark);

  std::vector<Gpus> each_gpu;
  each_gpu.reserve(visible_gpus_.size());
  for (const std::string& gpu : visible_gpus_) each_gpu.push_back({gpu});
  if (entry.scope() == v1::SCOPE_EACH_GPU) return RunOnEach(benchmark, each_gpu);
  for (const Gpus& gpu : each_gpu) RETURN_IF_ERROR(RunOnEach(benchmark, {gpu}));
  return absl::OkStatus();
}

absl::Status TrialDriver::RunOnEach(const v1::Benchmark& benchmark,
                                    const std::vector<Gpus>& subjects) {
  std::vector<RunnerProcess::Call> calls;
  std::vector<Gpus> asked;
  for (const Gpus& subject : subjects) {
    if (!WorthTrying(benchmark, subject)) continue;
    ASSIGN_OR_RETURN(calls.emplace_back(),
                     MeasureCall(benchmark, subject.empty() ? "" : subject.front(), NewSeed()));
    asked.push_back(subject);
  }
  ASSIGN_OR_RETURN(const std::vector<Response> responses,
                   RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kIndependent, options_));
  for (size_t i = 0; i < calls.size(); ++i) {
    Record(benchmark, asked[i], responses[i].result());
    // A faulted context cannot be repaired; the next benchmark gets a new runner.
    if (IsFailure(responses[i].result().status())) StopRunners({calls[i].request.measure().gpu()});
  }
  return absl::OkStatus();
}

absl::Status TrialDriver::RunCollective(const v1::Benchmark& benchmark) {
  if (!WorthTrying(benchmark, visible_gpus_)) return absl::OkStatus();
  std::vector<Response> responses(1);
  if (group_id_.empty()) {
    runner::v1::Request create;
    create.mutable_create_group();
    ASSIGN_OR_RETURN(RunnerProcess * root, RunnerFor(visible_gpus_.front()));
    ASSIGN_OR_RETURN(responses.front(), root->Ask(create, options_));
    group_id_ = responses.front().result().group_id();
  }
  Result result = responses.front().result();
  if (!group_id_.empty()) {
    const uint64_t seed = NewSeed();
    std::vector<RunnerProcess::Call> calls(visible_gpus_.size());
    for (size_t rank = 0; rank < calls.size(); ++rank) {
      ASSIGN_OR_RETURN(calls[rank], MeasureCall(benchmark, visible_gpus_[rank], seed));
      runner::v1::Group& group = *calls[rank].request.mutable_measure()->mutable_group();
      group.set_id(group_id_);
      group.set_rank(static_cast<int>(rank));
      group.set_size(static_cast<int>(calls.size()));
    }
    ASSIGN_OR_RETURN(responses,
                     RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kCollective, options_));
    result = Combine(responses, visible_gpus_);
  }
  Record(benchmark, visible_gpus_, result);
  if (IsFailure(result.status())) StopRunners(visible_gpus_);
  return absl::OkStatus();
}

absl::StatusOr<RunnerProcess::Call> TrialDriver::MeasureCall(const v1::Benchmark& benchmark,
                                                             const std::string& gpu,
                                                             uint64_t seed) {
  RunnerProcess::Call call;
  ASSIGN_OR_RETURN(call.runner, RunnerFor(gpu));
  runner::v1::Measure& measure = *call.request.mutable_measure();
  measure.set_benchmark(benchmark.name());
  measure.set_gpu(gpu);
  measure.set_seed(seed);
  return call;
}

absl::StatusOr<RunnerProcess*> TrialDriver::RunnerFor(const std::string& gpu) {
  if (!runners_.contains(gpu)) {
    ASSIGN_OR_RETURN(auto runner, RunnerProcess::Spawn(options_));
    runners_[gpu] = std::move(runner);
  }
  return runners_[gpu].get();
}

void TrialDriver::StopRunners(const Gpus& gpus) {
  std::vector<std::unique_ptr<RunnerProcess>> dying;
  for (const std::string& gpu : gpus) {
    if (auto entry = runners_.extract(gpu)) dying.emplace_back(std::move(entry.mapped()))->Kill();
  }
  for (const auto& runner : dying) runner->WaitUntilGone();
  group_id_.clear();
}

bool TrialDriver::WorthTrying(const v1::Benchmark& benchmark, const Gpus& gpus) {
  const auto given_up = [this](const Gpus& subject) {
    return hung_benchmarks_[subject].size() >= kHangsBeforeGivingUp;
  };
  return !hung_benchmarks_[gpus].contains(benchmark.name()) && !given_up(gpus) &&
         std::ranges::none_of(gpus, [&](const std::string& gpu) { return given_up({gpu}); });
}

void TrialDriver::Record(const v1::Benchmark& benchmark, const Gpus& gpus, const Result& result) {
  v1::Measurement& measurement = *trial_.add_measurements();
  *measurement.mutable_benchmark() = benchmark;
  measurement.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  measurement.set_status(result.status());
  measurement.set_message(result.message());
  if (result.status() == v1::STATUS_OK) *measurement.mutable_samples() = result.samples();
  if (gpus.size() == 1 && result.has_conditions())
    *measurement.mutable_conditions() = result.conditions();
  if (!IsWellFormed(measurement)) {
    measurement.set_status(v1::STATUS_ERROR);
    measurement.set_message("the runner's samples are not all positive and finite");
    measurement.clear_samples();
  }
  if (result.status() == v1::STATUS_HUNG) hung_benchmarks_[gpus].insert(benchmark.name());
  // What this runner really loaded outranks what the probe did.
  trial_.mutable_stack()->MergeFrom(result.loaded());
}

}  // namespace gpugate
