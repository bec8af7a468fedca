#include <array>
#include <iostream>
#include <memory>
#include <vector>

#include "cli/support/command.h"

namespace gpugate {
namespace {

constexpr const char* kProgram = "gpugate";

struct Entry {
  const char* name;
  const char* help;
  std::unique_ptr<Command> (*make)();
};

constexpr std::array kCommands = {
    Entry{"check", "Measure this machine: record a baseline, or judge against it", CheckCommand},
    Entry{"bisect", "Name the library or setting that makes one stack worse than another",
          BisectCommand},
    Entry{"bench", "Run benchmarks here and print them; store nothing", BenchCommand},
    Entry{"nccl", "Run one collective, with the flags and the table of nccl-tests", NcclCommand},
    Entry{"inventory", "Show what is installed here", InventoryCommand},
    Entry{"doctor", "Say what is wrong with it", DoctorCommand},
    Entry{"compare", "Judge two files of results, or two folders", CompareCommand},
    Entry{"convert", "Print any readable results as CSV", ConvertCommand},
    Entry{"nodes", "List the fleet", NodesCommand},
    Entry{"outliers", "Rank the GPUs, nodes and links that are slower than their peers",
          OutliersCommand},
    Entry{"changes", "Find when results stepped or crept, and why", ChangesCommand},
    Entry{"qualify", "Accept new or repaired nodes, or this machine", QualifyCommand},
    Entry{"run", "Queue a suite on the fleet", RunCommand},
    Entry{"runs", "List runs", RunsCommand},
    Entry{"results", "Print a run's results", ResultsCommand},
    Entry{"cancel", "Stop a run", CancelCommand},
    Entry{"schedule", "Measure and judge nodes without being asked", ScheduleCommand},
    Entry{"baseline", "Choose what later runs are judged against", BaselineCommand},
    Entry{"gate", "Judge an upgrade", GateCommand},
    Entry{"rollout", "Release a driver wave by wave, behind the gate", RolloutCommand},
    Entry{"verdict", "Print a stored verdict", VerdictCommand},
    Entry{"verdicts", "List stored verdicts", VerdictsCommand},
    Entry{"dismiss", "Set a run's faults aside, on record", DismissCommand},
    Entry{"history", "Plot a benchmark over time", HistoryCommand},
    Entry{"import", "Store files of results as runs", ImportCommand},
    Entry{"credentials", "Make certificates and tokens", CredentialsCommand},
    Entry{"audit", "Show who did what", AuditCommand},
    Entry{"backup", "Copy the coordinator's database while it runs", BackupCommand},
    Entry{"migrate", "Copy a coordinator's SQLite database to PostgreSQL", MigrateCommand},
    Entry{"kubernetes", "In an agent's pod: ask the cluster about its node", KubernetesCommand},
};

int Main(int argc, char** argv) {
  std::vector<std::unique_ptr<Command>> commands;
  Command* chosen = nullptr;
  const auto declare = [&](Flags& flags) {
    for (const Entry& entry : kCommands) {
      Command* command = commands.emplace_back(entry.make()).get();
      Flags own =
          flags.AddCommand(entry.name, entry.help, [&chosen, command] { chosen = command; });
      command->Declare(own);
    }
  };
  if (const auto exit =
          ParseFlags(kProgram, "Is this driver, CUDA or library upgrade safe to roll out?", argc,
                     argv, declare)) {
    return *exit;
  }
  InitLogging();
  const absl::StatusOr<ExitStatus> exit = chosen->Run();
  if (!exit.ok()) return ReportError(kProgram, exit.status());
  if (!std::cout.flush()) {
    return ReportError(kProgram, absl::DataLossError("cannot write to standard output"));
  }
  return *exit;
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) { return gpugate::Main(argc, argv); }
