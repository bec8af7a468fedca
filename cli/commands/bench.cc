#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "agent/daemon/stack_under_test.h"
#include "agent/trials/benchmark_filter.h"
#include "agent/trials/runner_queries.h"
#include "cli/support/command.h"
#include "cli/support/local_node.h"
#include "cli/support/soak_flag.h"
#include "common/base/text.h"
#include "common/model/suite_file.h"
#include "common/model/suites.h"
#include "common/rpc/run_progress.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

void PrintCatalogue(const v1::Catalogue& catalogue, const std::string& format) {
  Table table({"BENCHMARK", "UNIT", "BOUND", "TOLERANCE", "DESCRIPTION"});
  for (const v1::CatalogueEntry& entry : catalogue.entries()) {
    const v1::Benchmark& benchmark = entry.benchmark();
    table.Add({benchmark.name(), benchmark.unit(),
               EnumWord(v1::Bound_Name(benchmark.bound()), "BOUND_"),
               FormatTolerance(benchmark.tolerance()), entry.description()});
  }
  if (format == "json") {
    std::cout << Json(catalogue);
  } else {
    std::cout << (format == "csv" ? table.Csv() : table.Text());
  }
}

class Bench final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("pattern", patterns_, "Such as gemm or 'memory/*'; without any, the quick suite");
    flags.Add("--list", list_, "Print the catalogue and run nothing");
    flags.Add("--suite", suite_, "Choose only from this suite, which may be a YAML file");
    stack_.Declare(flags);
    flags.Add("--trials", trials_, "Passes over the benchmarks", 1, kMostTrials);
    AddSoakFlag(flags, soak_);
    AddTimeoutFlag(flags, runner_.timeout);
    AddFormatFlag(flags, format_, {"csv"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR(stack_.Resolve());
    CatchStopSignals();
    runner_.cancelled = StopRequested;
    v1::RunSpec soak;
    soak.set_trials(trials_);
    RETURN_IF_ERROR(MakeSoak(soak_, soak));
    if (suite_.empty()) suite_ = soak.suite();
    ASSIGN_OR_RETURN(const v1::Catalogue benchmarks, ChooseBenchmarks());
    if (list_) {
      PrintCatalogue(benchmarks, format_);
      return kExitPass;
    }
    ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, Measure(benchmarks, soak.iterations()));
    if (trials.front().measurements().empty()) {
      return absl::FailedPreconditionError("those benchmarks need a GPU, and none was found");
    }
    PrintResults(trials, format_);
    return ExitStatusOf(trials);
  }

 private:
  absl::StatusOr<v1::Catalogue> ChooseBenchmarks() {
    if (suite_.empty() && patterns_.empty() && !list_) suite_ = kDefaultSuite;
    ASSIGN_OR_RETURN(v1::Catalogue catalogue, ReadCatalogue(runner_));
    AddToCatalogue(stack_.config().workloads, catalogue);
    if (!suite_.empty()) {
      ASSIGN_OR_RETURN(const Suite suite, FindSuite(suite_));
      ASSIGN_OR_RETURN(catalogue, SelectSuite(catalogue, suite.patterns));
    }
    return SelectBenchmarks(catalogue, patterns_);
  }

  absl::StatusOr<std::vector<v1::Trial>> Measure(const v1::Catalogue& benchmarks,
                                                 const v1::Iterations& iterations) const {
    ASSIGN_OR_RETURN(const v1::Inventory inventory, ExamineNode(runner_, stack_.configs()));
    ASSIGN_OR_RETURN(TrialDriver driver, PrepareTrials(inventory, stack_.name(), runner_,
                                                       {.node = Printable(HostName()),
                                                        .benchmarks = benchmarks,
                                                        .iterations = iterations,
                                                        .workloads = stack_.config().workloads}));
    std::vector<v1::Trial> trials(trials_);
    ProgressLine line;
    for (int done = 0; done < trials_; ++done) {
      if (trials_ > 1) line.Show(absl::StrFormat("measuring: trial %d of %d", done + 1, trials_));
      ASSIGN_OR_RETURN(trials[done], driver.RunTrial());
      trials[done].set_number(done + 1);
    }
    return trials;
  }

  std::vector<std::string> patterns_;
  bool list_ = false;
  std::string suite_;
  StackChoice stack_;
  int trials_ = 1;
  absl::Duration soak_;
  RunnerOptions runner_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> BenchCommand() { return std::make_unique<Bench>(); }

}  // namespace gpugate
