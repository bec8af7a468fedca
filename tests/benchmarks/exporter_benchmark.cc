// exporter-benchmark NODES: what the exporter costs for nodes of 8 GPUs that have run `quick`.
// Its database goes in TMPDIR, and takes about 100 kB a node.

#include <malloc.h>
#include <sys/resource.h>

#include <atomic>
#include <iostream>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/base/files.h"
#include "common/model/collective_names.h"
#include "prometheus/text_serializer.h"
#include "tests/support/recording.h"
#include "tests/support/stored_fleet.h"

namespace gpugate {
namespace {

v1::Trial TrialOf(int node, const v1::Trial& recorded, const std::string& driver) {
  v1::Trial trial;
  trial.mutable_stack()->set_name("default");
  (*trial.mutable_stack()->mutable_versions())["driver"] = driver;
  for (int index = 0; index < 8; ++index) {
    v1::Gpu& gpu = *trial.add_gpus() = recorded.gpus(0);
    gpu.set_uuid(absl::StrFormat("GPU-%08x-0000-0000-0000-%012x", node, index));
    for (const v1::Measurement& measurement : recorded.measurements())
      (*trial.add_measurements() = measurement).set_gpus(0, gpu.uuid());
  }
  for (const uint64_t bytes : {8, 1 << 20, 1 << 28}) {
    v1::Measurement& measurement = *trial.add_measurements() = recorded.measurements(0);
    *measurement.mutable_benchmark() = Describe({.bytes = bytes}).benchmark();
    measurement.clear_gpus();
    for (const v1::Gpu& gpu : trial.gpus()) measurement.add_gpus(gpu.uuid());
  }
  return trial;
}

double HeapMegabytes() {
  const struct mallinfo heap = mallinfo();
  return (heap.uordblks + heap.hblkhd) / 1e6;
}

double PeakMegabytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

double Seconds(const auto& work) {
  const absl::Time start = SteadyNow();
  work();
  return absl::ToDoubleSeconds(SteadyNow() - start);
}

void Measure(int count) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const StoredFleet fleet(folder.path());
  const std::vector<v1::Trial> recording = LoadRecording("h100-b/unchanged");
  std::vector<std::string> nodes;
  for (int node = 0; node < count; ++node) {
    v1::Inventory inventory;
    *inventory.mutable_gpus() = TrialOf(node, recording[0], "").gpus();
    fleet.Attach(nodes.emplace_back(absl::StrFormat("gpu-%05d", node)), inventory);
  }
  // The exporter reads no more of longer runs.
  for (const auto& [trials, driver] : {std::pair{3, "570.1"}, {1, "580.2"}}) {
    const int run = fleet.CreateRun(nodes, trials);
    for (int node = 0; node < count; ++node) {
      for (int number = 1; number <= trials; ++number)
        fleet.Report(run, nodes[node], number, TrialOf(node, recording[run + number], driver));
    }
    if (run == 1) fleet.Accept(run);
  }

  const double heap = HeapMegabytes();
  const std::unique_ptr<Exporter> exporter = fleet.NewExporter();
  const double load = Seconds([&] { CHECK_OK(exporter->Refresh()); });
  std::cout << absl::StrFormat("load: %.2f s, and keeps %.1f MB\n", load, HeapMegabytes() - heap);

  std::atomic<bool> scraping = true;
  double longest = 0;
  const int run = fleet.CreateRun(nodes, 1);
  std::thread ingest([&] {
    for (int node = 0; node < count && scraping; ++node) {
      const v1::Trial trial = TrialOf(node, recording[0], "580.2");
      longest = std::max(longest, Seconds([&] {
                           fleet.Report(run, nodes[node], 1, trial);
                           exporter->MarkStale(nodes[node]);
                         }));
    }
  });
  const double peak = PeakMegabytes();
  std::string page;
  const double scrape =
      Seconds([&] { page = prometheus::TextSerializer().Serialize(exporter->Collect()); });
  scraping = false;
  ingest.join();
  std::cout << absl::StrFormat(
      "scrape: %.2f s for %d lines of %.1f MB, and %.0f MB while it lasts\n"
      "slowest trial stored meanwhile: %.1f ms\n",
      scrape, std::ranges::count(page, '\n'), static_cast<double>(page.size()) / 1e6,
      PeakMegabytes() - peak, longest * 1e3);
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) {
  int nodes = 0;
  QCHECK(argc == 2 && absl::SimpleAtoi(argv[1], &nodes)) << "usage: exporter-benchmark NODES";
  gpugate::Measure(nodes);
}
