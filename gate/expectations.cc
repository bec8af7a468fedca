#include "gate/expectations.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/median.h"
#include "common/model/patterns.h"
#include "common/model/units.h"
#include "gate/gpu_models.h"
#include "gate/peer_norm.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

// Healthy H100s and H200s were seen to reach 88% and more of the first, and 62% to 88% of the
// second.
constexpr double kShareOfMemoryPins = 0.65;
constexpr double kShareOfPcie = 0.55;
constexpr double kShareOfNvlinks = 0.5;
constexpr double kNvlinkBothWays = 50e9;

struct Expected {
  double rate = 0;
  double least_share = 0;
  std::string source;
};

const v1::Gpu* GpuOf(const v1::RunSummary& summary, const std::string& uuid) {
  const auto gpu = std::ranges::find(summary.gpus(), uuid, &v1::Gpu::uuid);
  return gpu == summary.gpus().end() ? nullptr : &*gpu;
}

// A MIG instance has only a part of its model's hardware.
const GpuModel* ModelOfWhole(const v1::Gpu& gpu) {
  return gpu.mig_instances().empty() ? FindGpuModel(gpu.model()) : nullptr;
}

std::optional<Expected> ExpectedOf(const v1::RunSummary& summary,
                                   const v1::RunSummary::Result& result, const v1::Gpu& gpu) {
  const std::string& name = summary.benchmarks(result.benchmark()).name();
  const GpuModel* model = ModelOfWhole(gpu);
  if (model != nullptr && model->rates.contains(name))
    return Expected{model->rates.at(name), model->least_share, std::string(model->source)};
  if (MatchesBenchmark("memory", WithoutSmallerSize(name)) && result.limit() > 0)
    return Expected{result.limit(), kShareOfMemoryPins, "the memory's pins and clock"};
  const double pcie = PcieBandwidth(gpu.pcie_link());
  if ((name == "transfer/h2d/pinned" || name == "transfer/d2h/pinned") && pcie > 0)
    return Expected{pcie, kShareOfPcie, "PCIe " + gpu.pcie_link()};
  if (name == "peer/bandwidth" && model != nullptr && gpu.nvlinks() > 0) {
    // A board of up to four GPUs may have no switch, and then shares the links out among them.
    const int partners = summary.gpus_size() <= 4 ? 3 : 1;
    const int links = model->nvlinks / partners;
    return Expected{links * kNvlinkBothWays, kShareOfNvlinks, absl::StrCat(links, " NVLinks")};
  }
  return std::nullopt;
}

// Keeps the lowest of each model and benchmark.
void ListExpectation(v1::Expectation one, v1::Qualification& qualification) {
  auto& listed = *qualification.mutable_expectations();
  const auto like = std::ranges::find_if(listed, [&](const v1::Expectation& other) {
    return other.benchmark().name() == one.benchmark().name() &&
           other.subject().model() == one.subject().model();
  });
  if (like == listed.end()) {
    listed.Add(std::move(one));
  } else if (one.value() / one.least() < like->value() / like->least()) {
    *like = std::move(one);
  }
}

std::optional<double> IfKnown(bool known, double value) {
  return known ? std::optional(value) : std::nullopt;
}

// A fact of a GPU of which more is better.
struct Endowment {
  const char* name;
  const char* unit;
  std::optional<double> (*read)(const v1::Gpu&);
  int GpuModel::* stock;  // May be null.
};
constexpr std::array<Endowment, 3> kEndowments = {{
    {"its power limit", " W",
     [](const v1::Gpu& gpu) {
       return IfKnown(gpu.has_power_limit_watts(), gpu.power_limit_watts());
     },
     &GpuModel::power_limit_watts},
    {"the bandwidth of its PCIe link", " GB/s",
     [](const v1::Gpu& gpu) {
       const double bandwidth = PcieBandwidth(gpu.pcie_link());
       return IfKnown(bandwidth > 0, bandwidth / 1e9);
     },
     nullptr},
    {"its number of working NVLinks", "",
     [](const v1::Gpu& gpu) { return IfKnown(gpu.has_nvlinks(), gpu.nvlinks()); },
     &GpuModel::nvlinks},
}};

using PeersByModel = std::map<std::string, std::map<std::string_view, const v1::Gpu*>>;

// The other nodes' GPUs of the run's models, each once.
PeersByModel FindPeerGpus(const SummarisedRun& run, std::span<const SummarisedRun> fleet) {
  PeersByModel by_model;
  for (const v1::Gpu& gpu : run.summary.gpus()) by_model[gpu.model()];
  for (const SummarisedRun& other : fleet) {
    if (other.set.node == run.set.node) continue;
    for (const v1::Gpu& gpu : other.summary.gpus()) {
      const auto peers = by_model.find(gpu.model());
      if (peers != by_model.end()) peers->second.try_emplace(gpu.uuid(), &gpu);
    }
  }
  return by_model;
}

// Leaves out a model with too few peers that report it.
std::map<std::string, double> UsualAmong(const PeersByModel& by_model, const Endowment& endowment) {
  std::map<std::string, double> usual;
  for (const auto& [model, peers] : by_model) {
    std::vector<double> values;
    for (const auto& [uuid, peer] : peers) {
      if (const std::optional<double> value = endowment.read(*peer)) values.push_back(*value);
    }
    if (std::ssize(values) + 1 >= kFewestPeers) usual[model] = Median(values);
  }
  return usual;
}

}  // namespace

void CheckExpectedRates(const SummarisedRun& run, v1::Verdict& verdict) {
  const v1::RunSummary& summary = run.summary;
  for (const v1::RunSummary::Result& result : summary.results()) {
    const v1::RunSummary::Place& place = summary.places(result.place());
    const v1::Gpu* gpu = place.gpus().empty() ? nullptr : GpuOf(summary, place.gpus(0));
    if (gpu == nullptr || result.trials() == 0) continue;
    const std::optional<Expected> expected = ExpectedOf(summary, result, *gpu);
    if (!expected) continue;
    v1::Expectation one;
    const v1::Benchmark& benchmark = *one.mutable_benchmark() =
        summary.benchmarks(result.benchmark());
    *one.mutable_subject() =
        SubjectOf(run.set.stack->name(), place.model(),
                  {.node = run.set.node, .gpus = {place.gpus().begin(), place.gpus().end()}});
    one.set_value(result.median());
    one.set_expected(expected->rate);
    one.set_least(expected->rate * expected->least_share);
    one.set_source(expected->source);
    if (one.value() < one.least()) {
      *verdict.add_failures() =
          MakeRemark("below_expected", one.subject(), benchmark.name(),
                     absl::StrFormat("%s is under the %s that it should reach",
                                     FormatValue(one.value(), benchmark.unit()),
                                     FormatValue(one.least(), benchmark.unit())));
    }
    // Only under load does a link show how many of its lanes work.
    const int width = result.conditions().pcie_width();
    if (benchmark.name() == "transfer/h2d/pinned" && width > 0 &&
        width < PcieWidth(gpu->pcie_link())) {
      *verdict.add_failures() = MakeRemark(
          "lesser_hardware", one.subject(), "",
          absl::StrFormat("its PCIe link is %s, and runs at x%d", gpu->pcie_link(), width));
    }
    ListExpectation(std::move(one), *verdict.mutable_qualification());
  }
}

void CheckExpectedHardware(const SummarisedRun& run, std::span<const SummarisedRun> fleet,
                           v1::Verdict& verdict) {
  const PeersByModel peers = FindPeerGpus(run, fleet);
  for (const Endowment& endowment : kEndowments) {
    std::map<std::string, double> of_peers = UsualAmong(peers, endowment);
    for (const v1::Gpu& gpu : run.summary.gpus()) {
      const std::optional<double> own = endowment.read(gpu);
      const GpuModel* model = ModelOfWhole(gpu);
      // A GPU that is passed to a virtual machine alone has its links turned off.
      const bool has_stock = model != nullptr && endowment.stock != nullptr &&
                             (endowment.stock != &GpuModel::nvlinks || run.summary.gpus_size() > 1);
      const bool has_peers = of_peers.contains(gpu.model());
      if (!own || gpu.hidden() || (!has_peers && !has_stock)) continue;
      const double usual = has_peers ? of_peers[gpu.model()] : model->*endowment.stock;
      if (*own >= usual) continue;
      *verdict.add_failures() = MakeRemark(
          "lesser_hardware",
          SubjectOf(run.set.stack->name(), gpu.model(),
                    {.node = run.set.node, .gpus = {gpu.uuid()}}),
          "",
          absl::StrFormat("%s is %.0f%s, and that of its %s is %.0f%s", endowment.name, *own,
                          endowment.unit, has_peers ? "peers" : "model", usual, endowment.unit));
    }
  }
}

}  // namespace gpugate
