#include "tests/support/rollout_simulation.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "coordinator/rollouts/actions.h"
#include "coordinator/rollouts/plan.h"
#include "coordinator/rollouts/step.h"
#include "gate/judge.h"
#include "tests/support/gate_simulation.h"
#include "tests/support/recording.h"

namespace gpugate {
namespace {

constexpr int kGpus = 8;
constexpr const char* kOldVersion = "570";
constexpr const char* kNewVersion = "580";

class RolloutSimulation {
 public:
  explicit RolloutSimulation(const SimulatedRollout& setup) : setup_(setup), random_(setup.seed) {
    for (int number = 0; number < setup.nodes; ++number) {
      const std::string name = absl::StrFormat("n%03d", number);
      Machine& machine = machines_[name];
      machine.recording = &Medians(setup.models[number % setup.models.size()] + "/unchanged");
      v1::Node& node = seen_.fleet[name];
      node.set_name(name);
      node.set_online(true);
      for (int gpu = 0; gpu < kGpus; ++gpu) {
        v1::Gpu& added = *node.mutable_inventory()->add_gpus() = machine.recording->front().gpus(0);
        added.set_uuid(absl::StrFormat("GPU-%s-%d", name, gpu));
      }
      Install(name, kOldVersion);
    }
    v1::RolloutSpec& spec = *rollout_.mutable_spec();
    spec.set_driver(kNewVersion);
    spec.set_controls(setup.controls);
    spec.mutable_drain_timeout()->set_seconds(3600);
    spec.mutable_upgrade_timeout()->set_seconds(3600);
    Enrol(seen_.fleet, rollout_);
    PlanWaves(ParseWaves("2,10%,50%,100%").value(), {.value = 25, .percent = true}, seen_.fleet,
              rollout_);
    rollout_.set_backend(v1::ROLLOUT_BACKEND_COMMANDS);
    rollout_.set_state(v1::ROLLOUT_STATE_RUNNING);
    rollout_.mutable_lease();
  }

  v1::Rollout Run() {
    for (int steps = 0; rollout_.has_lease(); ++steps) {
      CHECK_LT(steps, 10'000);
      const Orders orders = Step(rollout_, seen_);
      seen_.answer.reset();
      seen_.verdict.reset();
      seen_.sick.reset();
      if (orders.action) Act(*orders.action);
      if (orders.run) rollout_.mutable_batch()->set_run(Measure(NamesIn(orders.run->nodes())));
      if (orders.control_run)
        rollout_.mutable_batch()->set_control_run(Measure(NamesIn(orders.control_run->nodes())));
      if (!orders.examine.empty()) seen_.sick.emplace();
      if (orders.gate) seen_.verdict = Gate(*orders.gate);
    }
    return rollout_;
  }

 private:
  using Names = std::set<std::string>;

  struct Machine {
    const std::vector<v1::Trial>* recording = nullptr;
    std::vector<size_t> baseline_starts;  // By GPU.
  };

  static Names NamesIn(const std::string& selector) { return absl::StrSplit(selector, ','); }

  void Install(const std::string& name, const std::string& driver) {
    (*seen_.fleet[name]
          .mutable_inventory()
          ->mutable_default_stack()
          ->mutable_versions())["driver"] = driver;
  }

  void Act(const v1::RolloutAction& action) {
    v1::RolloutActionResult result;
    for (const std::string& name : action.nodes()) {
      if (action.kind() == v1::RolloutAction::KIND_CHANGE_DRIVER) Install(name, kNewVersion);
      // A control that was idle for the baseline stays so for the gate.
      if (action.kind() == v1::RolloutAction::KIND_FIND_IDLE &&
          std::cmp_less(result.found().size(), action.enough()) &&
          (!IsBaseline() || std::bernoulli_distribution(setup_.idle_share)(random_))) {
        (*result.mutable_found())[name];
      }
    }
    if (IsQuestion(action)) {
      seen_.answer = result;
      return;
    }
    BeginAction(rollout_, action, seen_.now);
    EndAction(rollout_, result, seen_.now);
  }

  bool IsBaseline() const { return rollout_.batch().step() == v1::ROLLOUT_STEP_BASELINE; }

  std::vector<size_t> DrawStarts(Machine& machine) {
    std::vector<size_t> starts(kGpus);
    for (int gpu = 0; gpu < kGpus; ++gpu) {
      const auto overlaps = [&] {
        return starts[gpu] < machine.baseline_starts[gpu] + kBlock &&
               machine.baseline_starts[gpu] < starts[gpu] + kBlock;
      };
      do {
        starts[gpu] = random_() % (machine.recording->size() - kBlock + 1);
      } while (!IsBaseline() && overlaps());
    }
    if (IsBaseline()) machine.baseline_starts = starts;
    return starts;
  }

  void MeasureNode(const std::string& name, int run, const Names& only) {
    Machine& machine = machines_[name];
    const std::vector<v1::Trial>& recording = *machine.recording;
    const v1::Inventory& inventory = seen_.fleet[name].inventory();
    const std::vector<size_t> starts = DrawStarts(machine);
    const bool upgraded = DriverOf(seen_.fleet, name) == kNewVersion;
    for (int number = 0; number < kBlock; ++number) {
      trial_.Clear();
      trial_.set_node(name);
      trial_.set_run(run);
      *trial_.mutable_stack() = inventory.default_stack();
      *trial_.mutable_gpus() = inventory.gpus();
      for (int i = 0; i < recording.front().measurements_size(); ++i) {
        const v1::Benchmark& benchmark = recording.front().measurements(i).benchmark();
        for (int gpu = 0; gpu < kGpus && (only.empty() || only.contains(benchmark.name())); ++gpu) {
          // A node's GPUs share its host, and so one block for what is host-bound.
          const size_t start = starts[benchmark.bound() == v1::BOUND_HOST ? 0 : gpu];
          v1::Measurement& measurement = *trial_.add_measurements() =
              recording[start + number].measurements(i);
          measurement.set_gpus(0, inventory.gpus(gpu).uuid());
          if (!IsBaseline()) SlowDown(measurement, setup_.drift);
          if (upgraded && benchmark.name().starts_with("launch/"))
            SlowDown(measurement, setup_.launch_slowdown);
        }
      }
      sides_[run].Add(trial_);
    }
  }

  int Measure(const Names& nodes, const Names& only = {}) {
    const int id = static_cast<int>(seen_.runs.size()) + 1;
    v1::Run& run = seen_.runs[id];
    run.set_id(id);
    run.set_state(v1::RUN_STATE_DONE);
    for (const std::string& name : nodes) {
      v1::Task& task = *run.add_tasks();
      task.set_node(name);
      task.set_state(v1::RUN_STATE_DONE);
      MeasureNode(name, id, only);
    }
    return id;
  }

  Side Take(int run) { return std::exchange(sides_[run], {}); }

  // Returns whether there was a suspect to look at again.
  bool Recheck(const v1::Verdict& verdict, Sides& sides) {
    Names nodes;
    Names benchmarks;
    Names drifting;
    for (const v1::Comparison& comparison : verdict.comparisons()) {
      if (comparison.assessment() != v1::ASSESSMENT_SUSPECT || comparison.subject().node().empty())
        continue;
      nodes.insert(comparison.subject().node());
      benchmarks.insert(comparison.benchmark().name());
      if (comparison.has_drift()) drifting.insert(comparison.benchmark().name());
    }
    if (sides.controls && !drifting.empty()) {
      Names controls;
      for (const auto& [name, state] : sides.controls->candidate.nodes()) controls.insert(name);
      const int run = Measure(controls, drifting);
      sides.controls->rechecks[run] = Take(run);
    }
    sides.rechecks.push_back(Take(Measure(nodes, benchmarks)));
    return !nodes.empty();
  }

  v1::Verdict Gate(const v1::GateRequest& request) {
    Evidence evidence;
    evidence.expected_nodes = evidence.measurable_nodes = NamesIn(request.nodes());
    Sides& sides = evidence.stacks["default"];
    sides.baseline =
        Take(NodesThatAre(v1::ROLLOUT_NODE_STATE_ACTIVE, rollout_).front()->baseline_run());
    sides.candidate = Take(rollout_.batch().run());
    if (request.has_controls()) {
      sides.controls = {.baseline = Take(request.controls().baseline_run()),
                        .candidate = Take(request.controls().candidate_run())};
    }
    for (const int id : request.earlier_verdicts()) {
      const auto& comparisons = verdicts_[id - 1].comparisons();
      evidence.earlier_waves.insert(evidence.earlier_waves.end(), comparisons.begin(),
                                    comparisons.end());
    }
    v1::Verdict verdict = Judge(evidence, {});
    while (verdict.outcome() == v1::OUTCOME_INCONCLUSIVE && sides.rechecks.size() < kMostRechecks &&
           Recheck(verdict, sides)) {
      verdict = Judge(evidence, {});
    }
    verdict.set_id(static_cast<int>(verdicts_.size()) + 1);
    return verdicts_.emplace_back(verdict);
  }

  const SimulatedRollout& setup_;
  std::mt19937_64 random_;
  std::map<std::string, Machine> machines_;
  v1::Rollout rollout_;
  Observations seen_;
  std::map<int, Side> sides_;  // By run.
  std::vector<v1::Verdict> verdicts_;
  v1::Trial trial_;
};

}  // namespace

v1::Rollout Simulate(const SimulatedRollout& setup) { return RolloutSimulation(setup).Run(); }

int NodesWithNewDriver(const v1::Rollout& rollout) {
  return static_cast<int>(std::ranges::count(rollout.nodes(), true, &v1::RolloutNode::moved));
}

}  // namespace gpugate
