// The part of TrialDriver that runs collectives, within the node or in a group of nodes.

#include <algorithm>
#include <deque>
#include <random>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/trials/mig.h"
#include "agent/trials/trial_driver.h"
#include "common/base/program.h"
#include "common/model/rank_results.h"
#include "common/model/results.h"
#include "common/model/stack_settings.h"

namespace gpugate {
namespace {

using runner::v1::Response;
using runner::v1::Result;

// In a group's id, between NCCL's own and the address of the workloads' first rank.
constexpr std::string_view kBeforeMaster = "\nmaster=";

void NoteWhatItUsed(const Result& result, v1::Rank& rank) {
  if (!result.has_rank()) return;
  *rank.mutable_transports() = result.rank().transports();
  const auto& reported = result.rank().settings();
  const Environment settings = StackSettings({reported.begin(), reported.end()});
  rank.mutable_settings()->insert(settings.begin(), settings.end());
}

}  // namespace

bool TrialDriver::HasCollectives() const {
  return std::ranges::count(plan_.benchmarks.entries(), v1::SCOPE_COLLECTIVE,
                            &v1::CatalogueEntry::scope) > 0;
}

absl::StatusOr<v1::GroupReady> TrialDriver::PrepareGroup(bool leads) {
  if (visible_gpus_.empty()) {
    return absl::FailedPreconditionError(
        stack_.machine.cuda_error().empty() ? "it has no GPU" : stack_.machine.cuda_error());
  }
  if (!mig_uuids_.empty()) return absl::FailedPreconditionError(kMigIsAlone);
  if (!HasCollectives() && !HasGroupWorkloads()) {
    return absl::InvalidArgumentError(
        "a group runs only collectives and workloads of groups, and none was chosen");
  }
  BeginTrial();
  RETURN_IF_ERROR(monitor_.BeginTrial());
  v1::GroupReady ready;
  *ready.mutable_trial() = trial_;
  if (!leads) return ready;
  if (HasCollectives()) {
    ASSIGN_OR_RETURN(const Result created, CreateGroup());
    if (created.group_id().empty()) return absl::FailedPreconditionError(created.message());
    ready.set_group_id(created.group_id());
  }
  if (HasGroupWorkloads()) {
    const Environment& variables = stack_.options.environment;
    ASSIGN_OR_RETURN(const std::string master, ChooseMasterAddress(variables.contains("MASTER_ADDR")
                                                                       ? variables.at("MASTER_ADDR")
                                                                       : HostName()));
    absl::StrAppend(ready.mutable_group_id(), kBeforeMaster, master);
  }
  return ready;
}

absl::StatusOr<v1::Trial> TrialDriver::RunInGroup(const v1::GroupStart& group) {
  const std::pair<std::string, std::string> ids = absl::StrSplit(group.group_id(), kBeforeMaster);
  v1::GroupStart ranks = group;
  ranks.set_group_id(ids.first);
  std::mt19937_64 seeds(group.seed());
  for (const v1::CatalogueEntry& entry : plan_.benchmarks.entries()) {
    const WorkloadConfig* workload = WorkloadOf(entry);
    if (workload != nullptr && workload->scope == WorkloadConfig::Scope::kGroup) {
      RETURN_IF_ERROR(
          RunWorkloadOn(*workload, {},
                        RankEnvironments(ids.second, group.first_rank(),
                                         static_cast<int>(visible_gpus_.size()), group.ranks()),
                        monitor_));
    } else if (entry.scope() == v1::SCOPE_COLLECTIVE) {
      ASSIGN_OR_RETURN(Batch batch, PrepareRanks(entry.benchmark(), ranks, seeds()));
      RETURN_IF_ERROR(AskInTurns({&batch, 1}));
      Record(ConcludeRanks(entry.benchmark(), batch), {});
    }
    if (std::ranges::any_of(trial_.measurements(), BreaksTheGroup, &v1::Measurement::status)) break;
  }
  trial_.mutable_loaded_files()->Assign(loaded_files_.begin(), loaded_files_.end());
  ASSIGN_OR_RETURN(const GpuMonitor::Health health, monitor_.EndTrial());
  health.AddTo(trial_);
  for (const v1::Measurement& result : health.results) {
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

absl::StatusOr<Batch> TrialDriver::PrepareCollective(const v1::Benchmark& benchmark,
                                                     uint64_t seed) {
  if (group_id_.empty()) {
    ASSIGN_OR_RETURN(const Result created, CreateGroup());
    group_id_ = created.group_id();
    if (group_id_.empty()) {
      RecordCollective(Interpret(benchmark, created));
      return Batch();
    }
  }
  v1::GroupStart group;
  group.set_group_id(group_id_);
  group.set_ranks(static_cast<int>(whole_gpus_.size()));
  return PrepareRanks(benchmark, group, seed);
}

void TrialDriver::RecordCollective(v1::Measurement measurement) {
  Record(std::move(measurement), whole_gpus_);
  v1::Measurement& recorded = *trial_.mutable_measurements()->rbegin();
  NameCulprits(recorded);
  if (BreaksTheGroup(recorded.status())) StopRunners(visible_gpus_);
}

absl::StatusOr<Result> TrialDriver::CreateGroup() {
  runner::v1::Request create;
  create.mutable_create_group();
  ASSIGN_OR_RETURN(RunnerProcess * root, RunnerFor(whole_gpus_.front()));
  ASSIGN_OR_RETURN(const Response response, root->Ask(create, stack_.options));
  return response.result();
}

absl::StatusOr<Batch> TrialDriver::PrepareRanks(const v1::Benchmark& benchmark,
                                                const v1::GroupStart& group, uint64_t seed) {
  std::vector<RunnerProcess::Call> calls(whole_gpus_.size());
  for (int i = 0; i < std::ssize(calls); ++i) {
    ASSIGN_OR_RETURN(calls[i], MeasureCall(benchmark, whole_gpus_[i], seed));
    runner::v1::Group& place = *calls[i].request.mutable_measure()->mutable_group();
    place.set_id(group.group_id());
    place.set_rank(group.first_rank() + i);
    place.set_size(group.ranks());
    place.set_patience_seconds(absl::ToDoubleSeconds(stack_.options.timeout));
  }
  return Batch{.calls = std::move(calls),
               .coupling = RunnerProcess::Coupling::kCollective,
               .options = stack_.options};
}

v1::Measurement TrialDriver::ConcludeRanks(const v1::Benchmark& benchmark, const Batch& batch) {
  std::deque<v1::Measurement> parts;
  for (int i = 0; i < std::ssize(batch.responses); ++i) {
    const Result& result = batch.responses[i].result();
    v1::Rank& rank = *trial_.mutable_ranks(i);
    NoteWhatItUsed(result, rank);
    // A failure that another rank may have caused goes after those that are a rank's own.
    v1::Measurement& part = result.victim() ? parts.emplace_back() : parts.emplace_front();
    if (result.status() == v1::STATUS_UNSPECIFIED) continue;
    part = Interpret(benchmark, result);
    if (batch.calls.size() > 1) part.clear_conditions();
    if (!rank.transports().empty())
      *part.mutable_conditions()->mutable_transports() = rank.transports();
    const bool left_waiting = result.victim() && part.status() == v1::STATUS_HUNG;
    if (IsFailure(part.status()) && !left_waiting) *part.add_culprits() = rank;
  }
  return CombineRanks(std::vector(parts.begin(), parts.end()));
}

}  // namespace gpugate
