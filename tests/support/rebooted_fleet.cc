#include "tests/support/rebooted_fleet.h"

#include <array>
#include <cmath>
#include <random>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gate/judge.h"
#include "tests/support/gate_simulation.h"

namespace gpugate {
namespace {

constexpr int kGpusOfANode = 8;
constexpr double kLowerClock = 0.041;  // docs/performance.md, "Two levels".

const std::vector<v1::Trial>& FullSuite() { return Medians("h200-c/full"); }

bool IsOfOneGpu(const v1::Measurement& measurement) {
  return !measurement.gpus().empty() && !measurement.benchmark().name().starts_with("nccl/");
}

// The products with 16 columns wait on memory: in the recording, their time stays put while their
// counted clock moves by a tenth.
bool FollowsTheClock(const v1::Measurement& measurement) {
  return measurement.has_conditions() && !absl::StrContains(measurement.benchmark().name(), "x16x");
}

// One node's trials. It keeps one message and changes its values, since a fleet has millions.
class NodeSimulation {
 public:
  // With `only`, measures just those benchmarks.
  NodeSimulation(const RebootedFleet& fleet, std::mt19937_64& random,
                 const std::set<std::string>& only = {})
      : fleet_(fleet), random_(random) {
    const v1::Trial& recorded = FullSuite().front();
    for (int gpu = 0; gpu < kGpusOfANode; ++gpu) {
      *trial_.add_gpus() = recorded.gpus(0);
      for (int index = 0; index < recorded.measurements_size(); ++index) {
        const v1::Measurement& measurement = recorded.measurements(index);
        const bool wanted = only.empty() || only.contains(measurement.benchmark().name());
        if (!wanted || (gpu > 0 && !IsOfOneGpu(measurement))) continue;
        *trial_.add_measurements() = measurement;
        sources_.push_back({.gpu = gpu,
                            .index = index,
                            .of_one_gpu = IsOfOneGpu(measurement),
                            .slowed = measurement.benchmark().name() == fleet.slowed});
      }
    }
  }

  // Look 0 is the baseline, 1 the candidate, and the rest its rechecks.
  void Measure(int node, int look, Side& side) {
    Become(node, /*boot=*/look > 0 ? 1 : 0);
    std::array<size_t, kGpusOfANode> starts = {};
    for (size_t& start : starts) start = random_() % (FullSuite().size() - kBlock + 1);
    for (int number = 0; number < kBlock; ++number) {
      for (int i = 0; i < trial_.measurements_size(); ++i) {
        const Source& source = sources_[i];
        v1::Measurement& measurement = *trial_.mutable_measurements(i);
        // A node's GPUs share its host, and so the first block for what is host-bound.
        const size_t start =
            starts[measurement.benchmark().bound() == v1::BOUND_HOST ? 0 : source.gpu];
        const v1::Measurement& recorded = FullSuite()[start + number].measurements(source.index);
        double time = source.time * source.clock;
        if (source.slowed && look > 0)
          time *= 1 + fleet_.slowdown({.node = node,
                                       .gpu = source.gpu,
                                       .trial = ((look - 1) * kBlock) + number + 1});
        const bool is_rate = measurement.benchmark().better() == v1::BETTER_HIGHER;
        measurement.set_samples(0, recorded.samples(0) * (is_rate ? 1 / time : time));
        if (!recorded.has_conditions()) continue;
        measurement.mutable_conditions()->set_counted_sm_clock_mhz(static_cast<int>(
            std::lround(recorded.conditions().counted_sm_clock_mhz() / source.clock)));
      }
      side.Add(trial_);
    }
  }

 private:
  struct Source {
    int gpu = 0;
    int index = 0;  // In the recording.
    bool of_one_gpu = false;
    bool slowed = false;
    double time = 1;   // What this boot does to it, and
    double clock = 1;  // what its clock does.
  };

  // What a boot does is a function of the seed, so that a recheck finds the node as it was.
  void Become(int node, int boot) {
    trial_.set_node(absl::StrCat(node));
    const size_t benchmarks = FullSuite().front().measurements_size();
    std::seed_seq seeds = {static_cast<int>(fleet_.seed), node, boot};
    std::mt19937_64 chance(seeds);
    std::normal_distribution<double> normal;
    std::vector<double> shifts(kGpusOfANode * benchmarks);
    for (double& shift : shifts) shift = fleet_.boot_shift * normal(chance);
    std::array<bool, kGpusOfANode> is_low = {};
    for (int gpu = 0; gpu < kGpusOfANode; ++gpu) {
      is_low[gpu] = std::bernoulli_distribution(fleet_.at_lower_clock)(chance);
      trial_.mutable_gpus(gpu)->set_uuid(absl::StrCat("GPU-", node, "-", gpu));
    }
    for (int i = 0; i < trial_.measurements_size(); ++i) {
      Source& source = sources_[i];
      v1::Measurement& measurement = *trial_.mutable_measurements(i);
      source.time =
          std::exp(shifts[(source.gpu * benchmarks) + (fleet_.seed % 2 == 1 ? 0 : source.index)]);
      source.clock = is_low[source.gpu] && FollowsTheClock(measurement) ? 1 + kLowerClock : 1;
      if (measurement.gpus().empty()) continue;
      measurement.clear_gpus();
      for (int gpu = 0; gpu < kGpusOfANode; ++gpu) {
        if (gpu == source.gpu || !source.of_one_gpu) measurement.add_gpus(trial_.gpus(gpu).uuid());
      }
    }
  }

  const RebootedFleet& fleet_;
  std::mt19937_64& random_;
  v1::Trial trial_;
  std::vector<Source> sources_;  // One for each of its measurements.
};

}  // namespace

v1::Verdict JudgeAcrossReboot(const RebootedFleet& fleet) {
  std::mt19937_64 random(fleet.seed);
  NodeSimulation simulation(fleet, random);
  Evidence evidence;
  Sides& sides = evidence.stacks["default"];
  for (int node = 0; node < fleet.nodes; ++node) {
    simulation.Measure(node, 0, sides.baseline);
    simulation.Measure(node, 1, sides.candidate);
    evidence.measurable_nodes.insert(absl::StrCat(node));
  }
  return JudgeWithRechecks(evidence, [&](const std::set<int>& nodes,
                                         const std::set<std::string>& benchmarks, Side& look) {
    NodeSimulation again(fleet, random, benchmarks);
    for (const int node : nodes)
      again.Measure(node, 1 + static_cast<int>(sides.rechecks.size()), look);
  });
}

std::string SteadyBenchmark(uint64_t seed) {
  std::vector<std::string> names;
  for (const v1::Measurement& measurement : FullSuite().front().measurements()) {
    if (IsOfOneGpu(measurement) && std::abs(measurement.benchmark().tolerance() - 0.03) < 1e-9)
      names.push_back(measurement.benchmark().name());
  }
  return names[seed / 2 % names.size()];
}

}  // namespace gpugate
