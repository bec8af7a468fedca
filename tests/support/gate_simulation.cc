#include "tests/support/gate_simulation.h"

#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "gate/judge.h"
#include "tests/support/recording.h"

namespace gpugate {
namespace {

constexpr int kGpusPerNode = 8;

bool Overlap(size_t a, size_t b) { return a < b + kBlock && b < a + kBlock; }

class Simulation {
 public:
  explicit Simulation(const SimulatedFleet& fleet)
      : fleet_(fleet), random_(fleet.seed), baseline_starts_(fleet.nodes) {}

  // With `only`, measures just those benchmarks.
  void Measure(int node, bool is_baseline, Side& side,
               const std::set<std::string>* only = nullptr) {
    const std::vector<v1::Trial>& recording =
        Medians(absl::StrCat(kRecordedGpus[(node + fleet_.seed) % 2], "/unchanged"));
    // A node's GPUs share its host, and so the first block for what is host-bound.
    std::vector<size_t> starts(kGpusPerNode);
    for (int gpu = 0; gpu < kGpusPerNode; ++gpu) {
      do {
        starts[gpu] = random_() % (recording.size() - kBlock + 1);
      } while (!is_baseline && Overlap(starts[gpu], baseline_starts_[node][gpu]));
    }
    if (is_baseline) baseline_starts_[node] = starts;

    for (int number = 0; number < kBlock; ++number) {
      trial_.Clear();
      trial_.set_node(absl::StrCat(node));
      for (int gpu = 0; gpu < kGpusPerNode; ++gpu) {
        v1::Gpu& added = *trial_.add_gpus() = recording.front().gpus(0);
        added.set_uuid(absl::StrCat("GPU-", node, "-", gpu));
        for (int i = 0; i < recording.front().measurements_size(); ++i) {
          const v1::Benchmark& benchmark = recording.front().measurements(i).benchmark();
          if (only != nullptr && !only->contains(benchmark.name())) continue;
          const size_t start = starts[benchmark.bound() == v1::BOUND_HOST ? 0 : gpu];
          v1::Measurement& measurement = *trial_.add_measurements() =
              recording[start + number].measurements(i);
          measurement.set_gpus(0, added.uuid());
          if (!is_baseline && fleet_.slower(node, gpu, benchmark))
            SlowDown(measurement, 2 * benchmark.tolerance());
        }
      }
      side.Add(trial_);
    }
  }

 private:
  const SimulatedFleet& fleet_;
  std::mt19937_64 random_;
  std::vector<std::vector<size_t>> baseline_starts_;
  v1::Trial trial_;
};

}  // namespace

const std::vector<v1::Trial>& Medians(std::string_view recording) {
  static std::map<std::string, std::vector<v1::Trial>> loaded;
  std::vector<v1::Trial>& trials = loaded[std::string(recording)];
  if (!trials.empty()) return trials;
  trials = LoadRecording(std::string(recording));
  for (v1::Trial& trial : trials) {
    for (v1::Measurement& measurement : *trial.mutable_measurements()) {
      measurement.set_samples(0, Median(measurement.samples()));
      measurement.mutable_samples()->Truncate(1);
    }
  }
  return trials;
}

v1::Verdict JudgeBlocks(const std::string& baseline, size_t baseline_start,
                        const std::string& candidate, size_t candidate_start,
                        const std::string& slower) {
  Evidence evidence;
  Sides& sides = evidence.stacks["default"];
  for (size_t i = 0; i < kBlock; ++i) {
    sides.baseline.Add(Medians(baseline)[baseline_start + i]);
    v1::Trial trial = Medians(candidate)[candidate_start + i];
    for (v1::Measurement& measurement : *trial.mutable_measurements()) {
      if (measurement.benchmark().name() == slower)
        SlowDown(measurement, 2 * measurement.benchmark().tolerance());
    }
    sides.candidate.Add(trial);
  }
  return Judge(evidence, {});
}

v1::Verdict JudgeWithRechecks(Evidence& evidence, const MeasureAgain& measure) {
  Sides& sides = evidence.stacks["default"];
  v1::Verdict verdict = Judge(evidence, {});
  while (verdict.outcome() == v1::OUTCOME_INCONCLUSIVE && sides.rechecks.size() < kMostRechecks) {
    std::set<int> nodes;
    std::set<std::string> benchmarks;
    for (const v1::Comparison& comparison : verdict.comparisons()) {
      if (comparison.assessment() != v1::ASSESSMENT_SUSPECT || comparison.subject().node().empty())
        continue;
      nodes.insert(std::stoi(comparison.subject().node()));
      benchmarks.insert(comparison.benchmark().name());
    }
    measure(nodes, benchmarks, sides.rechecks.emplace_back());
    verdict = Judge(evidence, {});
  }
  return verdict;
}

v1::Verdict JudgeLive(const SimulatedFleet& fleet) {
  Simulation simulation(fleet);
  Evidence evidence;
  Sides& sides = evidence.stacks["default"];
  for (int node = 0; node < fleet.nodes; ++node) {
    simulation.Measure(node, /*is_baseline=*/true, sides.baseline);
    simulation.Measure(node, /*is_baseline=*/false, sides.candidate);
    evidence.measurable_nodes.insert(absl::StrCat(node));
  }
  return JudgeWithRechecks(evidence, [&](const std::set<int>& nodes,
                                         const std::set<std::string>& benchmarks, Side& look) {
    for (const int node : nodes) simulation.Measure(node, /*is_baseline=*/false, look, &benchmarks);
  });
}

BlockTallies TallyBlocks(size_t stride) {
  BlockTallies tallies;
  for (const std::string gpu : kRecordedGpus) {
    const std::string name = gpu + "/unchanged";
    const std::vector<v1::Trial>& trials = Medians(name);
    for (size_t before = 0; before + kBlock <= trials.size(); before += stride) {
      for (size_t after = 0; after + kBlock <= trials.size(); after += stride) {
        if (Overlap(before, after)) continue;
        tallies.unchanged.Add(JudgeBlocks(name, before, name, after));
        for (const v1::Measurement& measurement : trials.front().measurements()) {
          const v1::Verdict verdict =
              JudgeBlocks(name, before, name, after, measurement.benchmark().name());
          tallies.slower.Add(verdict);
          if (measurement.benchmark().bound() == v1::BOUND_GPU)
            tallies.slower_gpu_bound.Add(verdict);
        }
      }
    }
  }
  return tallies;
}

}  // namespace gpugate
