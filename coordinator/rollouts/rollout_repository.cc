#include "coordinator/rollouts/rollout_repository.h"

#include <unistd.h>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"

namespace gpugate {
namespace {

absl::StatusOr<v1::Rollout> Unpack(const v1::StoredRollout& stored) {
  v1::Rollout rollout;
  if (!rollout.ParseFromString(stored.progress())) {
    return absl::DataLossError(absl::StrCat("rollout ", stored.id(), " cannot be read"));
  }
  rollout.set_id(stored.id());
  return rollout;
}

}  // namespace

absl::StatusOr<std::vector<v1::Rollout>> RolloutRepository::List(Client& client) {
  ASSIGN_OR_RETURN(
      const std::vector<v1::StoredRollout> all,
      client.CallPages(v1::ListRolloutsRequest(), &v1::ListRolloutsResponse::mutable_rollouts));
  std::vector<v1::Rollout> rollouts;
  for (const v1::StoredRollout& stored : all) {
    ASSIGN_OR_RETURN(rollouts.emplace_back(), Unpack(stored));
  }
  return rollouts;
}

// Containers repeat host names and process ids, hence the random part.
RolloutRepository::RolloutRepository(Client& client, int id)
    : client_(client),
      process_(absl::StrCat("process ", getpid(), " on ", Printable(HostName()), " (",
                            RandomId().substr(0, 8), ")")),
      id_(id) {}

absl::StatusOr<v1::Rollout> RolloutRepository::Load() {
  v1::ListRolloutsRequest request;
  do {
    ASSIGN_OR_RETURN(const auto page, client_.Call<v1::ListRolloutsResponse>(request));
    for (const v1::StoredRollout& stored : page.rollouts()) {
      if (id_ != 0 && stored.id() != id_) continue;
      id_ = stored.id();
      revision_ = stored.revision();
      return Unpack(stored);
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::NotFoundError(
      id_ == 0 ? "there has been no rollout; start one with gpugate rollout --driver VERSION"
               : absl::StrCat("there is no rollout ", id_, "; gpugate rollout list shows them"));
}

absl::Status RolloutRepository::Save(v1::Rollout& rollout, const std::string& action) {
  *rollout.mutable_update_time() = ToTimestamp(absl::Now());
  rollout.set_driven_by(process_);
  v1::SaveRolloutRequest request;
  request.set_action(action);
  v1::StoredRollout& stored = *request.mutable_rollout();
  stored.set_id(id_);
  stored.set_revision(revision_);
  stored.set_progress(rollout.SerializeAsString());
  for (const std::string& node : HeldNodes(rollout)) stored.add_held_nodes(node);
  ASSIGN_OR_RETURN(const auto saved, client_.Call<v1::SaveRolloutResponse>(request));
  id_ = saved.rollout().id();
  revision_ = saved.rollout().revision();
  rollout.set_id(id_);
  return absl::OkStatus();
}

absl::StatusOr<v1::Rollout> RolloutRepository::TakeOver(const std::string& action,
                                                        const Change& change) {
  while (true) {
    ASSIGN_OR_RETURN(v1::Rollout rollout, Load());
    RETURN_IF_ERROR(change(rollout));
    absl::Status saved = Save(rollout, action);
    if (saved.ok()) return rollout;
    if (!absl::IsAborted(saved)) return saved;
  }
}

absl::StatusOr<Fleet> ReadFleet(Client& client, const std::string& selector) {
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, client.ListNodes(selector));
  Fleet fleet;
  for (v1::Node& node : nodes) fleet[node.name()].Swap(&node);
  return fleet;
}

}  // namespace gpugate
