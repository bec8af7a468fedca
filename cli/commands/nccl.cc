#include <cmath>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "agent/daemon/stack_under_test.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/local_node.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "common/model/limits.h"
#include "common/rpc/client.h"
#include "common/rpc/run_progress.h"
#include "formats/reports/nccl_table.h"

namespace gpugate {
namespace {

// As nccl-tests reads it: "8", "128M", "1.5G".
absl::StatusOr<uint64_t> ParseSize(std::string_view flag, const std::string& text) {
  const std::string upper = absl::AsciiStrToUpper(text);
  std::string_view digits = absl::StripSuffix(upper, "B");
  const size_t power = digits.empty() ? 0 : std::string_view("KMG").find(digits.back()) + 1;
  if (power > 0) digits.remove_suffix(1);
  double size = 0;
  if (absl::SimpleAtod(digits, &size)) size *= std::pow(1024, power);
  if (size >= 1 && size <= std::pow(1024, 4)) return static_cast<uint64_t>(size);
  return absl::InvalidArgumentError(
      absl::StrCat(flag, " \"", text, "\" is not a size such as 8, 128M or 1G"));
}

std::vector<std::string> OrAll(std::span<const std::string_view> names) {
  std::vector<std::string> choices(names.begin(), names.end());
  choices.emplace_back("all");
  return choices;
}

class Nccl final : public Command {
 public:
  void Declare(Flags& flags) override {
    constexpr int kMost = kMostIterations;
    flags.Add("collective", pattern_, absl::StrJoin(kPatternNames, ", "), {.required = true});
    flags.Add("-b,--minbytes", least_, "The first size");
    flags.Add("-e,--maxbytes", most_, "The last size");
    flags.Add("-i,--stepbytes", step_, "What is added from one size to the next");
    flags.Add("-f,--stepfactor", factor_, "What a size is multiplied by, in place of that", 1,
              kMost);
    flags.Add("-g,--ngpus", gpus_, "GPUs on each node", 1, kMostGpusPerNode);
    flags.Add("-n,--iters", timed_, "Timed calls", 1, kMost);
    flags.Add("-w,--warmup_iters", warm_up_, "Calls before those; at least one is made", 0, kMost);
    flags.Add("-c,--check", verified_, "Verified calls, each with new data; at least one is made",
              0, kMost);
    flags.Add("-o,--op", op_, "The reduction", {.choices = OrAll(kOperatorNames)});
    flags.Add("-d,--datatype", element_, "The type", {.choices = OrAll(kElementNames)});
    flags.Add("-r,--root", root_, "The root of broadcast and reduce", 0, kMostRanks - 1);
    flags.Add("--nodes", selector_, "Run across these nodes of the fleet, and not here");
    stack_.Declare(flags);
    AddTimeoutFlag(flags, runner_.timeout);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_, {"csv"});
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const NcclTableHeading heading, Heading());
    ASSIGN_OR_RETURN(const std::vector<Collective> rows, Rows(heading));
    std::vector<Collective> collectives;
    for (Collective collective : rows) {
      collectives.push_back(collective);
      collective.in_place = true;
      if (collective.CanBeInPlace()) collectives.push_back(collective);
    }
    CatchStopSignals();
    ASSIGN_OR_RETURN(const v1::Trial trial, selector_.empty()
                                                ? MeasureHere(collectives, heading.iterations)
                                                : MeasureFleet(collectives, heading.iterations));
    const auto& results = trial.measurements();
    if (std::ranges::count(results, v1::STATUS_SKIPPED, &v1::Measurement::status) ==
        results.size()) {
      return absl::FailedPreconditionError(
          "nothing was measured: " + (results.empty() ? "no GPU was found" : results[0].message()));
    }
    if (format_ == "table") {
      std::cout << NcclTable(heading, rows, trial);
    } else {
      PrintResults({&trial, 1}, format_);
    }
    return ExitStatusOf({&trial, 1});
  }

 private:
  absl::StatusOr<NcclTableHeading> Heading() const {
    NcclTableHeading heading = {.gpus_per_node = gpus_, .step_is_factor = factor_ > 1};
    ASSIGN_OR_RETURN(heading.least_bytes, ParseSize("-b", least_));
    ASSIGN_OR_RETURN(heading.most_bytes, ParseSize("-e", most_));
    ASSIGN_OR_RETURN(heading.step, ParseSize("-i", step_));
    if (heading.step_is_factor) heading.step = factor_;
    if (heading.least_bytes > heading.most_bytes) {
      return absl::InvalidArgumentError(absl::StrCat("-b ", least_, " is above -e ", most_));
    }
    heading.iterations.set_timed(timed_);
    heading.iterations.set_warm_up(std::max(warm_up_, 1));
    heading.iterations.set_verified(std::max(verified_, 1));
    return heading;
  }

  // Without their sizes.
  absl::StatusOr<std::vector<Collective>> Kinds() const {
    const std::optional<Collective::Pattern> pattern =
        ParsePattern(absl::StripSuffix(pattern_, "_perf"));
    if (!pattern) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", pattern_, "\" is not one of ", absl::StrJoin(kPatternNames, ", ")));
    }
    std::vector<Collective> kinds;
    for (size_t element = 0; element < kElementNames.size(); ++element) {
      if (element_ != "all" && element_ != kElementNames[element]) continue;
      for (size_t op = 0; op < kOperatorNames.size(); ++op) {
        const Collective kind = {.pattern = *pattern,
                                 .element = static_cast<Collective::Element>(element),
                                 .op = static_cast<Collective::Operator>(op),
                                 .root = root_};
        if (kind.Reduces() ? op_ == "all" || op_ == kOperatorNames[op] : op == 0)
          kinds.push_back(kind);
      }
    }
    return kinds;
  }

  absl::StatusOr<std::vector<Collective>> Rows(const NcclTableHeading& heading) const {
    ASSIGN_OR_RETURN(std::vector<Collective> kinds, Kinds());
    std::vector<Collective> rows;
    for (Collective& row : kinds) {
      for (uint64_t size = heading.least_bytes; size <= heading.most_bytes;
           size = heading.step_is_factor ? size * heading.step : size + heading.step) {
        const uint64_t whole = size - (size % row.ElementBytes());
        if (std::exchange(row.bytes, whole) != whole) rows.push_back(row);
        if (2 * rows.size() > kMostPatterns) {
          return absl::InvalidArgumentError(
              absl::StrCat("that is over ", kMostPatterns / 2, " rows; take larger steps"));
        }
      }
    }
    if (rows.empty()) return absl::InvalidArgumentError("no size holds a whole " + element_);
    return rows;
  }

  absl::StatusOr<v1::Trial> MeasureHere(const std::vector<Collective>& collectives,
                                        const v1::Iterations& iterations) {
    RETURN_IF_ERROR(stack_.Resolve());
    runner_.cancelled = StopRequested;
    TrialPlan plan = {.node = Printable(HostName()), .gpus = gpus_, .iterations = iterations};
    for (const Collective& collective : collectives)
      *plan.benchmarks.add_entries() = Describe(collective);
    ASSIGN_OR_RETURN(const v1::Inventory inventory, ExamineNode(runner_, stack_.configs()));
    ASSIGN_OR_RETURN(TrialDriver driver,
                     PrepareTrials(inventory, stack_.name(), runner_, std::move(plan)));
    ASSIGN_OR_RETURN(v1::Trial trial, driver.RunTrial());
    trial.set_number(1);
    return trial;
  }

  absl::StatusOr<v1::Trial> MeasureFleet(const std::vector<Collective>& collectives,
                                         const v1::Iterations& iterations) const {
    v1::RunSpec spec;
    spec.set_suite("nccl");
    for (const Collective& collective : collectives) spec.add_benchmarks(NameOf(collective));
    spec.set_nodes(selector_);
    spec.set_group("all");
    spec.set_stack(stack_.name());
    spec.set_trials(1);
    spec.set_gpus_per_node(gpus_);
    *spec.mutable_iterations() = iterations;
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const v1::Run queued, client->CreateRun(spec));
    const absl::StatusOr<v1::Run> run =
        WaitForRun(*client, queued.id(), absl::StrCat("run ", queued.id()));
    // As with mpirun, Ctrl-C frees the GPUs.
    if (absl::IsCancelled(run.status())) client->CancelRun(queued.id()).IgnoreError();
    RETURN_IF_ERROR(run.status());
    RETURN_IF_ERROR(CheckDone(*run));
    ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, client->ListTrials(run->id()));
    if (trials.empty()) return absl::InternalError("the run ended without a trial");
    return std::move(trials.front());
  }

  // The defaults are those of nccl-tests, but for the number of verified calls.
  std::string pattern_;
  std::string least_ = "32M";
  std::string most_ = "32M";
  std::string step_ = "1M";
  int factor_ = 1;
  int gpus_ = 1;
  int timed_ = 20;
  int warm_up_ = 5;
  int verified_ = 8;
  std::string op_ = "sum";
  std::string element_ = "float";
  int root_ = 0;
  std::string selector_;
  StackChoice stack_;
  RunnerOptions runner_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NcclCommand() { return std::make_unique<Nccl>(); }

}  // namespace gpugate
