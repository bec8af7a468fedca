#include "kernels/collectives/support.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/cuda/outcomes.h"

namespace gpugate {
namespace {

absl::Status CheckAbilities(const Collective& collective, RankAbilities rank) {
  using enum Collective::Element;
  const bool averages = collective.op == Collective::Operator::kAverage;
  if ((averages || collective.element == kBfloat16) && rank.nccl_version < 21000) {
    return Skipped("it needs NCCL 2.10");
  }
  if (collective.element < kFloat8E4M3) return absl::OkStatus();
  if (averages) return Skipped("an 8-bit average rounds too much to be verified");
  if (rank.nccl_version < 22400 || rank.architecture < 90) {
    return Skipped("8-bit floats need NCCL 2.24 and compute capability 9.0");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AgreeOnSupport(const Collective& collective, int ranks, RankAbilities own,
                            absl::FunctionRef<absl::StatusOr<float>(float)> largest) {
  if (collective.root >= ranks) {
    return Skipped(absl::StrCat("the group has no rank ", collective.root));
  }
  if (collective.in_place && ranks == 1) return Skipped("in place, one rank has nothing to move");
  const bool any_rank_can = CheckAbilities(collective, {}).ok();
  if (any_rank_can) return absl::OkStatus();
  const absl::Status status = CheckAbilities(collective, own);
  ASSIGN_OR_RETURN(const float any_skips, largest(status.ok() ? 0 : 1));
  return status.ok() && any_skips > 0 ? Skipped("another rank's GPU or NCCL lacks what it needs")
                                      : status;
}

}  // namespace gpugate
