#include "agent/trials/trial_driver.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "agent/trials/mig.h"
#include "common/base/timestamps.h"
#include "common/model/patterns.h"
#include "common/model/results.h"
#include "common/model/suites.h"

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

bool NeedsAGpu(const v1::CatalogueEntry& entry) { return entry.scope() != v1::SCOPE_HOST; }

bool NeedsSeveralGpus(const v1::CatalogueEntry& entry) {
  return entry.scope() == v1::SCOPE_COLLECTIVE || entry.scope() == v1::SCOPE_EACH_PAIR;
}

std::vector<std::string> WholeGpusInUse(const runner::v1::Machine& machine) {
  std::set<std::string> uuids;
  for (const v1::Gpu& gpu : machine.gpus()) {
    if (!gpu.hidden()) uuids.insert(ParentOf(gpu.uuid()));
  }
  return {uuids.begin(), uuids.end()};
}

runner::v1::Machine WithInstancesAsGpus(runner::v1::Machine machine) {
  google::protobuf::RepeatedPtrField<v1::Gpu> wholes;
  wholes.Swap(machine.mutable_gpus());
  for (const v1::Gpu& whole : wholes) {
    for (v1::Gpu& gpu : SplitIntoInstances(whole)) *machine.add_gpus() = std::move(gpu);
  }
  return machine;
}

}  // namespace

TrialDriver::TrialDriver(StackUnderTest stack, TrialPlan plan)
    : stack_(std::move(stack)),
      plan_(std::move(plan)),
      monitor_(stack_.options, WholeGpusInUse(WithInstancesAsGpus(stack_.machine))) {
  stack_.machine = WithInstancesAsGpus(std::move(stack_.machine));
  for (const v1::Gpu& gpu : stack_.machine.gpus()) {
    if (gpu.hidden()) continue;
    visible_gpus_.push_back(gpu.uuid());
    if (gpu.mig_instances().empty()) {
      whole_gpus_.push_back(gpu.uuid());
    } else {
      mig_uuids_[gpu.uuid()] = DriversUuid(gpu);
    }
  }
}

absl::StatusOr<v1::Trial> TrialDriver::RunTrial() {
  ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, RunTogether(std::array{this}));
  return std::move(trials.front());
}

absl::StatusOr<std::vector<v1::Trial>> TrialDriver::RunTogether(
    std::span<TrialDriver* const> drivers) {
  const absl::Cleanup stop_runners = [&] {
    // Their slow exits overlap.
    for (TrialDriver* driver : drivers) driver->KillGpuRunners();
    for (TrialDriver* driver : drivers) driver->StopAllRunners();
  };
  for (TrialDriver* driver : drivers) {
    driver->BeginTrial();
    // One stack's loading would take the GPU from the other's turn.
    driver->may_preload_ &= drivers.size() == 1;
  }
  // The hardware is the same for all, so one of them watches it.
  TrialDriver& first = *drivers.front();
  RETURN_IF_ERROR(first.monitor_.BeginTrial());
  // How many runners of each stack may have a context on one GPU.
  int runners = 1;
  const auto& entries = first.plan_.benchmarks.entries();
  auto on_gpus = std::ranges::count_if(entries, NeedsAGpu);
  for (const v1::CatalogueEntry& entry : entries) {
    // A runner takes as long to end as the host's benchmarks take to run.
    for (size_t i = 0; on_gpus == 0 && i < drivers.size(); ++i) drivers[i]->KillGpuRunners();
    on_gpus -= NeedsAGpu(entry) ? 1 : 0;
    RETURN_IF_ERROR(RunEntry(entry, drivers));
    if (drivers.size() > 1 && std::ranges::any_of(drivers, &TrialDriver::was_crowded)) break;
    if (NeedsSeveralGpus(entry) || !first.mig_uuids_.empty())
      runners = std::max<int>(1, std::ssize(first.visible_gpus_));
    if (!first.plan_.gives_way) continue;
    // Once the runners are ending, a job could hide behind the contexts that they no longer have.
    const bool is_last = (on_gpus == 0 && NeedsAGpu(entry)) || &entry == &*entries.rbegin();
    const bool is_workload = IsWorkload(entry.benchmark());
    const int own_contexts = is_workload ? 0 : runners * static_cast<int>(drivers.size());
    RETURN_IF_ERROR(first.monitor_.CheckAlone(own_contexts, /*must=*/is_last || is_workload));
  }
  ASSIGN_OR_RETURN(const GpuMonitor::Health health, first.monitor_.EndTrial());
  std::vector<v1::Trial> trials;
  for (TrialDriver* driver : drivers) trials.push_back(driver->EndTrial(health));
  return trials;
}

absl::Status TrialDriver::RunEntry(const v1::CatalogueEntry& entry,
                                   std::span<TrialDriver* const> drivers) {
  const WorkloadConfig* workload = drivers.front()->WorkloadOf(entry);
  // A user's program cannot take short turns, and needs all of the memory. A context that is made
  // beside another takes a very different time from one that is made alone.
  if (workload == nullptr && entry.benchmark().name() != "startup/context")
    return RunInTurns(entry, drivers, /*paired=*/drivers.size() > 1);
  std::vector<TrialDriver*> order(drivers.begin(), drivers.end());
  std::ranges::shuffle(order, absl::BitGen());
  for (TrialDriver* driver : order) {
    for (TrialDriver* other : drivers) other->StopAllRunners();
    RETURN_IF_ERROR(workload != nullptr
                        ? driver->RunWorkloadHere(*workload, drivers.front()->monitor_)
                        : RunInTurns(entry, {&driver, 1}, /*paired=*/drivers.size() > 1));
  }
  return absl::OkStatus();
}

absl::Status TrialDriver::RunInTurns(const v1::CatalogueEntry& entry,
                                     std::span<TrialDriver* const> drivers, bool paired) {
  std::vector<std::vector<Step>> steps;  // By driver.
  for (TrialDriver* driver : drivers) steps.push_back(driver->StepsOf(entry));
  const size_t count = std::ranges::max_element(steps, {}, &std::vector<Step>::size)->size();
  for (std::vector<Step>& own : steps) own.resize(count);
  for (size_t step = 0; step < count; ++step) {
    std::vector<Batch> batches(drivers.size());
    for (size_t i = 0; i < drivers.size(); ++i) {
      ASSIGN_OR_RETURN(batches[i], drivers[i]->Prepare(entry, steps[i][step]));
    }
    RETURN_IF_ERROR(AskInTurns(batches));
    for (size_t i = 0; i < drivers.size(); ++i)
      RETURN_IF_ERROR(drivers[i]->Conclude(entry, steps[i][step], batches[i], paired));
  }
  for (TrialDriver* driver : drivers) {
    if (entry.scope() == v1::SCOPE_EACH_PAIR && driver->stack_.machine.exclusive())
      driver->StopAllRunners();
  }
  return absl::OkStatus();
}

v1::Trial TrialDriver::EndTrial(const GpuMonitor::Health& health) {
  health.AddTo(trial_);
  for (const v1::Measurement& result : health.results) {
    for (const std::string& gpu : visible_gpus_) {
      if (ParentOf(gpu) == result.gpus(0)) Record(result, {gpu});
    }
  }
  if (!HasCollectives()) trial_.clear_ranks();
  trial_.mutable_loaded_files()->Assign(loaded_files_.begin(), loaded_files_.end());
  return std::move(trial_);
}

void TrialDriver::BeginTrial() {
  trial_.Clear();
  loaded_files_.clear();
  was_crowded_ = false;
  trial_.set_node(plan_.node);
  *trial_.mutable_start_time() = ToTimestamp(absl::Now());
  *trial_.mutable_stack() = stack_.machine.stack();
  *trial_.mutable_gpus() = stack_.machine.gpus();
  trial_.mutable_doctor_errors()->Assign(stack_.doctor_errors.begin(), stack_.doctor_errors.end());
  const auto& versions = stack_.machine.stack().versions();
  for (const v1::Gpu& gpu : stack_.machine.gpus()) {
    if (std::ranges::count(whole_gpus_, gpu.uuid()) == 0) continue;
    v1::Rank& rank = *trial_.add_ranks();
    rank.set_node(plan_.node);
    rank.set_gpu(gpu.uuid());
    rank.set_model(gpu.model());
    if (versions.contains("nccl")) rank.set_nccl_version(versions.at("nccl"));
  }
}

std::vector<TrialDriver::Step> TrialDriver::StepsOf(const v1::CatalogueEntry& entry) {
  const auto record = [&](v1::Status status, std::string_view message) {
    Result result;
    result.set_status(status);
    result.set_message(message);
    Record(Interpret(entry.benchmark(), result), visible_gpus_);
  };
  if (entry.scope() == v1::SCOPE_HOST) return {Step{Gpus()}};
  if (visible_gpus_.empty()) {
    // A driver too broken to list its GPUs must not look like a machine that has none.
    if (!stack_.machine.cuda_error().empty() && CountFailures(trial_) == 0)
      record(v1::STATUS_ERROR, stack_.machine.cuda_error());
    return {};
  }
  const bool in_pairs = entry.scope() == v1::SCOPE_EACH_PAIR;
  if (NeedsSeveralGpus(entry) && whole_gpus_.size() < (in_pairs ? 2U : 1U)) {
    record(v1::STATUS_SKIPPED, mig_uuids_.empty() ? "this needs two GPUs" : kMigIsAlone);
    return {};
  }
  if (entry.scope() == v1::SCOPE_COLLECTIVE) return {Step{whole_gpus_}};

  std::vector<Step> steps;
  if (in_pairs) {
    for (auto gpu = whole_gpus_.begin(); gpu != whole_gpus_.end(); ++gpu) {
      for (auto peer = gpu + 1; peer != whole_gpus_.end(); ++peer)
        steps.push_back({Gpus{*gpu, *peer}});
    }
    return steps;
  }
  // Instances share their GPU's power and clocks.
  const bool at_once = entry.scope() == v1::SCOPE_EACH_GPU && mig_uuids_.empty();
  for (const std::string& gpu : visible_gpus_) {
    if (steps.empty() || !at_once) steps.emplace_back();
    steps.back().push_back({gpu});
  }
  return steps;
}

absl::StatusOr<Batch> TrialDriver::Prepare(const v1::CatalogueEntry& entry, Step& step) {
  const v1::Benchmark& benchmark = entry.benchmark();
  std::erase_if(step, [&](const Gpus& subject) { return !WorthTrying(benchmark, subject); });
  if (entry.scope() == v1::SCOPE_COLLECTIVE && !step.empty())
    return PrepareCollective(benchmark, NewSeed());
  if (entry.scope() == v1::SCOPE_EACH_PAIR && stack_.machine.exclusive()) MakeRoomForPair(step);
  if (may_preload_ && benchmark.bound() == v1::BOUND_GPU && !runners_.contains("")) {
    RETURN_IF_ERROR(PreloadForHost());
  }
  Batch batch = {.options = stack_.options};
  for (const Gpus& subject : step) {
    ASSIGN_OR_RETURN(batch.calls.emplace_back(),
                     MeasureCall(benchmark, subject.empty() ? "" : subject.front(), NewSeed()));
    runner::v1::Measure& measure = *batch.calls.back().request.mutable_measure();
    if (subject.size() == 2) measure.set_peer(subject.back());
    if (may_preload_ && !subject.empty()) ListUpcoming(measure);
  }
  if (MatchesBenchmark(std::string(kSoakSuite), benchmark.name()))
    batch.options.timeout +=
        absl::Seconds(plan_.iterations.soak_seconds() > 0 ? plan_.iterations.soak_seconds()
                                                          : kDefaultSoakSeconds);
  return batch;
}

// Joining a group of several ranks puts work on the GPUs, so it is never done ahead.
void TrialDriver::ListUpcoming(runner::v1::Measure& measure) const {
  constexpr int kFurthestAhead = 48;
  const auto& entries = plan_.benchmarks.entries();
  auto entry = std::ranges::find(
      entries, measure.benchmark(),
      [](const v1::CatalogueEntry& one) -> const std::string& { return one.benchmark().name(); });
  while (++entry != entries.end() && measure.upcoming_size() < kFurthestAhead) {
    if (IsWorkload(entry->benchmark()) || !NeedsAGpu(*entry)) return;
    if (NeedsSeveralGpus(*entry) && (whole_gpus_.size() != 1 || !mig_uuids_.empty())) return;
    if (entry->scope() != v1::SCOPE_EACH_PAIR) measure.add_upcoming(entry->benchmark().name());
  }
}

absl::Status TrialDriver::PreloadForHost() {
  RunnerProcess::Call call;
  for (const v1::CatalogueEntry& entry : plan_.benchmarks.entries()) {
    if (!NeedsAGpu(entry) && !IsWorkload(entry.benchmark()))
      call.request.mutable_preload_for_host()->add_benchmarks(entry.benchmark().name());
  }
  if (!call.request.has_preload_for_host()) return absl::OkStatus();
  ASSIGN_OR_RETURN(call.runner, RunnerFor(""));
  RunnerProcess::SendAll({&call, 1});
  return absl::OkStatus();
}

absl::Status TrialDriver::Conclude(const v1::CatalogueEntry& entry, const Step& step,
                                   const Batch& batch, bool in_turns) {
  for (const Response& response : batch.responses) {
    RETURN_IF_ERROR(NoteLoaded(response.result().loaded_files(), /*by_workload=*/false));
    was_crowded_ |= response.result().crowded();
  }
  const auto with_tolerance = [&](v1::Measurement measurement) {
    if (in_turns && measurement.status() == v1::STATUS_OK)
      measurement.mutable_conditions()->set_paired_tolerance(entry.paired_tolerance());
    return measurement;
  };
  if (batch.coupling == RunnerProcess::Coupling::kCollective) {
    RecordCollective(with_tolerance(ConcludeRanks(entry.benchmark(), batch)));
    return absl::OkStatus();
  }
  for (size_t i = 0; i < batch.responses.size(); ++i) {
    const Result& result = batch.responses[i].result();
    Record(with_tolerance(Interpret(entry.benchmark(), result)), step[i]);
    // A faulted context cannot be repaired; the next benchmark gets a new runner.
    if (IsFailure(result.status())) StopRunners({step[i].empty() ? "" : step[i].front()});
  }
  return absl::OkStatus();
}

absl::StatusOr<RunnerProcess::Call> TrialDriver::MeasureCall(const v1::Benchmark& benchmark,
                                                             const std::string& gpu,
                                                             uint64_t seed) {
  RunnerProcess::Call call;
  ASSIGN_OR_RETURN(call.runner, RunnerFor(gpu));
  runner::v1::Measure& measure = *call.request.mutable_measure();
  measure.set_benchmark(benchmark.name());
  measure.set_gpu(mig_uuids_.contains(gpu) ? mig_uuids_[gpu] : gpu);
  measure.set_seed(seed);
  *measure.mutable_iterations() = plan_.iterations;
  return call;
}

absl::StatusOr<RunnerProcess*> TrialDriver::RunnerFor(const std::string& gpu) {
  if (!runners_.contains(gpu)) {
    RunnerOptions options = stack_.options;
    // Before driver 570, CUDA shows a MIG instance in place of any whole GPU that is not named.
    if (!mig_uuids_.empty() && !gpu.empty()) {
      options.environment["CUDA_VISIBLE_DEVICES"] =
          mig_uuids_.contains(gpu) ? mig_uuids_[gpu] : absl::StrJoin(whole_gpus_, ",");
    }
    ASSIGN_OR_RETURN(auto runner, RunnerProcess::Spawn(options));
    runners_[gpu] = std::move(runner);
  }
  return runners_[gpu].get();
}

// The runner of a pair's first GPU makes a context on the second too, and keeps it.
void TrialDriver::MakeRoomForPair(const Step& step) {
  Gpus others = whole_gpus_;
  for (const Gpus& pair : step) std::erase(others, pair.front());
  StopRunners(others);
}

void TrialDriver::KillGpuRunners() {
  for (const auto& [gpu, runner] : runners_) {
    if (!gpu.empty()) runner->Kill();
  }
}

void TrialDriver::StopAllRunners() {
  Gpus all = visible_gpus_;
  all.emplace_back();  // The host's.
  StopRunners(all);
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

v1::Measurement TrialDriver::Interpret(const v1::Benchmark& benchmark, const Result& result) {
  v1::Measurement measurement;
  *measurement.mutable_benchmark() = benchmark;
  if (!result.smaller_size().empty()) {
    measurement.mutable_benchmark()->set_name(benchmark.name() + "@" + result.smaller_size());
  }
  measurement.set_limit(result.limit());
  measurement.set_status(result.status());
  measurement.set_message(result.message());
  measurement.set_wrong_elements(result.wrong_elements());
  if (result.status() == v1::STATUS_OK) *measurement.mutable_samples() = result.samples();
  if (result.has_fingerprint()) *measurement.mutable_fingerprint() = result.fingerprint();
  if (result.has_conditions()) *measurement.mutable_conditions() = result.conditions();
  if (!IsWellFormed(measurement)) {
    measurement.set_status(v1::STATUS_ERROR);
    measurement.set_message("the runner's samples are not all positive and finite");
    measurement.clear_samples();
  }
  // The libraries that this runner really loaded replace those that the probe found.
  trial_.mutable_stack()->MergeFrom(result.loaded());
  return measurement;
}

absl::Status TrialDriver::NoteLoaded(const google::protobuf::RepeatedPtrField<std::string>& files,
                                     bool by_workload) {
  for (const std::string& file : files) {
    if (!loaded_files_.insert(file).second) continue;
    RETURN_IF_ERROR(CheckLoaded(file, stack_.libraries, by_workload)).SetPrepend()
        << "on the stack " << stack_.machine.stack().name() << ", ";
  }
  return absl::OkStatus();
}

void TrialDriver::Record(v1::Measurement measurement, const Gpus& gpus) {
  // A library that crashes or hangs as it loads must not be blamed on other benchmarks again.
  may_preload_ &= !IsFailure(measurement.status());
  if (measurement.status() == v1::STATUS_HUNG)
    hung_benchmarks_[gpus].insert(measurement.benchmark().name());
  measurement.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  *trial_.add_measurements() = std::move(measurement);
}

}  // namespace gpugate
