// Measures a real coordinator under a fleet of pretend agents, over TLS on loopback.
// Usage: load NODES [HISTORY]. With HISTORY, it gates again with so many times the runs stored.

#include <sys/resource.h>

#include <iostream>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/base/files.h"
#include "common/base/steady_time.h"
#include "tests/benchmarks/load_agents.h"
#include "tests/support/programs.h"

namespace gpugate {
namespace {

constexpr int kTrials = 8;

void Print(std::string_view what, double value, std::string_view unit) {
  std::cout << absl::StrFormat("%-48s %10.2f %s\n", what, value, unit) << std::flush;
}

double SecondsOf(absl::FunctionRef<void()> work) {
  const absl::Time start = SteadyNow();
  work();
  return absl::ToDoubleSeconds(SteadyNow() - start);
}

void Await(absl::FunctionRef<bool()> condition) {
  while (!condition()) absl::SleepFor(absl::Milliseconds(10));
}

// A line of /proc/PID/status, for the child that was started last.
double MebibytesOfChild(const std::string& field) {
  const std::vector<std::string> children =
      absl::StrSplit(ReadFile("/proc/thread-self/children").value(), ' ', absl::SkipEmpty());
  const std::string status = ReadFile("/proc/" + children.back() + "/status").value();
  return std::stod(status.substr(status.find(field + ":") + field.size() + 1)) / 1024;
}

class LoadTest {
 public:
  LoadTest(const std::string& secrets, int nodes)
      : nodes_(nodes),
        secrets_(secrets),
        fleet_({"--tls-cert", secrets + "/server.crt", "--tls-key", secrets + "/server.key",
                "--tokens", secrets + "/tokens"}),
        agents_({.address = fleet_.address(),
                 .ca_file = secrets + "/ca.crt",
                 .token_file = secrets + "/agent.token"},
                nodes) {}

  void Run(int history) {
    Print("All connected", SecondsOf([&] { AwaitFleet(); }), "s");
    Print("Coordinator's memory, connected", MebibytesOfChild("VmRSS"), "MiB");
    Print("Durable ingest", Ingest(570), "measurements/s");
    Print("Durable ingest, while being scraped", IngestWhileScraping(580), "measurements/s");
    size_t bytes = fleet_.Metrics().size();
    Print("Scrape", SecondsOf([&] { bytes = fleet_.Metrics().size(); }), "s");
    Print("Size of a scrape", static_cast<double>(bytes) / 0x1p20, "MiB");
    Print("Coordinator's peak memory so far", MebibytesOfChild("VmHWM"), "MiB");

    fleet_.KillCoordinator();
    Await([&] { return agents_.registered() == 0; });
    Print("All back after kill -9", SecondsOf([&] {
            Print("Listening after kill -9", SecondsOf([&] { fleet_.StartCoordinator(); }), "s");
            AwaitFleet();
          }),
          "s");
    Print("Gate", Gate(), "s");
    Print("Coordinator's peak memory, with the gate", MebibytesOfChild("VmHWM"), "MiB");
    for (int run = 2; run < 2 * history; ++run) Ingest(run);
    if (history > 1)
      Print(absl::StrFormat("Gate, with %d times the history", history), Gate(), "s");

    const ReplayMachine machine("gpus: 'GPU-a'");
    const auto agent = fleet_.StartAgent("real", machine.environment(), As("agent", {}));
    CHECK_EQ(fleet_.Cli(As("operator", {"run", "--nodes", "real", "--wait"})).status, 0);
    Print("A real agent's RssAnon, idle after a run", MebibytesOfChild("RssAnon"), "MiB");
  }

 private:
  std::vector<std::string> As(const std::string& who, std::vector<std::string> words) const {
    words.insert(words.end(),
                 {"--ca", secrets_ + "/ca.crt", "--token-file", secrets_ + "/" + who + ".token"});
    return words;
  }

  void AwaitFleet() const {
    Await([&] { return agents_.registered() == nodes_; });
  }

  double Ingest(int driver) {
    agents_.set_driver(driver);
    const int64_t trials = int64_t{kTrials} * nodes_;
    const int64_t goal = agents_.receipts() + trials;
    const double seconds = SecondsOf([&] {
      const Finished queued = fleet_.Cli(As("operator", {"run", "--nodes", "gpu-*"}));
      CHECK_EQ(queued.status, 0) << queued;
      Await([&] { return agents_.receipts() >= goal; });
    });
    return static_cast<double>(trials * agents_.measurements_per_trial()) / seconds;
  }

  // Far more often than Prometheus would.
  double IngestWhileScraping(int driver) {
    const std::jthread scraper([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        absl::SleepFor(absl::Seconds(SecondsOf([&] { fleet_.Metrics(); })));
    });
    return Ingest(driver);
  }

  // The best of three, and once the exporter has caught up.
  double Gate() const {
    fleet_.Metrics();
    double best = INFINITY;
    for (int attempt = 0; attempt < 3; ++attempt) {
      best = std::min(
          best, SecondsOf([&] {
            const Finished gate = fleet_.Cli(
                As("operator", {"gate", "--baseline", "driver=570", "--candidate", "driver=580"}));
            CHECK(absl::StrContains(gate.out, absl::StrFormat(" on %d nodes", nodes_))) << gate;
          }));
    }
    return best;
  }

  const int nodes_;
  const std::string secrets_;
  TestFleet fleet_;
  LoadAgents agents_;
};

}  // namespace

}  // namespace gpugate

int main(int argc, char** argv) {
  int nodes = 0;
  int history = 1;
  if (argc < 2 || !absl::SimpleAtoi(argv[1], &nodes) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &history))) {
    std::cerr << "usage: load NODES [HISTORY]\n";
    return 2;
  }
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const gpugate::TemporaryFolder secrets = gpugate::TemporaryFolder::Create().value();
  CHECK_EQ(
      gpugate::RunProgram({"gpugate", "credentials", "init", secrets.path(), "--host", "localhost"})
          .status,
      0);
  gpugate::LoadTest(secrets.path(), nodes).Run(history);
}
