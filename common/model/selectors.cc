#include "common/model/selectors.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/model/patterns.h"

namespace gpugate {
namespace {

constexpr std::array<std::string_view, 15> kTrialKeys = {
    "driver", "libcuda",    "ptxjit",   "cuda",  "cublas", "cudnn",    "nccl", "cufft",
    "nvrtc",  "cusparselt", "cutensor", "stack", "run",    "baseline", "time"};

absl::Status BadSelector(std::string_view text, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("the selector \"", text, "\" ", problem));
}

absl::StatusOr<std::vector<SelectorTerm>> ParseTerms(std::string_view text) {
  std::vector<SelectorTerm> terms;
  if (text.empty()) return terms;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    SelectorTerm& term = terms.emplace_back();
    const size_t equals = word.find('=');
    term.pattern = absl::StripAsciiWhitespace(word.substr(equals + 1));
    if (equals != std::string_view::npos) {
      std::string_view key = word.substr(0, equals);
      term.negated = absl::ConsumeSuffix(&key, "!");
      term.key = absl::StripAsciiWhitespace(key);
      if (term.key.empty()) return BadSelector(text, "has nothing before an =");
    }
    if (term.pattern.empty()) return BadSelector(text, "has an empty pattern; write * for any");
    if (term.pattern.starts_with("=")) return BadSelector(text, "has ==; write a single =");
  }
  return terms;
}

std::vector<std::string> Lookup(const google::protobuf::Map<std::string, std::string>& facts,
                                const std::string& key) {
  const auto found = facts.find(key);
  if (found == facts.end()) return {};
  return {found->second};
}

std::vector<std::string> ValuesOf(const v1::Node& node, const std::string& key) {
  if (node.labels().contains(key)) return Lookup(node.labels(), key);
  if (key != "model") return Lookup(node.inventory().default_stack().versions(), key);
  std::vector<std::string> models;
  for (const v1::Gpu& gpu : node.inventory().gpus()) models.push_back(gpu.model());
  return models;
}

std::vector<std::string> ValuesOf(const TrialSet& trials, const std::string& key) {
  if (key == "run") return {absl::StrCat(trials.run)};
  if (key == "stack") return {trials.stack->name()};
  if (key == "baseline") return trials.baselines;
  return Lookup(trials.stack->versions(), key);
}

// The times that a term such as "time=7d..1d" or "time<2026-03-01" lets through.
absl::StatusOr<Period> PeriodOfTerm(std::string_view comparison, std::string_view pattern) {
  const absl::Time now = absl::Now();
  if (comparison.empty() && absl::StrContains(pattern, "..")) {
    const std::pair<std::string_view, std::string_view> ends =
        absl::StrSplit(pattern, absl::MaxSplits("..", 1));
    return ParsePeriod(ends.first, ends.second, now);
  }
  ASSIGN_OR_RETURN(const Period when, ParseWhen(pattern, now));
  if (comparison == "<") return Period{.until = when.since};
  if (comparison == "<=") return Period{.until = when.until};
  if (comparison == ">") return Period{.since = when.until};
  // An age alone means everything since then.
  if (comparison == ">=" || when.since == when.until) return Period{.since = when.since};
  return when;
}

// ParseTerms knows only = and !=. This gives a term that compares times the key "time", and returns
// its comparison.
std::string TakeComparison(SelectorTerm& term) {
  const std::string word = term.key.empty() ? term.pattern : term.key + "=" + term.pattern;
  for (const char* comparison : {"<=", ">=", "<", ">"}) {
    std::string_view rest = word;
    if (!absl::ConsumePrefix(&rest, absl::StrCat("time", comparison))) continue;
    term.key = "time";
    term.pattern = absl::StripAsciiWhitespace(rest);
    return comparison;
  }
  return "";
}

}  // namespace

bool SelectorTerm::Holds(const std::vector<std::string>& values) const {
  return negated != std::ranges::any_of(values, [this](const std::string& value) {
           return MatchesGlob(pattern, value);
         });
}

absl::StatusOr<NodeSelector> NodeSelector::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(std::vector<SelectorTerm> terms, ParseTerms(text));
  NodeSelector selector;
  for (SelectorTerm& term : terms) {
    if (term.key.empty() && term.pattern.find_first_of("*?[") == std::string::npos) {
      selector.whole_names_.insert(term.pattern);
    } else {
      (term.key.empty() ? selector.name_patterns_ : selector.facts_).push_back(std::move(term));
    }
  }
  return selector;
}

bool NodeSelector::Names(const v1::Node& node) const {
  const auto names_it = [&](const SelectorTerm& term) { return term.Holds({node.name()}); };
  return (whole_names_.empty() && name_patterns_.empty()) || whole_names_.contains(node.name()) ||
         std::ranges::any_of(name_patterns_, names_it);
}

bool NodeSelector::Matches(const v1::Node& node) const {
  return Names(node) && std::ranges::all_of(facts_, [&](const SelectorTerm& term) {
           return term.Holds(ValuesOf(node, term.key));
         });
}

bool NodeSelector::MayMatch(const v1::Node& node) const {
  return Names(node) && std::ranges::all_of(facts_, [&](const SelectorTerm& term) {
           const std::vector<std::string> values = ValuesOf(node, term.key);
           return values.empty() || term.Holds(values);
         });
}

bool NodeSelector::Uses(std::string_view key) const {
  return std::ranges::count(facts_, key, &SelectorTerm::key) > 0;
}

absl::StatusOr<TrialSelector> TrialSelector::Parse(std::string_view text) {
  TrialSelector selector;
  ASSIGN_OR_RETURN(selector.terms_, ParseTerms(text));
  if (selector.terms_.empty()) return BadSelector(text, "is empty; write, say, driver=580.*");
  for (SelectorTerm& term : selector.terms_) {
    const std::string comparison = TakeComparison(term);
    Period& period = selector.periods_.emplace_back();
    if (term.key == "time") {
      ASSIGN_OR_RETURN(period, PeriodOfTerm(comparison, term.pattern));
    }
    if (std::ranges::count(kTrialKeys, term.key) == 0) {
      return BadSelector(text, absl::StrCat("needs KEY=PATTERN, where KEY is one of ",
                                            absl::StrJoin(kTrialKeys, ", ")));
    }
  }
  return selector;
}

bool TrialSelector::Matches(const TrialSet& trials) const {
  for (size_t i = 0; i < terms_.size(); ++i) {
    const SelectorTerm& term = terms_[i];
    const bool holds = term.key == "time" ? term.negated != periods_[i].Contains(trials.time)
                                          : term.Holds(ValuesOf(trials, term.key));
    if (!holds) return false;
  }
  return true;
}

std::optional<int> TrialSelector::OnlyRun() const {
  for (const SelectorTerm& term : terms_) {
    int run = 0;
    if (term.key == "run" && !term.negated && absl::SimpleAtoi(term.pattern, &run)) return run;
  }
  return std::nullopt;
}

std::optional<std::string> TrialSelector::BaselineName() const {
  for (const SelectorTerm& term : terms_) {
    if (term.key == "baseline" && !term.negated) return term.pattern;
  }
  return std::nullopt;
}

bool TrialSelector::Uses(std::string_view key) const {
  return std::ranges::count(terms_, key, &SelectorTerm::key) > 0;
}

bool TrialSelector::NamesVersion() const {
  return std::ranges::any_of(terms_, [](const SelectorTerm& term) {
    return term.key != "stack" && term.key != "run" && term.key != "baseline" && term.key != "time";
  });
}

}  // namespace gpugate
