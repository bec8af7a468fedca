#include "coordinator/rollouts/actor.h"

#include <unistd.h>

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "coordinator/rollouts/actions.h"
#include "coordinator/rollouts/admission.h"

namespace gpugate {
namespace {

using Action = v1::RolloutAction;

// Adds to the actor's own copy those that the rollout lacks, as controls may.
RolloutNodes NodesFor(const Action& action, v1::Rollout& rollout) {
  RolloutNodes nodes;
  for (const std::string& name : action.nodes()) {
    const auto found = std::ranges::find(*rollout.mutable_nodes(), name, &v1::RolloutNode::name);
    nodes.push_back(found == rollout.mutable_nodes()->end() ? rollout.add_nodes() : &*found);
    nodes.back()->set_name(name);
  }
  return nodes;
}

// A node of which the back end can say nothing is not idle.
void FindIdle(Backend& backend, const RolloutNodes& nodes, int enough,
              v1::RolloutActionResult& result) {
  for (v1::RolloutNode* node : nodes) {
    if (std::cmp_greater_equal(result.found().size(), enough)) return;
    const absl::StatusOr<Reasons> busy = backend.Busy({node});
    if (absl::IsUnavailable(busy.status()) || absl::IsDeadlineExceeded(busy.status())) return;
    if (busy.ok() && busy->empty() && backend.NoteCordons({node}).ok() && !node->was_cordoned()) {
      (*result.mutable_found())[node->name()];
    }
  }
}

void CopyReasons(const Reasons& reasons, google::protobuf::Map<std::string, std::string>& map) {
  for (const auto& [node, reason] : reasons) map[node] = Printable(reason);
}

Fleet FleetOf(const v1::RolloutAction& action) {
  Fleet fleet;
  for (const auto& [name, driver] : action.drivers()) {
    (*fleet[name].mutable_inventory()->mutable_default_stack()->mutable_versions())["driver"] =
        driver;
  }
  return fleet;
}

absl::Status CallBackend(Backend& backend, v1::Rollout& rollout, const Action& action,
                         v1::RolloutActionResult& result) {
  // Whatever the coordinator sends is checked again here, where it is about to become an argument.
  RETURN_IF_ERROR(CheckRollout(rollout));
  for (const std::string& name : action.nodes()) RETURN_IF_ERROR(CheckArgument("node", name));
  const RolloutNodes nodes = NodesFor(action, rollout);
  if (nodes.empty() && action.kind() != Action::KIND_FINISH) return absl::OkStatus();
  switch (action.kind()) {
    case Action::KIND_TAKE_OUT:
      return backend.TakeOut(rollout, nodes);
    case Action::KIND_RETURN:
      return backend.Return(rollout, nodes);
    case Action::KIND_CHANGE_DRIVER:
      return backend.ChangeDriver(rollout, nodes);
    case Action::KIND_FINISH: {
      ASSIGN_OR_RETURN(*result.mutable_note(), backend.Finish(rollout, FleetOf(action)));
      return absl::OkStatus();
    }
    case Action::KIND_FIND_CORDONED:
      RETURN_IF_ERROR(backend.NoteCordons(nodes));
      for (const v1::RolloutNode* node : nodes) {
        if (node->was_cordoned()) (*result.mutable_found())[node->name()];
      }
      return absl::OkStatus();
    case Action::KIND_FIND_BUSY: {
      ASSIGN_OR_RETURN(const Reasons busy, backend.Busy(nodes));
      CopyReasons(busy, *result.mutable_found());
      return absl::OkStatus();
    }
    case Action::KIND_CHECK_CHANGE: {
      ASSIGN_OR_RETURN(const Backend::Unsettled unsettled, backend.CheckChange(nodes));
      CopyReasons(unsettled.working, *result.mutable_found());
      CopyReasons(unsettled.failed, *result.mutable_failed());
      return absl::OkStatus();
    }
    case Action::KIND_FIND_IDLE:
      FindIdle(backend, nodes, action.enough(), result);
      return absl::OkStatus();
    default:
      return absl::UnimplementedError(
          "the coordinator asks for an action that only a newer gpugate knows");
  }
}

}  // namespace

std::string NewHolderName(std::string_view program) {
  return absl::StrCat(program, " ", getpid(), " on ", Printable(HostName()), " (",
                      RandomId().substr(0, 8), ")");
}

absl::StatusOr<v1::Rollout> RolloutActor::Turn() {
  news_.set_id(options_.rollout);
  news_.set_holder(options_.holder);
  ASSIGN_OR_RETURN(const v1::ActOnRolloutResponse response, options_.call(news_));
  const v1::ActOnRolloutRequest told = std::exchange(news_, {});
  const Action& begun = response.rollout().action();
  if (told.has_begin() && begun.id() == told.begin()) {
    *news_.mutable_result() = Perform(response.rollout(), begun);
    return response.rollout();
  }
  for (const std::string& over : {told.begin(), told.result().id(), told.seen_ended()}) {
    if (!over.empty()) ActionLock::Remove(options_.lock_folder, over);
  }
  lock_.reset();
  Accept(response);
  return response.rollout();
}

void RolloutActor::Accept(const v1::ActOnRolloutResponse& response) {
  const Action& offer = response.offer();
  if (response.rollout().has_action()) {
    const std::string& other = response.rollout().action().id();
    const ActionLock::State state = ActionLock::Probe(options_.lock_folder, other);
    if (state == ActionLock::State::kHeld) news_.set_seen_acting(other);
    if (state == ActionLock::State::kFree) news_.set_seen_ended(other);
  } else if (IsQuestion(offer)) {
    *news_.mutable_result() = Perform(response.rollout(), offer);
  } else if (response.has_offer()) {
    // Without the lock, a successor merely has to wait for the action's deadline.
    lock_ = ActionLock::Create(options_.lock_folder, offer.id()).value_or(nullptr);
    news_.set_begin(offer.id());
  }
}

v1::RolloutActionResult RolloutActor::Perform(v1::Rollout rollout, const Action& action) {
  v1::RolloutActionResult result;
  result.set_id(action.id());
  // The answer that let it begin was lost, and a person has changed the rollout since.
  result.set_again(action.superseded());
  if (result.again()) return result;

  const absl::StatusOr<std::shared_ptr<Backend>> backend = options_.open_backend();
  const absl::Status status =
      backend.ok() ? CallBackend(**backend, rollout, action, result) : backend.status();
  const absl::Time now = options_.clocks.steady();
  unavailable_since_ =
      absl::IsUnavailable(status) ? unavailable_since_.value_or(now) : std::optional<absl::Time>();
  result.set_again(unavailable_since_ && now - *unavailable_since_ < kOutagePatience);
  result.set_partial(absl::IsAborted(status));
  if (!status.ok())
    result.set_error(Printable(status.message().empty() ? status.ToString() : status.message()));
  return result;
}

}  // namespace gpugate
