#include "gate/transports.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

using Transports = std::set<std::string>;

// Which kinds of transport were in use.
struct Kinds {
  explicit Kinds(const Transports& transports) {
    for (const std::string& transport : transports) {
      const bool networked = absl::StrContains(transport, "NET/");
      const bool direct = transport.ends_with("/GDRDMA");
      peer_to_peer |= transport.starts_with("P2P");
      shared_memory |= transport == "SHM";
      in_switches |= transport == "NVLS";
      network |= networked;
      gpu_direct |= direct;
      through_host |= networked && !direct;
      sockets |= absl::StrContains(transport, "Socket");
    }
  }

  bool peer_to_peer = false;
  bool shared_memory = false;
  bool in_switches = false;
  bool network = false;
  bool gpu_direct = false;
  bool through_host = false;
  bool sockets = false;
};

// Empty unless `after` is slower.
std::string_view HowSlower(const Kinds& before, const Kinds& after) {
  if (after.sockets && !before.sockets) return "NCCL has fallen back to sockets";
  if (after.network && !before.network) return "NCCL has fallen back to the network";
  if (before.gpu_direct && after.through_host && (!before.through_host || !after.gpu_direct)) {
    return "GPUDirect RDMA is off";
  }
  if (before.peer_to_peer &&
      (!after.peer_to_peer || (after.shared_memory && !before.shared_memory))) {
    return "peer-to-peer is off";
  }
  if (before.in_switches && !after.in_switches) return "NVLS is off";
  return "";
}

// The nodes that have a transport that is new, unless that is all of them.
std::string WhereNew(const Side::PlaceResults& results, const Transports& before) {
  constexpr size_t kMostNamed = 8;
  std::set<std::string> all;
  std::set<std::string> changed;
  for (const v1::Rank& rank : results.ranks) {
    all.insert(rank.node());
    for (const std::string& transport : rank.transports()) {
      if (!before.contains(transport)) changed.insert(rank.node());
    }
  }
  if (changed.empty() || changed == all || changed.size() > kMostNamed) return "";
  return " on " + absl::StrJoin(changed, ", ");
}

std::map<std::string, Transports> ByNode(const Side::PlaceResults& results) {
  std::map<std::string, Transports> nodes;
  for (const v1::Rank& rank : results.ranks)
    nodes[rank.node()].insert(rank.transports().begin(), rank.transports().end());
  return nodes;
}

std::string DescribeLoss(std::string_view how, const Transports& before, const Transports& after) {
  return absl::StrCat(how, ": ", absl::StrJoin(before, ", "), " -> ", absl::StrJoin(after, ", "));
}

// The other nodes may hide a loss, by still having what one has lost. Empty if there is none.
std::string LossOnOneNode(const Side::PlaceResults& baseline, const Side::PlaceResults& candidate) {
  std::map<std::string, Transports> before = ByNode(baseline);
  for (const auto& [node, after] : ByNode(candidate)) {
    const Kinds was(before[node]);
    const Kinds is(after);
    if (was.gpu_direct && !is.gpu_direct && is.through_host)
      return DescribeLoss("GPUDirect RDMA is off on " + node, before[node], after);
    if (was.in_switches && !is.in_switches && !after.empty())
      return DescribeLoss("NVLS is off on " + node, before[node], after);
  }
  return "";
}

}  // namespace

void NoteSlowerTransports(const std::string& stack, const Sides& sides, v1::Verdict& verdict) {
  for (const auto& [place, results] : sides.candidate.places()) {
    const Side::PlaceResults* old = sides.baseline.Find(place);
    if (old == nullptr) continue;
    const std::string hidden = LossOnOneNode(*old, results);
    for (const auto& [name, series] : results.series) {
      const Transports& after = series.extras->transports;
      const Series* baseline = after.empty() ? nullptr : old->Find(name);
      if (baseline == nullptr || baseline->extras->transports.empty()) continue;
      const Transports& before = baseline->extras->transports;
      const std::string_view how = HowSlower(Kinds(before), Kinds(after));
      const std::string loss =
          how.empty() ? hidden
                      : DescribeLoss(absl::StrCat(how, WhereNew(results, before)), before, after);
      if (loss.empty()) continue;
      *verdict.add_failures() =
          MakeRemark("slower_transport", SubjectOf(stack, results.model, place), name, loss);
      break;
    }
  }
}

}  // namespace gpugate
