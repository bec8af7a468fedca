#include "coordinator/runs/group_trial.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/rank_results.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

// Null if the node got through every collective.
const v1::Measurement* BreakOf(const v1::Trial& report) {
  const auto broke =
      std::ranges::find_if(report.measurements(), BreaksTheGroup, &v1::Measurement::status);
  return broke == report.measurements().end() ? nullptr : &*broke;
}

// A node may report only on its own ranks.
bool IsSound(const v1::Trial& part, const std::string& node) {
  const auto all_its_own = [&](const auto& ranks) {
    return std::ranges::count(ranks, node, &v1::Rank::node) == ranks.size();
  };
  return !part.ranks().empty() && all_its_own(part.ranks()) &&
         std::ranges::all_of(part.measurements(), IsWellFormed) &&
         std::ranges::all_of(part.measurements(), [&](const v1::Measurement& result) {
           return all_its_own(result.culprits());
         });
}

absl::Status Malformed(const std::string& node) {
  return absl::InvalidArgumentError("the agent of " + node + " sent a malformed trial");
}

void Append(std::span<const v1::Measurement> parts, v1::Trial& trial) {
  v1::Measurement& combined = *trial.add_measurements() = CombineRanks(parts);
  for (const v1::Rank& rank : trial.ranks()) combined.add_gpus(rank.gpu());
  // Clocks and the like describe one GPU, so the group's result keeps only the transports.
  if (combined.has_conditions()) {
    v1::Conditions shared;
    *shared.mutable_transports() = combined.conditions().transports();
    *combined.mutable_conditions() = std::move(shared);
  }
  NameCulprits(combined);
}

}  // namespace

GroupTrial::GroupTrial(std::vector<std::string> nodes)
    : key_(RandomId()), nodes_(std::move(nodes)) {}

absl::StatusOr<std::vector<v1::GroupStart>> GroupTrial::OnReady(const std::string& node,
                                                                v1::GroupReady ready) {
  if (parts_.contains(node) || !IsSound(ready.trial(), node)) return Malformed(node);
  if (node == nodes_.front()) group_id_ = ready.group_id();
  parts_[node] = std::move(*ready.mutable_trial());
  std::vector<v1::GroupStart> starts;
  if (parts_.size() < nodes_.size()) return starts;
  RETURN_IF_ERROR(CheckVersions());

  int ranks = 0;
  for (const std::string& member : nodes_) {
    starts.emplace_back().set_first_rank(ranks);
    ranks += parts_.at(member).ranks_size();
  }
  RETURN_IF_ERROR(CheckLimit(ranks, kMostRanks, "ranks in a group"));
  absl::BitGen random;
  const auto seed = absl::Uniform<uint64_t>(random);
  for (v1::GroupStart& start : starts) {
    start.set_group_key(key_);
    start.set_group_id(group_id_);
    start.set_ranks(ranks);
    start.set_seed(seed);
  }
  return starts;
}

// Ranks of different releases may hang or compute rubbish, instead of saying so.
absl::Status GroupTrial::CheckVersions() const {
  constexpr size_t kMostNamed = 3;
  std::map<std::string, std::vector<std::string>> nodes_by_version;
  for (const auto& [node, part] : parts_) {
    const std::string& version = part.ranks(0).nccl_version();
    nodes_by_version[version.empty() ? "none" : version].push_back(node);
  }
  if (nodes_by_version.size() == 1) return absl::OkStatus();
  std::vector<std::string> clauses;
  for (auto& [version, nodes] : nodes_by_version) {
    if (nodes.size() > kMostNamed + 1) {
      nodes[kMostNamed] = "and " + Counted(nodes.size() - kMostNamed, "other");
      nodes.resize(kMostNamed + 1);
    }
    clauses.push_back(absl::StrCat(version, " on ", absl::StrJoin(nodes, ", ")));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the ranks have different NCCL versions: ", absl::StrJoin(clauses, "; ")));
}

absl::StatusOr<std::optional<v1::Trial>> GroupTrial::OnReport(const std::string& node,
                                                              v1::Trial report) {
  if (parts_.size() < nodes_.size() || !IsSound(report, node)) return Malformed(node);
  v1::Trial& part = parts_.at(node);
  if (std::ranges::count(reports_, &part) > 0 || report.ranks_size() != part.ranks_size()) {
    return Malformed(node);
  }
  part = std::move(report);
  reports_.push_back(&part);
  // Only a crash ends the trial early. Any other failure may have been caused by a node that has
  // not reported yet.
  const v1::Measurement* broke = BreakOf(part);
  const bool died = broke != nullptr && broke->status() == v1::STATUS_CRASHED;
  if (!died && reports_.size() < nodes_.size()) return std::nullopt;
  return Combine();
}

// Ranks need not print the same metrics. Of a time or a size, the largest counts, and of the rest
// the first node's.
void GroupTrial::AppendWorkloads(v1::Trial& trial) const {
  std::map<std::string, std::vector<v1::Measurement>> by_name;
  for (const std::string& node : nodes_) {
    for (const v1::Measurement& part : parts_.at(node).measurements()) {
      if (!IsWorkload(part.benchmark())) continue;
      std::vector<v1::Measurement>& parts = by_name[part.benchmark().name()];
      if (parts.empty() || part.benchmark().better() == v1::BETTER_LOWER ||
          IsFailure(part.status()))
        parts.push_back(part);
    }
  }
  for (const auto& [name, parts] : by_name) Append(parts, trial);
}

absl::StatusOr<v1::Trial> GroupTrial::Combine() const {
  v1::Trial trial = parts_.at(nodes_.front());
  trial.set_node(nodes_.front());
  trial.clear_measurements();
  trial.clear_ranks();
  trial.clear_notes();
  trial.clear_corrected_errors();
  for (const std::string& node : nodes_) {
    trial.mutable_ranks()->MergeFrom(parts_.at(node).ranks());
    trial.mutable_notes()->MergeFrom(parts_.at(node).notes());
    trial.mutable_corrected_errors()->MergeFrom(parts_.at(node).corrected_errors());
    trial.set_watched_seconds(std::max(trial.watched_seconds(), parts_.at(node).watched_seconds()));
  }

  // A result counts only if every rank has verified it.
  std::vector<v1::Measurement> breaks;
  int shared = reports_.size() < nodes_.size() ? 0 : reports_.front()->measurements_size();
  for (const v1::Trial* report : reports_) {
    const v1::Measurement* broke = BreakOf(*report);
    if (broke != nullptr) breaks.push_back(*broke);
    const auto end = std::ranges::find_if(report->measurements(), [&](const v1::Measurement& one) {
      return &one == broke || IsWorkload(one.benchmark());
    });
    shared = std::min(shared, static_cast<int>(end - report->measurements().begin()));
  }
  for (int i = 0; i < shared; ++i) {
    std::vector<v1::Measurement> parts;
    for (const v1::Trial* report : reports_) {
      parts.push_back(report->measurements(i));
      if (parts.back().benchmark().name() != parts.front().benchmark().name()) {
        return absl::FailedPreconditionError(
            "the nodes ran different benchmarks; give them the same release of gpugate");
      }
    }
    Append(parts, trial);
  }
  if (breaks.empty()) AppendWorkloads(trial);
  if (!breaks.empty()) Append(breaks, trial);
  for (v1::Output& output : *trial.mutable_outputs()) {
    for (const v1::Rank& rank : trial.ranks()) output.add_gpus(rank.gpu());
  }
  return trial;
}

}  // namespace gpugate
