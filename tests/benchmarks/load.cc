// Measures a real coordinator under a fleet of pretend agents, over TLS on loopback.
// Usage: load NODES [full|quick [PART...]]. It always ingests two runs, of which the first has
// slower GEMMs, and gates them both ways. The other parts are "history", "export" and "agent".
// Under tests/support/postgres.py, it uses that server.

#include <sys/resource.h>

#include <iostream>
#include <set>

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
  const std::string status = ReadFile("/proc/" + children.back() + "/status").value_or("");
  const size_t line = status.find(field + ":");
  // Until it has begun its program, it shares this one's memory.
  if (line == std::string::npos || !status.starts_with("Name:\tgpugate")) return 0;
  return std::stod(status.substr(line + field.size() + 1)) / 1024;
}

// Prints how long it took, and its peak memory.
Finished Watch(const std::string& what, ChildProcess& program, int expected_status = 0) {
  double peak = 0;
  Print(what, SecondsOf([&] {
          do {
            peak = std::max(peak, MebibytesOfChild("VmHWM"));
          } while (!program.Wait(absl::Milliseconds(5)));
        }),
        "s");
  Print("  The CLI's peak memory", peak, "MiB");
  Finished finished = Finish(program);
  // The recorded noise may leave a few of so many GPUs undecided.
  CHECK(finished.status == expected_status || (finished.status == 3 && expected_status == 0))
      << finished.err << finished.out.substr(0, 2000);
  return finished;
}

std::vector<std::string> CoordinatorFlags(const std::string& secrets) {
  std::vector<std::string> flags = {"--tls-cert", secrets + "/server.crt",
                                    "--tls-key",  secrets + "/server.key",
                                    "--tokens",   secrets + "/tokens"};
  if (const std::string url = CurrentEnvironment()["GPUGATE_TEST_DATABASE"]; !url.empty())
    flags.insert(flags.end(), {"--database", url});
  return flags;
}

class LoadTest {
 public:
  LoadTest(const std::string& secrets, int nodes, bool is_full)
      : nodes_(nodes),
        secrets_(secrets),
        fleet_(CoordinatorFlags(secrets)),
        agents_({.address = fleet_.address(),
                 .ca_file = secrets + "/ca.crt",
                 .token_file = secrets + "/agent.token"},
                nodes, is_full ? "h200-d/full" : "h100-b/unchanged") {}

  void Run(const std::set<std::string>& parts) {
    Print("Results in a trial", agents_.measurements_per_trial(), "");
    Print("All connected", SecondsOf([&] { AwaitFleet(); }), "s");
    Print("Coordinator's memory, connected", MebibytesOfChild("VmRSS"), "MiB");
    const double empty = StoredBytes();
    agents_.set_slowdown(0.2);
    Print("Durable ingest", Ingest(570, nodes_, kTrials), "measurements/s");
    agents_.set_slowdown(0);
    Print("Durable ingest, of a second run", Ingest(580, nodes_, kTrials), "measurements/s");
    Print("Stored for each node and run", (StoredBytes() - empty) / nodes_ / 2e3, "KB");
    size_t bytes = 0;
    Print("Scrape", SecondsOf([&] { bytes = fleet_.Metrics().size(); }), "s");
    Print("Size of a scrape", static_cast<double>(bytes) / 0x1p20, "MiB");
    Print("Coordinator's peak memory so far", MebibytesOfChild("VmHWM"), "MiB");

    Restart();
    Gate("Gate", "driver=570", "driver=580", 0);
    Watch("results --nodes ONE", *StartCli({"results", "2", "--nodes", "gpu-00007"}));
    Restart();
    Gate("Gate that fails every GEMM", "run=2", "run=1", 1);
    if (parts.contains("export")) ExportAndCompare();
    if (parts.contains("history")) History();
    if (parts.contains("agent")) RealAgent();
  }

 private:
  std::unique_ptr<ChildProcess> StartCli(std::vector<std::string> words) const {
    return fleet_.StartCli(As("operator", std::move(words)));
  }

  void Restart() {
    agents_.set_listening(false);
    fleet_.KillCoordinator();
    Await([&] { return agents_.registered() == 0; });
    Print("All back after kill -9", SecondsOf([&] {
            Print("Listening after kill -9", SecondsOf([&] { fleet_.StartCoordinator(); }), "s");
            agents_.set_listening(true);
            Print("First scrape after it", SecondsOf([&] { fleet_.Metrics(); }), "s");
            AwaitFleet();
          }),
          "s");
  }

  // Once the coordinator has summarised its runs, which is when the size stops changing.
  double StoredBytes() const {
    for (double last = -1;; absl::SleepFor(absl::Seconds(3))) {
      const std::string page = fleet_.Metrics();
      constexpr std::string_view kSeries = "\ngpugate_store_size_bytes ";
      const double size = std::stod(page.substr(page.find(kSeries) + kSeries.size(), 30));
      if (std::exchange(last, size) == size) return size;
    }
  }

  void ExportAndCompare() const {
    for (const std::string run : {"1", "2"}) {
      const Finished packed =
          Watch("results --format packed", *StartCli({"results", run, "--format", "packed"}));
      Print("  For each node", static_cast<double>(packed.out.size()) / nodes_ / 1e3, "KB");
      CHECK_OK(WriteFileDurably(fleet_.folder() / run, packed.out));
    }
    Watch("compare",
          *StartProgram({"gpugate", "compare", fleet_.folder() / "1", fleet_.folder() / "2"}));
  }

  // The table is drawn from the first page of nodes, so only those need the runs.
  void History() {
    for (int run = 0; run < 28; ++run) Ingest(600, std::min(nodes_, 200), 1);
    StoredBytes();
    Watch("history of one benchmark over 30 runs", *StartCli({"history", "memory/copy"}));
  }

  void RealAgent() const {
    const ReplayMachine machine("gpus: 'GPU-a'");
    const auto agent = fleet_.StartAgent("real", machine.environment(), As("agent", {}));
    CHECK_EQ(fleet_.Cli(As("operator", {"run", "--nodes", "real", "--wait"})).status, 0);
    Print("A real agent's RssAnon, idle after a run", MebibytesOfChild("RssAnon"), "MiB");
  }

  std::vector<std::string> As(const std::string& who, std::vector<std::string> words) const {
    words.insert(words.end(),
                 {"--ca", secrets_ + "/ca.crt", "--token-file", secrets_ + "/" + who + ".token"});
    return words;
  }

  void AwaitFleet() const {
    Await([&] { return agents_.registered() == nodes_; });
  }

  // On all nodes, or on the first 200.
  double Ingest(int driver, int nodes, int trials_each) {
    agents_.set_driver(driver);
    const int64_t trials = int64_t{trials_each} * nodes;
    const int64_t goal = agents_.receipts() + trials;
    const double seconds = SecondsOf([&] {
      const Finished queued =
          Finish(*StartCli({"run", "--trials", std::to_string(trials_each), "--nodes",
                            nodes == nodes_ ? "gpu-*" : "gpu-000*,gpu-001*"}));
      CHECK_EQ(queued.status, 0) << queued;
      Await([&] { return agents_.receipts() >= goal; });
    });
    return static_cast<double>(trials * agents_.measurements_per_trial()) / seconds;
  }

  void Gate(const std::string& what, const std::string& baseline, const std::string& candidate,
            int expected_status) const {
    StoredBytes();
    const Finished gate =
        Watch(what, *StartCli({"gate", "--baseline", baseline, "--candidate", candidate}),
              expected_status);
    CHECK(absl::StrContains(gate.out, absl::StrFormat(" on %d nodes", nodes_))) << gate;
    Print("  Its text", static_cast<double>(gate.out.size()) / 1e3, "KB");
    Print("  Coordinator's peak memory", MebibytesOfChild("VmHWM"), "MiB");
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
  const std::string suite = argc > 2 ? argv[2] : "full";
  if (argc < 2 || !absl::SimpleAtoi(argv[1], &nodes) || (suite != "full" && suite != "quick")) {
    std::cerr << "usage: load NODES [full|quick [history] [export] [agent]]\n";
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
  gpugate::LoadTest(secrets.path(), nodes, suite == "full")
      .Run({argv + std::min(argc, 3), argv + argc});
}
