#include "gate/node_status.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/phrases.h"
#include "common/model/node_facts.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

// By the UUID of the whole GPU: a trial lists MIG instances, as "PARENT/PROFILE/PLACEMENT".
std::map<std::string, const v1::Gpu*> WholeGpus(const std::vector<v1::Gpu>& gpus) {
  std::map<std::string, const v1::Gpu*> whole;
  for (const v1::Gpu& gpu : gpus) whole.emplace(gpu.uuid().substr(0, gpu.uuid().find('/')), &gpu);
  return whole;
}

void CheckGpusNow(const v1::Subject& node, const std::vector<v1::Gpu>& measured,
                  const std::vector<v1::Gpu>& present, v1::Verdict& verdict) {
  const auto before = WholeGpus(measured);
  const auto now = WholeGpus(present);
  const auto subject = [&](const std::string& uuid, const v1::Gpu& gpu) {
    return SubjectOf(node.stack(), gpu.model(), {.node = node.node(), .gpus = {uuid}});
  };
  for (const auto& [uuid, gpu] : now) {
    if (before.contains(uuid)) continue;
    *verdict.add_missing_evidence() =
        MakeRemark("stale", subject(uuid, *gpu), "", "this GPU has arrived since the run");
  }
  if (now.size() >= before.size()) return;
  for (const auto& [uuid, gpu] : before) {
    if (now.contains(uuid)) continue;
    *verdict.add_failures() =
        MakeRemark("lost_gpu", subject(uuid, *gpu), "", "this GPU was measured and is now gone");
  }
}

// Empty if the node still runs what was measured.
std::string HowStale(const v1::Stack& measured, const NodeReport& report) {
  if (!report.cuda_error.empty()) return "it now reports: " + report.cuda_error;
  const auto now = report.stacks.find(measured.name());
  if (now == report.stacks.end()) return "it no longer has the stack " + measured.name();
  std::vector<FactChange> changes = DiffVersions(measured, now->second);
  std::ranges::move(DiffFacts(measured.settings(), now->second.settings()),
                    std::back_inserter(changes));
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
  return absl::StrJoin(changes, "; ", [&](std::string* out, const FactChange& change) {
    absl::StrAppend(out, change.name, " was measured as ", shown(change.before), " and is now ",
                    shown(change.after));
  });
}

}  // namespace

void CheckNodeStatus(const Evidence& evidence, absl::Time now, v1::Verdict& verdict) {
  for (const UnfinishedRun& unfinished : evidence.unfinished_runs) {
    v1::Remark& remark = *verdict.add_missing_evidence() = MakeRemark(
        "unfinished_run", SubjectOf("", "", {.node = unfinished.node}), "", unfinished.how_far);
    remark.add_runs(unfinished.run);
  }
  std::set<std::string> gone_cleanly;
  absl::Time oldest_report = now;
  for (const auto& [node, report] : evidence.reports) {
    if (!report.online && report.left_cleanly) {
      gone_cleanly.insert(node);
      oldest_report = std::min(oldest_report, report.time);
    } else if (!report.online) {
      *verdict.add_missing_evidence() =
          MakeRemark("offline", SubjectOf("", "", {.node = node}), "",
                     "its agent is offline, so nothing shows what the node runs now");
    }
    for (const auto& [stack, sides] : evidence.stacks) {
      const auto measured = sides.candidate.nodes().find(node);
      if (measured == sides.candidate.nodes().end()) continue;
      const v1::Subject subject = SubjectOf(stack, "", {.node = node});
      if (report.gpus) CheckGpusNow(subject, measured->second.gpus, *report.gpus, verdict);
      if (const std::string how = HowStale(measured->second.stack, report); !how.empty())
        *verdict.add_missing_evidence() = MakeRemark("stale", subject, "", how);
    }
  }
  if (gone_cleanly.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "last_report", absl::StrCat("No agent stays on ", FormatSome(gone_cleanly),
                                  ". The verdict goes by the last report of each, which is up to ",
                                  FormatAge(now - oldest_report), " old."));
}

}  // namespace gpugate
