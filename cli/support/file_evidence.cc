#include "cli/support/file_evidence.h"

#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/phrases.h"
#include "common/model/results.h"
#include "formats/readers/nccl_results.h"
#include "gate/faults.h"
#include "gate/remarks.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

using SidesByStack = std::map<std::string, Side>;

// Reads the baseline, and then the candidate.
class SideReader {
 public:
  // What a later stack took the place of, on the side that was read last.
  struct Displaced {
    std::set<std::string> nodes;
    std::vector<v1::Trial> faulty_trials;
  };

  explicit SideReader(ResultFiles& files) : files_(files) {}

  absl::StatusOr<SidesByStack> Read(const std::string& path) {
    displaced_ = {};
    faulty_trials_.clear();
    SidesByStack sides;
    absl::Status status;
    RETURN_IF_ERROR(files_.Read({path}, [&](const v1::Trial& trial, const std::string& file) {
      Side& side = sides[trial.stack().name()];
      if (IsFromNcclLog(trial)) {
        status.Update(AddLog(trial, file, side));
      } else {
        Add(trial, side);
      }
    }));
    RETURN_IF_ERROR(status);
    if (sides.empty()) return absl::InvalidArgumentError(path + " holds no results");
    log_versions_.clear();
    return sides;
  }

  const Displaced& displaced() const { return displaced_; }
  bool read_logs_of_several_hosts() const { return logged_gpus_.size() > 1; }

 private:
  // Different stacks are never pooled: a node's latest displaces the rest.
  void Add(const v1::Trial& trial, Side& side) {
    const auto seen = side.nodes().find(trial.node());
    if (seen != side.nodes().end() && !seen->second.stack.versions().empty() &&
        !trial.stack().versions().empty() &&
        Fingerprint(seen->second.stack) != Fingerprint(trial.stack())) {
      side.Forget(trial.node());
      displaced_.nodes.insert(trial.node());
      std::ranges::move(std::exchange(faulty_trials_[trial.node()], {}),
                        std::back_inserter(displaced_.faulty_trials));
    }
    if (CountFailures(trial) > 0) faulty_trials_[trial.node()].push_back(trial);
    side.Add(trial);
  }

  absl::Status AddLog(v1::Trial trial, const std::string& file, Side& side) {
    // Logs have no dates, so none of them is the latest.
    if (const std::string& version = trial.ranks(0).nccl_version(); !version.empty()) {
      const auto& [other, other_file] =
          log_versions_.try_emplace(trial.node(), version, file).first->second;
      if (other != version) {
        return absl::InvalidArgumentError(
            absl::StrCat(file, " has NCCL ", version, " and ", other_file, " has ", other,
                         ", on the same host; keep one version on each side"));
      }
    }
    // A GPU that a log does not use is not lost.
    std::map<std::string, v1::Gpu>& known = logged_gpus_[trial.node()];
    for (const v1::Gpu& gpu : trial.gpus()) known[gpu.uuid()] = gpu;
    trial.clear_gpus();
    for (const auto& [name, gpu] : known) *trial.add_gpus() = gpu;
    side.Add(trial);
    return absl::OkStatus();
  }

  ResultFiles& files_;
  Displaced displaced_;
  // These are by node.
  std::map<std::string, std::vector<v1::Trial>> faulty_trials_;
  std::map<std::string, std::map<std::string, v1::Gpu>> logged_gpus_;
  std::map<std::string, std::pair<std::string, std::string>> log_versions_;  // With its file.
};

absl::StatusOr<Evidence> PairStacks(SidesByStack baseline, SidesByStack candidate) {
  const auto keys = std::views::keys(baseline);
  const std::set<std::string> names(keys.begin(), keys.end());
  Evidence evidence;
  evidence.other_machines = true;
  for (auto& [stack, side] : candidate) {
    const absl::StatusOr<std::string> other = ChooseBaselineStack(stack, names);
    if (!other.ok())
      return absl::InvalidArgumentError(
          absl::StrCat(other.status().message(), "; keep one stack in the baseline"));
    Sides& sides = evidence.stacks[stack];
    sides.candidate = std::move(side);
    sides.baseline = candidate.size() == 1 ? std::move(baseline[*other]) : baseline[*other];
    for (const auto& [node, state] : sides.baseline.nodes()) {
      evidence.expected_nodes.insert(node);
      if (sides.candidate.nodes().contains(node)) evidence.other_machines = false;
    }
  }
  if (evidence.other_machines) evidence.expected_nodes.clear();
  for (const std::string& stack : names) {
    if (names.size() > 1 && !candidate.contains(stack)) evidence.unmeasured_stacks.insert(stack);
  }
  return evidence;
}

// The faults of the candidate's displaced trials still stand, if the driver has stayed the same.
void Remember(const SideReader::Displaced& displaced, Evidence& evidence) {
  for (v1::Trial trial : displaced.faulty_trials) {
    Sides& sides = evidence.stacks.at(trial.stack().name());
    const v1::Stack& stack = sides.candidate.nodes().at(trial.node()).stack;
    if (VersionIn(stack, "driver") != VersionIn(trial.stack(), "driver")) continue;
    KeepStandingFaults(stack, trial);
    sides.remembered.Add(trial);
  }
  if (displaced.nodes.empty()) return;
  evidence.caveats.push_back(MakeRemark(
      "other_stacks", "Only the latest of several stacks in the candidate was compared on " +
                          FormatSome(displaced.nodes) + "."));
}

}  // namespace

absl::StatusOr<FileEvidence> ReadFileEvidence(ResultFiles& files, const std::string& baseline,
                                              const std::string& candidate) {
  RETURN_IF_ERROR(files.LoadBothSides(baseline, candidate));
  SideReader reader(files);
  ASSIGN_OR_RETURN(SidesByStack before, reader.Read(baseline));
  ASSIGN_OR_RETURN(SidesByStack after, reader.Read(candidate));
  FileEvidence read = {.has_logs_of_several_hosts = reader.read_logs_of_several_hosts()};
  ASSIGN_OR_RETURN(read.evidence, PairStacks(std::move(before), std::move(after)));
  Remember(reader.displaced(), read.evidence);
  for (const std::string& note : files.notes())
    read.evidence.caveats.push_back(MakeRemark("file_note", note));
  read.evidence.caveats.push_back(MakeRemark(
      "files", "This is about these files alone, and not about what any node runs now."));
  return read;
}

}  // namespace gpugate
