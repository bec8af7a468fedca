#include "coordinator/rollouts/engine.h"

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/rpc/live_gate.h"
#include "common/rpc/run_progress.h"
#include "coordinator/rollouts/plan.h"
#include "coordinator/rollouts/rollout_text.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;

// Long enough for the coordinator's own pod to be moved by the upgrade that it is judging.
constexpr absl::Duration kOutagePatience = absl::Minutes(10);

absl::Duration ToDuration(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds());
}

// A few very slow nodes drag their model's average past the tolerance too.
bool IsDueToFewNodes(const v1::Comparison& model, const v1::Verdict& verdict) {
  std::set<std::string_view> nodes;
  for (const v1::Comparison& one : verdict.comparisons()) {
    if (one.assessment() == v1::ASSESSMENT_REGRESSED && !one.subject().node().empty() &&
        one.subject().model() == model.subject().model() &&
        one.benchmark().name() == model.benchmark().name()) {
      nodes.insert(one.subject().node());
    }
  }
  return !nodes.empty() && 2 * std::ssize(nodes) <= model.nodes();
}

// The nodes that a failed verdict is about. None if it is about a model as a whole.
Reasons Culprits(const v1::Verdict& verdict) {
  Reasons culprits;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != v1::ASSESSMENT_REGRESSED) continue;
    if (comparison.subject().node().empty() && IsDueToFewNodes(comparison, verdict)) continue;
    culprits.emplace(comparison.subject().node(),
                     absl::StrCat(comparison.benchmark().name(), " regressed by ",
                                  FormatChange(comparison.slowdown())));
  }
  for (const v1::Remark& failure : verdict.failures()) {
    const std::string& benchmark = failure.benchmark();
    culprits.emplace(failure.subject().node(),
                     absl::StrCat(benchmark, benchmark.empty() ? "" : ": ", failure.message()));
  }
  return culprits.contains("") ? Reasons() : culprits;
}

void NotePartners(const v1::Run& run, const v1::Task& own, Node& node) {
  node.clear_partners();
  for (const v1::Task& task : run.tasks()) {
    if (task.group() == own.group() && &task != &own) node.add_partners(task.node());
  }
}

// One small move of a running rollout. It changes only the copy that it is given.
class Step {
 public:
  Step(v1::Rollout& rollout, const Fleet& fleet, Client& client, Backend& backend)
      : rollout_(rollout),
        spec_(rollout.spec()),
        fleet_(fleet),
        client_(client),
        backend_(backend),
        batch_(NodesThatAre(v1::ROLLOUT_NODE_STATE_ACTIVE, rollout)) {}

  absl::Status Take() {
    if (StopIfStrayed(rollout_, fleet_)) return absl::OkStatus();
    if (batch_.empty()) return BeginBatch();
    switch (rollout_.batch().step()) {
      case v1::ROLLOUT_STEP_DRAIN:
        return AwaitIdle();
      case v1::ROLLOUT_STEP_BASELINE:
        return MeasureBaseline(batch_);
      case v1::ROLLOUT_STEP_PAIR_BASELINE:
        return MeasureBaseline(NodesWithPartners());
      case v1::ROLLOUT_STEP_CHANGE_DRIVER:
        return ChangeDriver();
      case v1::ROLLOUT_STEP_AWAIT_DRIVER:
        return AwaitDriver();
      case v1::ROLLOUT_STEP_GATE:
        return Gate(batch_);
      case v1::ROLLOUT_STEP_PAIR_GATE:
        return Gate(WholePairs());
      default:
        return absl::FailedPreconditionError("a newer gpugate started this rollout; use that one");
    }
  }

  // What the step found that it has to wait for.
  const std::string& waiting_for() const { return waiting_for_; }

 private:
  // A run that has ended, and why some of its nodes did not finish it.
  struct Measured {
    v1::Run run;
    Reasons unfinished;
  };

  absl::Status Begin(v1::RolloutStep step) {
    BeginStep(rollout_, step, now_);
    return absl::OkStatus();
  }

  absl::Status WaitFor(const Reasons& reasons) {
    const auto& [node, reason] = *reasons.begin();
    waiting_for_ =
        absl::StrCat(node, " (", reason, ")",
                     reasons.size() > 1 ? " and " + Counted(reasons.size() - 1, "other node") : "");
    return absl::OkStatus();
  }

  // A stored time is rounded down, and a time-out must never come early.
  bool Overdue(const google::protobuf::Duration& timeout) const {
    return now_ >
           FromTimestamp(rollout_.batch().step_time()) + absl::Seconds(1) + ToDuration(timeout);
  }

  bool InPairs() const {
    const v1::RolloutStep step = rollout_.batch().step();
    return step == v1::ROLLOUT_STEP_PAIR_BASELINE || step == v1::ROLLOUT_STEP_PAIR_GATE;
  }

  const v1::Node& Reported(const std::string& name) const {
    const auto node = fleet_.find(name);
    return node == fleet_.end() ? v1::Node::default_instance() : node->second;
  }

  absl::Status BeginBatch() {
    rollout_.clear_batch();
    const RolloutNodes due = DueNodes(rollout_);
    if (due.empty()) return Finish();
    const bool bake = due.front()->state() == v1::ROLLOUT_NODE_STATE_BAKING;
    if (bake ? StillBaking() : StopIfUntried(due)) return absl::OkStatus();

    const RolloutNodes batch = ChooseBatch(rollout_, due);
    if (batch.empty()) {
      Stop(rollout_, v1::OUTCOME_FAIL,
           "the nodes that are out of service have used up --max-unavailable");
      return absl::OkStatus();
    }
    RolloutNodes leaving = batch;
    std::erase_if(leaving, [](const Node* node) { return node->service() != v1::SERVICE_IN; });
    RETURN_IF_ERROR(backend_.NoteCordons(leaving));
    for (Node* node : batch) {
      node->set_state(v1::ROLLOUT_NODE_STATE_ACTIVE);
      TakeOutOfService(*node, absl::StrCat(bake ? "checking driver " : "moving to driver ",
                                           WantedDriver(rollout_, *node)));
    }
    if (!bake) rollout_.clear_bake_end_time();
    rollout_.mutable_batch()->set_wave(batch.front()->wave());
    rollout_.mutable_batch()->set_bake(bake);
    return Begin(v1::ROLLOUT_STEP_DRAIN);
  }

  bool StillBaking() {
    if (!rollout_.has_bake_end_time()) {
      *rollout_.mutable_bake_end_time() = ToTimestamp(now_ + ToDuration(spec_.bake()));
    }
    if (now_ >= FromTimestamp(rollout_.bake_end_time())) return false;
    waiting_for_ = "the bake to end at " + FormatTime(rollout_.bake_end_time());
    return true;
  }

  // A later wave must not be the first to try the driver on a model.
  bool StopIfUntried(const RolloutNodes& due) {
    if (rollout_.rolling_back()) return false;
    const RolloutNodes deferred = NodesThatAre(v1::ROLLOUT_NODE_STATE_DEFERRED, rollout_);
    const auto untried = std::ranges::find_if(deferred, [&](const Node* node) {
      return node->wave() < due.front()->wave() && !IsProven(rollout_, node->gpus()) &&
             std::ranges::count(due, node->gpus(), &Node::gpus) > 0;
    });
    if (untried == deferred.end()) return false;
    Stop(rollout_, v1::OUTCOME_INCONCLUSIVE,
         absl::StrCat("no node with ", (*untried)->gpus(), " was free for its first wave"));
    return true;
  }

  absl::Status Finish() {
    const RolloutNodes deferred = NodesThatAre(v1::ROLLOUT_NODE_STATE_DEFERRED, rollout_);
    if (!deferred.empty()) {
      Stop(rollout_, v1::OUTCOME_INCONCLUSIVE,
           FormatFirst(NamesOf(deferred)) + " stayed busy or offline");
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(*rollout_.mutable_reason(), backend_.Finish(rollout_, fleet_));
    rollout_.set_state(rollout_.rolling_back() ? v1::ROLLOUT_STATE_ROLLED_BACK
                                               : v1::ROLLOUT_STATE_DONE);
    rollout_.set_outcome(v1::OUTCOME_PASS);
    return absl::OkStatus();
  }

  absl::Status AwaitIdle() {
    ASSIGN_OR_RETURN(Reasons busy, backend_.Busy(batch_));
    for (const Node* node : batch_) {
      // A rollback may be just what brings it back.
      if (!Reported(node->name()).online() && !rollout_.rolling_back()) {
        busy.emplace(node->name(), "its agent is offline");
      }
    }
    if (!busy.empty()) {
      if (!Overdue(spec_.drain_timeout())) return WaitFor(busy);
      Defer(rollout_, busy);
      return absl::OkStatus();
    }
    if (rollout_.batch().bake()) return Begin(v1::ROLLOUT_STEP_GATE);
    if (rollout_.rolling_back() || batch_.front()->strayed()) return BeginChange();
    return Begin(v1::ROLLOUT_STEP_BASELINE);
  }

  RolloutNodes NodesWithPartners() const {
    RolloutNodes nodes = batch_;
    std::erase_if(nodes, [&](const Node* node) {
      return !spec_.pairs() || std::ranges::count(batch_, node->gpus(), &Node::gpus) < 2;
    });
    return nodes;
  }

  // The coordinator pairs by name, so leaving out whole pairs keeps the others as they were.
  RolloutNodes WholePairs() const {
    const auto in_batch = [&](const std::string& name) {
      return std::ranges::count(batch_, name, &Node::name) > 0;
    };
    RolloutNodes nodes = batch_;
    std::erase_if(nodes, [&](const Node* node) {
      return node->partners().empty() || !std::ranges::all_of(node->partners(), in_batch);
    });
    return nodes;
  }

  absl::Status StartRun(const RolloutNodes& nodes) {
    v1::RunSpec spec;
    spec.set_suite(InPairs() ? "nccl" : spec_.suite());
    spec.set_nodes(absl::StrJoin(NamesOf(nodes), ","));
    spec.set_trials(spec_.trials());
    if (InPairs()) {
      spec.set_group("pairs");
      spec.add_benchmarks("nccl/all_reduce");
    } else {
      *spec.mutable_suite_patterns() = spec_.suite_patterns();
    }
    ASSIGN_OR_RETURN(const v1::Run run, client_.CreateRun(spec));
    rollout_.mutable_batch()->set_run(run.id());
    return absl::OkStatus();
  }

  // Starts the step's run, or looks at it. Nothing until it has ended.
  absl::StatusOr<std::optional<Measured>> Measure(const RolloutNodes& nodes) {
    if (rollout_.batch().run() == 0) {
      RETURN_IF_ERROR(StartRun(nodes));
      return std::nullopt;
    }
    Measured measured;
    ASSIGN_OR_RETURN(measured.run, client_.GetRun(rollout_.batch().run()));
    Reasons busy;
    bool others_working = false;
    for (const v1::Task& task : measured.run.tasks()) {
      if (task.state() == v1::RUN_STATE_DONE ||
          std::ranges::count(nodes, task.node(), &Node::name) == 0) {
        continue;
      }
      if (task.state() == v1::RUN_STATE_CANCELLED) return CheckDone(measured.run);
      measured.unfinished[task.node()] = task.error().empty() ? "it did not finish" : task.error();
      if (const std::string& why = Reported(task.node()).busy(); !why.empty()) {
        busy[task.node()] = why;
      } else {
        // A node that is queued with a pair may be waiting only for its partner.
        others_working |= task.state() == v1::RUN_STATE_RUNNING ||
                          (task.state() == v1::RUN_STATE_QUEUED && !InPairs());
      }
    }
    // An agent sees work that the back end does not know of. That too gets --drain-timeout.
    const bool context = busy.empty() || !Overdue(spec_.drain_timeout());
    if (measured.run.state() >= v1::RUN_STATE_DONE) {
      if (busy.empty() || !context) return measured;
      rollout_.mutable_batch()->clear_run();
    } else if (!context && !others_working) {
      RETURN_IF_ERROR(client_.CancelRun(measured.run.id()).status());
      return measured;
    } else if (!busy.empty()) {
      RETURN_IF_ERROR(WaitFor(busy));
    }
    return std::nullopt;
  }

  absl::Status MeasureBaseline(const RolloutNodes& nodes) {
    if (nodes.empty()) return BeginChange();
    ASSIGN_OR_RETURN(const std::optional<Measured> measured, Measure(nodes));
    if (!measured) return absl::OkStatus();
    const int run = measured->run.id();
    Reasons broken;
    for (const v1::Task& task : measured->run.tasks()) {
      const auto node = std::ranges::find(nodes, task.node(), &Node::name);
      if (node == nodes.end()) continue;
      if (InPairs()) {
        (*node)->set_pair_baseline_run(run);
        NotePartners(measured->run, task, **node);
      } else {
        (*node)->set_baseline_run(run);
      }
      if (task.failed_results() > 0 && !measured->unfinished.contains(task.node())) {
        broken[task.node()] =
            absl::StrCat("it had failures before the upgrade; see gpugate results ", run);
      }
    }
    // Either way the step is taken again, and the nodes that are left keep their trials.
    if (!measured->unfinished.empty()) {
      Defer(rollout_, measured->unfinished);
      return absl::OkStatus();
    }
    if (!broken.empty()) {
      MarkFailed(rollout_, WithPartners(broken));
      return absl::OkStatus();
    }
    return InPairs() ? BeginChange() : Begin(v1::ROLLOUT_STEP_PAIR_BASELINE);
  }

  absl::Status BeginChange() {
    for (Node* node : batch_) {
      node->set_moved(true);
      node->set_unproven(true);
      node->clear_verdict();
      node->clear_pair_verdict();
    }
    return Begin(v1::ROLLOUT_STEP_CHANGE_DRIVER);
  }

  absl::Status ChangeDriver() {
    const absl::Status status = backend_.ChangeDriver(rollout_, batch_);
    // If some nodes may fail, what the agents report will tell which did.
    const size_t set_aside = NodesThatAre(v1::ROLLOUT_NODE_STATE_SET_ASIDE, rollout_).size();
    if (!absl::IsAborted(status) || std::cmp_greater_equal(set_aside, spec_.max_failed_nodes())) {
      RETURN_IF_ERROR(status);
    }
    BeginStep(rollout_, v1::ROLLOUT_STEP_AWAIT_DRIVER, absl::Now());
    return absl::OkStatus();
  }

  // Empty if it is back.
  std::string WhyNotBack(const Node& node) const {
    const v1::Node& reported = Reported(node.name());
    if (!reported.online()) return "its agent is offline";
    if (!reported.inventory().cuda_error().empty()) return reported.inventory().cuda_error();
    const std::string driver = DriverOf(fleet_, node.name());
    return IsVersion(driver, WantedDriver(rollout_, node)) ? ""
                                                           : "it reports driver " + OrNone(driver);
  }

  absl::Status AwaitDriver() {
    ASSIGN_OR_RETURN(Backend::Unsettled unsettled, backend_.CheckChange(batch_));
    if (!unsettled.failed.empty()) {
      MarkFailed(rollout_, unsettled.failed);
      return absl::OkStatus();
    }
    Reasons& away = unsettled.working;
    for (const Node* node : batch_) {
      if (std::string why = WhyNotBack(*node); !why.empty()) away.emplace(node->name(), why);
    }
    if (away.empty()) return Begin(v1::ROLLOUT_STEP_GATE);
    if (!Overdue(spec_.upgrade_timeout())) return WaitFor(away);
    for (auto& [name, why] : away) {
      why = absl::StrCat("it was not back with driver ", WantedDriver(rollout_, *batch_.front()),
                         " after ", absl::FormatDuration(ToDuration(spec_.upgrade_timeout())), " (",
                         why, ")");
    }
    MarkFailed(rollout_, away);
    return absl::OkStatus();
  }

  // A pair's result is kept as its first node's, and does not tell which of them is at fault.
  Reasons WithPartners(Reasons reasons) const {
    if (!InPairs()) return reasons;
    for (const Node* node : batch_) {
      const auto own = reasons.find(node->name());
      if (own == reasons.end()) continue;
      for (const std::string& partner : node->partners()) reasons.emplace(partner, own->second);
    }
    return reasons;
  }

  v1::GateRequest RequestFor(const RolloutNodes& nodes, int run) const {
    const Node& first = *nodes.front();
    const int baseline = InPairs() ? first.pair_baseline_run() : first.baseline_run();
    v1::GateRequest request;
    // With the drivers named, trials on any other are no evidence.
    request.set_baseline(absl::StrCat(baseline == 0 ? "" : absl::StrCat("run=", baseline, ","),
                                      "stack=default,driver=", first.from_driver()));
    request.set_candidate(
        absl::StrCat("run=", run, ",driver=", WantedDriver(rollout_, first), "*"));
    request.set_nodes(absl::StrJoin(NamesOf(nodes), ","));
    v1::Policy& policy = *request.mutable_policy() = spec_.policy();
    // No node returns on the evidence of others, and pairs run nothing but all-reduce.
    policy.clear_min_coverage();
    if (InPairs()) policy.clear_required();
    return request;
  }

  // After nodes are set aside, this judges the same run again without them.
  absl::Status Gate(const RolloutNodes& nodes) {
    if (nodes.empty()) return PassGate();
    ASSIGN_OR_RETURN(const std::optional<Measured> measured, Measure(nodes));
    if (!measured) return absl::OkStatus();
    if (!measured->unfinished.empty()) {
      MarkFailed(rollout_, WithPartners(measured->unfinished));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const v1::Verdict verdict,
                     RunLiveGate(client_, RequestFor(nodes, measured->run.id())));
    for (Node* node : nodes) {
      InPairs() ? node->set_pair_verdict(verdict.id()) : node->set_verdict(verdict.id());
    }
    if (verdict.outcome() == v1::OUTCOME_PASS) return PassGate();

    const Reasons culprits = verdict.outcome() == v1::OUTCOME_FAIL ? Culprits(verdict) : Reasons();
    if (culprits.empty()) {
      for (Node* node : nodes) node->set_unproven(true);
      Stop(rollout_, verdict.outcome(), Outline(verdict).reason);
    } else {
      MarkFailed(rollout_, WithPartners(culprits));
    }
    if (rollout_.state() == v1::ROLLOUT_STATE_STOPPED) rollout_.set_verdict(verdict.id());
    return absl::OkStatus();
  }

  absl::Status PassGate() {
    if (!InPairs()) return Begin(v1::ROLLOUT_STEP_PAIR_GATE);
    Pass(rollout_);
    return absl::OkStatus();
  }

  v1::Rollout& rollout_;
  const v1::RolloutSpec& spec_;
  const Fleet& fleet_;
  Client& client_;
  Backend& backend_;
  const RolloutNodes batch_;
  const absl::Time now_ = absl::Now();
  std::string waiting_for_;
};

class Engine {
 public:
  Engine(Client& client, RolloutRepository& repository, Backend& backend)
      : client_(client), repository_(repository), backend_(backend) {}

  absl::StatusOr<v1::Rollout> Drive() {
    RETURN_IF_ERROR(Reload());
    absl::Status status = Loop();
    if (status.ok()) return rollout_;
    if (!repository_.Drives(rollout_)) return status;
    // If this fails too, the stored rollout is as after a crash, and the first error is the news.
    RecordError(status).IgnoreError();
    return absl::Status(status.code(), absl::StrCat(status.message(), "; gpugate rollout resume ",
                                                    rollout_.id(), " goes on from here"));
  }

 private:
  absl::Status Loop() {
    absl::Time last_answer = SteadyNow();
    absl::Time last_change = SteadyNow();
    while (!StopRequested()) {
      const absl::StatusOr<bool> changed = Turn();
      if (changed.ok()) {
        if (rollout_.state() != v1::ROLLOUT_STATE_RUNNING && !*changed) return absl::OkStatus();
        last_answer = SteadyNow();
        if (*changed) {
          last_change = last_answer;
          continue;
        }
      } else if (absl::IsUnavailable(changed.status()) &&
                 SteadyNow() - last_answer < kOutagePatience) {
        Say(absl::StrCat("will try again: ", changed.status().message()));
      } else {
        return changed.status();
      }
      // The longer a wait has lasted, the less often it is worth looking.
      Rest(
          std::clamp((SteadyNow() - last_change) / 10, absl::Milliseconds(100), absl::Seconds(15)));
    }
    return absl::CancelledError("interrupted");
  }

  static void Rest(absl::Duration duration) {
    const absl::Time end = SteadyNow() + duration;
    while (!StopRequested() && SteadyNow() < end) absl::SleepFor(absl::Milliseconds(50));
  }

  absl::Status Reload() {
    ASSIGN_OR_RETURN(rollout_, repository_.Load());
    if (repository_.Drives(rollout_)) return absl::OkStatus();
    return absl::AbortedError(absl::StrCat(
        "rollout ", rollout_.id(),
        rollout_.state() == v1::ROLLOUT_STATE_ABORTED ? " was aborted by " : " was taken over by ",
        rollout_.driven_by()));
  }

  // Returns whether the rollout changed.
  absl::StatusOr<bool> Turn() {
    RETURN_IF_ERROR(Reload());
    v1::Rollout next = rollout_;
    std::string waiting_for;
    ASSIGN_OR_RETURN(const bool told, TellBackend(next));
    if (!told && next.state() == v1::ROLLOUT_STATE_RUNNING) {
      ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet(client_));
      Step step(next, fleet, client_, backend_);
      RETURN_IF_ERROR(step.Take());
      waiting_for = step.waiting_for();
    }
    if (google::protobuf::util::MessageDifferencer::Equals(next, rollout_)) {
      if (!waiting_for.empty()) Say("waiting for " + waiting_for);
      return false;
    }
    const absl::Status saved = repository_.Save(next);
    if (absl::IsAborted(saved)) return true;  // The next turn finds out who it was.
    RETURN_IF_ERROR(saved);
    for (const std::string& line : RolloutNews(rollout_, next)) Say(line);
    rollout_ = std::move(next);
    return true;
  }

  // Carries out the stored decisions about service. Returns whether there were any.
  absl::StatusOr<bool> TellBackend(v1::Rollout& rollout) {
    RolloutNodes leaving;
    RolloutNodes returning;
    for (Node& node : *rollout.mutable_nodes()) {
      if (node.service() == v1::SERVICE_LEAVING) leaving.push_back(&node);
      if (node.service() == v1::SERVICE_RETURNING) returning.push_back(&node);
    }
    if (!leaving.empty()) {
      RETURN_IF_ERROR(backend_.TakeOut(rollout, leaving));
    }
    if (!returning.empty()) {
      RETURN_IF_ERROR(backend_.Return(rollout, returning));
    }
    for (Node* node : leaving) node->set_service(v1::SERVICE_OUT);
    for (Node* node : returning) node->set_service(v1::SERVICE_IN);
    return !leaving.empty() || !returning.empty();
  }

  absl::Status RecordError(const absl::Status& error) {
    RETURN_IF_ERROR(Reload());
    if (rollout_.state() != v1::ROLLOUT_STATE_RUNNING) return absl::OkStatus();
    Stop(rollout_, v1::OUTCOME_UNSPECIFIED, std::string(error.message()));
    RETURN_IF_ERROR(repository_.Save(rollout_));
    CancelBatchRun(client_, rollout_);
    return Turn().status();
  }

  void Say(const std::string& news) {
    if (news == last_said_) return;
    last_said_ = news;
    std::cerr << absl::FormatTime("%H:%M:%S", absl::Now(), absl::LocalTimeZone()) << " rollout "
              << rollout_.id() << ": " << Printable(news) << '\n';
  }

  Client& client_;
  RolloutRepository& repository_;
  Backend& backend_;
  v1::Rollout rollout_;  // As it was last stored.
  std::string last_said_;
};

}  // namespace

void CancelBatchRun(Client& client, const v1::Rollout& rollout) {
  if (rollout.batch().run() != 0) client.CancelRun(rollout.batch().run()).IgnoreError();
}

absl::StatusOr<v1::Rollout> Drive(Client& client, RolloutRepository& repository, Backend& backend) {
  return Engine(client, repository, backend).Drive();
}

}  // namespace gpugate
