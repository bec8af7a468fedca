#include "agent/trials/trial_driver.h"

#include <algorithm>
#include <deque>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/trials/mig.h"
#include "common/base/timestamps.h"
#include "common/model/patterns.h"
#include "common/model/rank_results.h"
#include "common/model/results.h"
#include "common/model/stack_settings.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

using runner::v1::Response;
using runner::v1::Result;

// Each hang costs a whole time-out, and the first has already failed the gate.
constexpr size_t kHangsBeforeGivingUp = 2;
constexpr std::string_view kMigIsAlone = "a MIG instance cannot reach another GPU";

uint64_t NewSeed() {
  absl::BitGen random;
  return absl::Uniform<uint64_t>(random);
}

bool HasCollectives(const v1::Catalogue& catalogue) {
  return std::ranges::count(catalogue.entries(), v1::SCOPE_COLLECTIVE, &v1::CatalogueEntry::scope) >
         0;
}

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

void NoteWhatItUsed(const Result& result, v1::Rank& rank) {
  if (!result.has_rank()) return;
  *rank.mutable_transports() = result.rank().transports();
  const auto& reported = result.rank().settings();
  const Environment settings = StackSettings({reported.begin(), reported.end()});
  rank.mutable_settings()->insert(settings.begin(), settings.end());
}

}  // namespace

TrialDriver::TrialDriver(RunnerOptions options, runner::v1::Machine machine, TrialPlan plan,
                         std::vector<v1::Finding> doctor_errors)
    : options_(std::move(options)),
      machine_(WithInstancesAsGpus(std::move(machine))),
      plan_(std::move(plan)),
      doctor_errors_(std::move(doctor_errors)),
      monitor_(options_, WholeGpusInUse(machine_)) {
  for (const v1::Gpu& gpu : machine_.gpus()) {
    if (gpu.hidden()) continue;
    visible_gpus_.push_back(gpu.uuid());
    if (!gpu.mig_instances().empty()) mig_uuids_[gpu.uuid()] = DriversUuid(gpu);
  }
}

absl::StatusOr<v1::Trial> TrialDriver::RunTrial() {
  const absl::Cleanup stop_runners = [this] {
    StopRunners(visible_gpus_);
    StopRunners({""});
  };
  BeginTrial();
  RETURN_IF_ERROR(monitor_.BeginTrial());
  // How many other runners may have a context on each GPU. There are none until a benchmark has
  // used several GPUs.
  int guests = 0;
  for (const v1::CatalogueEntry& entry : plan_.benchmarks.entries()) {
    RETURN_IF_ERROR(Run(entry));
    if (NeedsSeveralGpus(entry) || !mig_uuids_.empty())
      guests = std::max<int>(0, std::ssize(visible_gpus_) - 1);
    if (!plan_.gives_way) continue;
    const bool is_last = &entry == &*plan_.benchmarks.entries().rbegin();
    RETURN_IF_ERROR(monitor_.CheckAlone(guests, /*must=*/is_last));
  }
  ASSIGN_OR_RETURN(const std::vector<v1::Measurement> health, monitor_.EndTrial());
  for (const v1::Measurement& result : health) {
    for (const std::string& gpu : visible_gpus_) {
      if (ParentOf(gpu) == result.gpus(0)) Record(result, {gpu});
    }
  }
  if (!HasCollectives(plan_.benchmarks)) trial_.clear_ranks();
  return std::move(trial_);
}

absl::StatusOr<v1::GroupReady> TrialDriver::PrepareGroup(bool leads) {
  if (visible_gpus_.empty()) {
    return absl::FailedPreconditionError(machine_.cuda_error().empty() ? "it has no GPU"
                                                                       : machine_.cuda_error());
  }
  if (!mig_uuids_.empty()) return absl::FailedPreconditionError(kMigIsAlone);
  if (!HasCollectives(plan_.benchmarks)) {
    return absl::InvalidArgumentError("a group runs only collectives, and none was chosen");
  }
  BeginTrial();
  RETURN_IF_ERROR(monitor_.BeginTrial());
  v1::GroupReady ready;
  *ready.mutable_trial() = trial_;
  if (!leads) return ready;
  ASSIGN_OR_RETURN(const Result created, CreateGroup());
  if (created.group_id().empty()) return absl::FailedPreconditionError(created.message());
  ready.set_group_id(created.group_id());
  return ready;
}

absl::StatusOr<v1::Trial> TrialDriver::RunInGroup(const v1::GroupStart& group) {
  std::mt19937_64 seeds(group.seed());
  for (const v1::CatalogueEntry& entry : plan_.benchmarks.entries()) {
    if (entry.scope() != v1::SCOPE_COLLECTIVE) continue;
    ASSIGN_OR_RETURN(const v1::Measurement measurement,
                     MeasureRanks(entry.benchmark(), group, seeds()));
    Record(measurement, {});
    if (BreaksTheGroup(measurement.status())) break;
  }
  ASSIGN_OR_RETURN(const std::vector<v1::Measurement> health, monitor_.EndTrial());
  for (const v1::Measurement& result : health) {
    if (IsFailure(result.status())) EndGroupTrialWith(result);
  }
  return std::move(trial_);
}

// A node's part of a group's trial ends with at most one failure. If it has one already, the
// hardware error is added to that one's message.
void TrialDriver::EndGroupTrialWith(v1::Measurement hardware_error) {
  const std::string gpu = hardware_error.gpus(0);
  v1::Measurement& last = *trial_.mutable_measurements()->rbegin();
  if (BreaksTheGroup(last.status())) {
    absl::StrAppend(last.mutable_message(), "; ", gpu, ": ", hardware_error.message());
    return;
  }
  *hardware_error.add_culprits() = *std::ranges::find(trial_.ranks(), gpu, &v1::Rank::gpu);
  Record(std::move(hardware_error), {});
}

void TrialDriver::LeaveGroup() { StopRunners(visible_gpus_); }

void TrialDriver::BeginTrial() {
  trial_.Clear();
  trial_.set_node(plan_.node);
  *trial_.mutable_start_time() = ToTimestamp(absl::Now());
  *trial_.mutable_stack() = machine_.stack();
  *trial_.mutable_gpus() = machine_.gpus();
  trial_.mutable_doctor_errors()->Assign(doctor_errors_.begin(), doctor_errors_.end());
  const auto& versions = machine_.stack().versions();
  for (const v1::Gpu& gpu : machine_.gpus()) {
    if (gpu.hidden()) continue;
    v1::Rank& rank = *trial_.add_ranks();
    rank.set_node(plan_.node);
    rank.set_gpu(gpu.uuid());
    rank.set_model(gpu.model());
    if (versions.contains("nccl")) rank.set_nccl_version(versions.at("nccl"));
  }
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
      Record(Interpret(benchmark, broken), {});
    }
    return absl::OkStatus();
  }
  if (NeedsSeveralGpus(entry)) return RunOnSeveral(entry);

  std::vector<Gpus> each_gpu;
  each_gpu.reserve(visible_gpus_.size());
  for (const std::string& gpu : visible_gpus_) each_gpu.push_back({gpu});
  // Instances share their GPU's power and clocks.
  if (entry.scope() == v1::SCOPE_EACH_GPU && mig_uuids_.empty())
    return RunOnEach(benchmark, each_gpu);
  for (const Gpus& gpu : each_gpu) RETURN_IF_ERROR(RunOnEach(benchmark, {gpu}));
  return absl::OkStatus();
}

absl::Status TrialDriver::RunOnSeveral(const v1::CatalogueEntry& entry) {
  const v1::Benchmark& benchmark = entry.benchmark();
  const bool in_pairs = entry.scope() == v1::SCOPE_EACH_PAIR;
  if (!mig_uuids_.empty() || (in_pairs && visible_gpus_.size() == 1)) {
    Result skipped;
    skipped.set_status(v1::STATUS_SKIPPED);
    skipped.set_message(mig_uuids_.empty() ? "this needs two GPUs" : kMigIsAlone);
    Record(Interpret(benchmark, skipped), visible_gpus_);
    return absl::OkStatus();
  }
  if (!in_pairs) return RunCollective(benchmark);
  for (size_t first = 0; first < visible_gpus_.size(); ++first) {
    for (size_t second = first + 1; second < visible_gpus_.size(); ++second) {
      RETURN_IF_ERROR(RunOnEach(benchmark, {Gpus{visible_gpus_[first], visible_gpus_[second]}}));
    }
  }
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
    if (subject.size() == 2) calls.back().request.mutable_measure()->set_peer(subject.back());
    asked.push_back(subject);
  }
  RunnerOptions options = options_;
  if (MatchesBenchmark(std::string(kSoakSuite), benchmark.name()))
    options.timeout +=
        absl::Seconds(plan_.iterations.soak_seconds() > 0 ? plan_.iterations.soak_seconds()
                                                          : kDefaultSoakSeconds);
  ASSIGN_OR_RETURN(const std::vector<Response> responses,
                   RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kIndependent, options));
  for (size_t i = 0; i < calls.size(); ++i) {
    Record(Interpret(benchmark, responses[i].result()), asked[i]);
    // A faulted context cannot be repaired; the next benchmark gets a new runner.
    if (IsFailure(responses[i].result().status()))
      StopRunners({asked[i].empty() ? "" : asked[i].front()});
  }
  return absl::OkStatus();
}

absl::Status TrialDriver::RunCollective(const v1::Benchmark& benchmark) {
  if (!WorthTrying(benchmark, visible_gpus_)) return absl::OkStatus();
  if (group_id_.empty()) {
    ASSIGN_OR_RETURN(const Result created, CreateGroup());
    group_id_ = created.group_id();
    if (group_id_.empty()) Record(Interpret(benchmark, created), visible_gpus_);
  }
  if (!group_id_.empty()) {
    v1::GroupStart group;
    group.set_group_id(group_id_);
    group.set_ranks(static_cast<int>(visible_gpus_.size()));
    ASSIGN_OR_RETURN(v1::Measurement measurement, MeasureRanks(benchmark, group, NewSeed()));
    Record(std::move(measurement), visible_gpus_);
  }
  v1::Measurement& recorded = *trial_.mutable_measurements()->rbegin();
  NameCulprits(recorded);
  if (BreaksTheGroup(recorded.status())) StopRunners(visible_gpus_);
  return absl::OkStatus();
}

absl::StatusOr<Result> TrialDriver::CreateGroup() {
  runner::v1::Request create;
  create.mutable_create_group();
  ASSIGN_OR_RETURN(RunnerProcess * root, RunnerFor(visible_gpus_.front()));
  ASSIGN_OR_RETURN(const Response response, root->Ask(create, options_));
  return response.result();
}

absl::StatusOr<v1::Measurement> TrialDriver::MeasureRanks(const v1::Benchmark& benchmark,
                                                          const v1::GroupStart& group,
                                                          uint64_t seed) {
  std::vector<RunnerProcess::Call> calls(visible_gpus_.size());
  for (int i = 0; i < std::ssize(calls); ++i) {
    ASSIGN_OR_RETURN(calls[i], MeasureCall(benchmark, visible_gpus_[i], seed));
    runner::v1::Group& place = *calls[i].request.mutable_measure()->mutable_group();
    place.set_id(group.group_id());
    place.set_rank(group.first_rank() + i);
    place.set_size(group.ranks());
    place.set_patience_seconds(absl::ToDoubleSeconds(options_.timeout));
  }
  ASSIGN_OR_RETURN(const std::vector<Response> responses,
                   RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kCollective, options_));
  std::deque<v1::Measurement> parts;
  for (int i = 0; i < std::ssize(calls); ++i) {
    const Result& result = responses[i].result();
    v1::Rank& rank = *trial_.mutable_ranks(i);
    NoteWhatItUsed(result, rank);
    // A failure that another rank may have caused goes after those that are a rank's own.
    v1::Measurement& part = result.victim() ? parts.emplace_back() : parts.emplace_front();
    if (result.status() == v1::STATUS_UNSPECIFIED) continue;
    part = Interpret(benchmark, result);
    if (calls.size() > 1) part.clear_conditions();
    if (!rank.transports().empty())
      *part.mutable_conditions()->mutable_transports() = rank.transports();
    const bool left_waiting = result.victim() && part.status() == v1::STATUS_HUNG;
    if (IsFailure(part.status()) && !left_waiting) *part.add_culprits() = rank;
  }
  return CombineRanks(std::vector(parts.begin(), parts.end()));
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
    RunnerOptions options = options_;
    if (mig_uuids_.contains(gpu)) options.environment["CUDA_VISIBLE_DEVICES"] = mig_uuids_[gpu];
    ASSIGN_OR_RETURN(auto runner, RunnerProcess::Spawn(options));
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

void TrialDriver::Record(v1::Measurement measurement, const Gpus& gpus) {
  if (measurement.status() == v1::STATUS_HUNG)
    hung_benchmarks_[gpus].insert(measurement.benchmark().name());
  measurement.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  *trial_.add_measurements() = std::move(measurement);
}

}  // namespace gpugate
