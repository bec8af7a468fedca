#include "gate/bisection.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/phrases.h"
#include "common/model/components.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

constexpr std::string_view kSlowdown = "slowdown";

// One way in which a stack is worse than the good one.
struct Harm {
  std::string benchmark;
  std::string kind;  // Of a failure's remark, or kSlowdown.
  std::string description;
  std::string component;  // That the benchmark exercises.
};

std::string DescribeRegression(const v1::Comparison& comparison) {
  return absl::StrCat("a slowdown of ", FormatChange(comparison.slowdown()));
}

// The gravest first.
std::vector<Harm> HarmsIn(const v1::CheckReport& report) {
  std::vector<Harm> harms;
  for (const v1::Remark& failure : report.verdict().failures())
    harms.push_back({.benchmark = failure.benchmark(),
                     .kind = failure.kind(),
                     .description = failure.message()});
  for (const v1::Comparison& comparison : report.verdict().comparisons()) {
    if (comparison.assessment() == v1::ASSESSMENT_REGRESSED)
      harms.push_back(
          {comparison.benchmark().name(), std::string(kSlowdown), DescribeRegression(comparison)});
  }
  for (Harm& harm : harms) {
    for (int i = 0; !report.trials().empty() && i < report.trials(0).measurements_size(); ++i) {
      const v1::Benchmark& benchmark = report.trials(0).measurements(i).benchmark();
      if (benchmark.name() == harm.benchmark) harm.component = benchmark.component();
    }
    // Hardware errors come with no benchmark that could be run alone.
    if (harm.benchmark.starts_with("health/")) harm.benchmark.clear();
  }
  return harms;
}

bool IsFailureToLoad(const Harm& harm) {
  return absl::StrContains(harm.description, "will not load") ||
         absl::StrContains(harm.description, "CUDA cannot start") ||
         absl::StrContains(harm.description, "error while loading shared libraries") ||
         absl::StrContains(harm.description, "undefined symbol");
}

// What one mix showed of one harm.
struct MixResult {
  // Fail if it has the harm, and pass if it has not. Unspecified if it broke in another way.
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  std::string message;
  v1::CheckReport report;
};

MixResult ReadMix(absl::StatusOr<v1::CheckReport> report, const Harm& harm) {
  if (!report.ok()) return {.message = std::string(report.status().message())};
  MixResult result = {.outcome = v1::OUTCOME_INCONCLUSIVE,
                      .message = "the noise left it undecided",
                      .report = *std::move(report)};
  const auto conclude = [&](v1::Outcome outcome, std::string message) {
    result.outcome = outcome;
    result.message = std::move(message);
    return std::move(result);
  };
  const std::vector<Harm> seen = HarmsIn(result.report);
  for (const Harm& one : seen) {
    if (one.benchmark == harm.benchmark && one.kind == harm.kind &&
        IsFailureToLoad(one) == IsFailureToLoad(harm))
      return conclude(v1::OUTCOME_FAIL, one.description);
  }
  if (!seen.empty() && seen.front().kind != kSlowdown && seen.front().kind != "different_output")
    return conclude(v1::OUTCOME_UNSPECIFIED, seen.front().description);
  // A fault needs no statistics, so a mix is clear of it however its speed came out.
  const auto& comparisons = result.report.verdict().comparisons();
  const bool is_open =
      harm.kind == kSlowdown && std::ranges::any_of(comparisons, [&](const v1::Comparison& one) {
        return one.benchmark().name() == harm.benchmark &&
               one.assessment() == v1::ASSESSMENT_SUSPECT;
      });
  return is_open || comparisons.empty() ? std::move(result) : conclude(v1::OUTCOME_PASS, "");
}

Components Without(const Components& whole, const Components& part) {
  Components remainder;
  std::ranges::set_difference(whole, part, std::inserter(remainder, remainder.end()));
  return remainder;
}

// The settings, and the libraries that some trial loaded.
Components InUse(const Components& components, const v1::CheckReport& report) {
  Components used;
  for (const v1::Trial& trial : report.trials()) {
    for (const std::string& file : trial.loaded_files()) used.emplace(ComponentOfFile(file));
    for (const auto& [name, value] : trial.stack().settings()) used.insert(name);
  }
  return Without(components, Without(components, used));
}

// Narrows one harm down to a set of components, none of which can be left out.
class HarmSearch {
 public:
  // The mix `all` has the harm, as `shown` reports.
  HarmSearch(Harm harm, const Components& all, const v1::CheckReport& shown, const TryMix& try_mix,
             v1::BisectReport& report)
      : harm_(std::move(harm)), guilty_(all), try_mix_(try_mix), report_(report) {
    tried_[all] = ReadMix(shown, harm_);
  }

  absl::Status Run() {
    // The likeliest come first, since each try takes a while.
    for (const Components& guess :
         {Components{harm_.component}, Components{"libcuda"}, InUse(guilty_, result().report)}) {
      if (!guess.empty() && std::ranges::includes(guilty_, guess)) {
        RETURN_IF_ERROR(NarrowTo(guess).status());
      }
    }
    // Zeller's delta debugging, which goes round the mixes that cannot be judged.
    for (size_t parts = 2; guilty_.size() > 1;) {
      ASSIGN_OR_RETURN(const bool narrowed, NarrowByParts(parts));
      if (!narrowed && parts >= guilty_.size()) break;
      parts = narrowed ? 2 : std::min(2 * parts, guilty_.size());
    }
    return absl::OkStatus();
  }

  const Components& guilty() const { return guilty_; }
  const MixResult& result() const { return tried_.at(guilty_); }

  // Whether noise, and not evidence, is what keeps one of them in the set.
  bool is_unsettled() const {
    return std::ranges::any_of(guilty_, [this](const std::string& component) {
      const auto rest = tried_.find(Without(guilty_, {component}));
      return rest != tried_.end() && rest->second.outcome == v1::OUTCOME_INCONCLUSIVE;
    });
  }

 private:
  absl::StatusOr<bool> NarrowByParts(size_t count) {
    std::vector<Components> parts(count);
    size_t next = 0;
    for (const std::string& component : guilty_)
      parts[next++ * count / guilty_.size()].insert(component);
    for (size_t i = 0; i < count; ++i) parts.push_back(Without(guilty_, parts[i]));
    for (const Components& part : parts) {
      ASSIGN_OR_RETURN(const bool narrowed, NarrowTo(part));
      if (narrowed) return true;
    }
    return false;
  }

  absl::StatusOr<bool> NarrowTo(const Components& mix) {
    if (!tried_.contains(mix)) {
      absl::StatusOr<v1::CheckReport> judged = try_mix_(mix, harm_.benchmark);
      if (absl::IsCancelled(judged.status())) return judged.status();
      const MixResult& result = tried_[mix] = ReadMix(std::move(judged), harm_);
      v1::BisectStep& step = *report_.add_steps();
      step.mutable_components()->Assign(mix.begin(), mix.end());
      step.set_outcome(result.outcome);
      step.set_message(
          absl::StrCat(harm_.benchmark, result.message.empty() ? "" : ": ", result.message));
    }
    if (tried_.at(mix).outcome != v1::OUTCOME_FAIL) return false;
    guilty_ = mix;
    return true;
  }

  Harm harm_;
  Components guilty_;
  const TryMix& try_mix_;
  v1::BisectReport& report_;
  std::map<Components, MixResult> tried_;
};

void AddCulprits(const HarmSearch& search, const Harm& harm, v1::BisectReport& report) {
  for (const std::string& component : search.guilty()) {
    v1::Culprit& culprit = *report.add_culprits();
    culprit.set_component(component);
    for (const std::string& other : Without(search.guilty(), {component}))
      culprit.add_together_with(other);
    culprit.set_benchmark(harm.benchmark);
    culprit.set_fault(search.result().message);
    *culprit.mutable_verdict() = search.result().report.verdict();
  }
}

// Judges the bad stack without its culprits, on everything. If that does not load, each of the
// `rest` is left out in turn, and the one that had to be is taken out of `rest`. Nothing if none
// loads.
absl::StatusOr<std::optional<v1::CheckReport>> JudgeTheRest(Components& rest, const TryMix& try_mix,
                                                            v1::BisectReport& report) {
  std::vector<Components> mixes = {rest};
  for (const std::string& component : rest) mixes.push_back(Without(rest, {component}));
  for (const Components& mix : mixes) {
    if (mix.empty()) break;
    absl::StatusOr<v1::CheckReport> judged = try_mix(mix, "");
    if (absl::IsCancelled(judged.status())) return judged.status();
    const std::vector<Harm> harms = judged.ok() ? HarmsIn(*judged) : std::vector<Harm>();
    v1::BisectStep& step = *report.add_steps();
    step.mutable_components()->Assign(mix.begin(), mix.end());
    step.set_message(harms.empty()
                         ? std::string(judged.status().message())
                         : absl::StrCat(harms.front().benchmark, ": ", harms.front().description));
    if (!judged.ok() || std::ranges::any_of(harms, IsFailureToLoad)) continue;
    step.set_outcome(judged->verdict().outcome());
    rest = mix;
    return *std::move(judged);
  }
  return std::nullopt;
}

// Empty unless the good stack's own trials have one.
std::string FailureOfGoodStack(const v1::CheckReport& whole, const std::string& good) {
  for (const v1::Trial& trial : whole.trials()) {
    for (const v1::Measurement& result : trial.measurements()) {
      if (trial.stack().name() == good && IsFailure(result.status()))
        return absl::StrCat(result.benchmark().name(), ": ", result.message());
    }
  }
  return "";
}

// Whether the noise left open one of the benchmarks that a culprit had slowed.
bool LeavesACulpritOpen(const v1::Verdict& verdict, const v1::BisectReport& report) {
  return !verdict.missing_evidence().empty() ||
         std::ranges::any_of(verdict.comparisons(), [&](const v1::Comparison& one) {
           return one.assessment() == v1::ASSESSMENT_SUSPECT &&
                  std::ranges::count(report.culprits(), one.benchmark().name(),
                                     &v1::Culprit::benchmark) > 0;
         });
}

v1::BisectReport Concluded(v1::BisectReport report, v1::Outcome outcome, std::string_view message) {
  report.set_outcome(outcome);
  report.set_message(message);
  return report;
}

absl::StatusOr<v1::BisectReport> FindCulprits(v1::CheckReport judged, Components rest,
                                              const TryMix& try_mix, v1::BisectReport report) {
  std::string untried;
  while (judged.verdict().outcome() == v1::OUTCOME_FAIL) {
    const Harm harm = HarmsIn(judged).front();
    HarmSearch search(harm, rest, judged, try_mix, report);
    RETURN_IF_ERROR(search.Run());
    AddCulprits(search, harm, report);
    if (search.is_unsettled())
      return Concluded(
          std::move(report), v1::OUTCOME_INCONCLUSIVE,
          "Together they do the harm, but the noise hides whether all of them are needed.");
    const Components innocent = rest = Without(rest, search.guilty());
    if (rest.empty())
      return Concluded(std::move(report), v1::OUTCOME_FAIL,
                       "The two stacks differ in nothing else." + untried);
    ASSIGN_OR_RETURN(std::optional<v1::CheckReport> next, JudgeTheRest(rest, try_mix, report));
    if (!next) rest.clear();
    if (rest != innocent)
      absl::StrAppend(&untried, " These do not load without a culprit, and so were not tried: ",
                      absl::StrJoin(Without(innocent, rest), ", "), ".");
    if (!next)
      return Concluded(std::move(report), v1::OUTCOME_FAIL,
                       "The good stack fails with it." + untried);
    judged = *std::move(next);
  }
  if (LeavesACulpritOpen(judged.verdict(), report))
    return Concluded(
        std::move(report), v1::OUTCOME_INCONCLUSIVE,
        "The good stack fails with it, but the bad stack could not be shown to pass without it.");
  return Concluded(
      std::move(report), v1::OUTCOME_FAIL,
      absl::StrCat("It is confirmed both ways: the good stack fails with it, and the bad stack ",
                   judged.verdict().outcome() == v1::OUTCOME_PASS ? "passes" : "no longer fails",
                   " without it.", untried));
}

}  // namespace

absl::StatusOr<v1::BisectReport> Bisect(const v1::CheckReport& whole, const Components& differing,
                                        const TryMix& try_mix) {
  v1::BisectReport report;
  *report.mutable_verdict() = whole.verdict();
  // A pair's first trial is the good stack's.
  *report.mutable_good() = whole.trials(0).stack();
  *report.mutable_bad() = whole.trials(1).stack();
  *report.mutable_gpus() = whole.trials(0).gpus();
  if (const std::string failure = FailureOfGoodStack(whole, report.good().name()); !failure.empty())
    return Concluded(std::move(report), v1::OUTCOME_INCONCLUSIVE,
                     absl::StrCat("The good stack has a failure of its own: ", failure, "."));
  if (whole.verdict().outcome() == v1::OUTCOME_PASS)
    return Concluded(std::move(report), v1::OUTCOME_PASS, "There is nothing to look for.");
  if (whole.verdict().outcome() != v1::OUTCOME_FAIL)
    return Concluded(std::move(report), v1::OUTCOME_INCONCLUSIVE,
                     "The bad stack could not be shown to be worse, nor to be as good.");
  if (differing.empty())
    return Concluded(
        std::move(report), v1::OUTCOME_INCONCLUSIVE,
        "The bad stack is worse, but the two differ in no library of NVIDIA's and in no setting.");
  return FindCulprits(whole, differing, try_mix, std::move(report));
}

}  // namespace gpugate
