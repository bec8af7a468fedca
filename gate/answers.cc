#include "gate/answers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/base/phrases.h"
#include "common/model/output_summary.h"
#include "common/model/results.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

// The outputs of some trials.
struct Outputs {
  void Add(const Side::PlaceResults* results, const std::string& benchmark) {
    if (results == nullptr || !results->outputs.contains(benchmark)) return;
    for (const auto& output : results->outputs.at(benchmark)) {
      ++trials;
      if (!Has(*output)) distinct.push_back(output.get());
    }
  }
  void Add(const Side& side, const Place& place, const std::string& benchmark) {
    if (side.places().contains(place)) Add(&side.places().at(place), benchmark);
  }
  bool Has(const v1::Output& output) const {
    return std::ranges::count(distinct, output.digest(), &v1::Output::digest) > 0;
  }

  bool HaveOneLayout() const {
    return std::ranges::all_of(distinct, [this](const v1::Output* output) {
      return DifferenceInLayout(*distinct.front(), *output).empty();
    });
  }

  std::vector<const v1::Output*> distinct;
  int trials = 0;
};

struct AnswerFinding {
  v1::Answer::Finding finding = v1::Answer::FINDING_IDENTICAL;
  std::string message;
};

// Holds outputs against the baseline's, which have one layout and whose differences are the noise.
class OutputJudge {
 public:
  OutputJudge(const Outputs& baseline, double allowed_error)
      : baseline_(baseline), allowed_error_(allowed_error) {}

  AnswerFinding Judge(const v1::Output& output) const {
    if (baseline_.Has(output) && baseline_.distinct.size() == 1) return {};
    const v1::Output& first = *baseline_.distinct.front();
    if (std::string other = DifferenceInLayout(first, output); !other.empty())
      return {v1::Answer::FINDING_DIFFERENT, std::move(other)};
    if (std::string news = NewNonFinite(output); !news.empty())
      return {v1::Answer::FINDING_DIFFERENT, std::move(news)};
    return JudgeErrors(output);
  }

 private:
  std::string NewNonFinite(const v1::Output& output) const {
    for (int i = 0; i < output.tensors_size(); ++i) {
      const v1::TensorSummary& tensor = output.tensors(i);
      const auto has_as_many = [&](const v1::Output* known) {
        return known->tensors(i).non_finite() >= tensor.non_finite();
      };
      if (std::ranges::none_of(baseline_.distinct, has_as_many)) {
        return absl::StrFormat("%s is NaN or infinite; %d are in all, and %d were in the baseline",
                               NameElement(tensor, tensor.first_non_finite()), tensor.non_finite(),
                               baseline_.distinct.front()->tensors(i).non_finite());
      }
    }
    return "";
  }

  // From `output` to the nearest of the baseline's, and the most that noise explains.
  std::pair<double, double> Measure(const v1::Output& output, const auto& distance) const {
    double nearest = INFINITY;
    double noise = 0;
    for (const v1::Output* one : baseline_.distinct) {
      nearest = std::min(nearest, distance(*one, output));
      for (const v1::Output* other : baseline_.distinct)
        noise = std::max(noise, distance(*one, *other));
    }
    // A few trials may lie close together by chance.
    const double margin = 4 * std::pow(std::max(1.0, 8.0 / baseline_.trials), 2);
    return {nearest, margin * noise};
  }

  AnswerFinding JudgeErrors(const v1::Output& output) const {
    const v1::Output& first = *baseline_.distinct.front();
    bool is_different = false;
    int worst = 0;
    double worst_error = 0;
    for (int i = 0; i < output.tensors_size(); ++i) {
      const auto [error, noise] = Measure(output, [i](const v1::Output& a, const v1::Output& b) {
        return TensorDistance(a, b, i);
      });
      const double norm = first.tensors(i).norm();
      const bool is_past = !(error <= std::max(noise, allowed_error_ * norm));
      const double relative = norm > 0 ? error / norm : error;
      if (std::pair(is_past, relative) <= std::pair(is_different, worst_error)) continue;
      is_different = is_past;
      worst = i;
      worst_error = relative;
    }
    if (allowed_error_ == 0) {
      // One element may stand out where its tensor's sums lose it in the noise.
      const auto [largest, noise] = Measure(output, LargestDistance);
      is_different |= largest > noise || baseline_.distinct.size() == 1;
    }
    const std::string element = DescribeDifferingElement(first, output, worst);
    const std::string size =
        absl::StrFormat("the error is about %.2g of the tensor's size", worst_error);
    if (is_different)
      return {v1::Answer::FINDING_DIFFERENT,
              element.empty() ? size : absl::StrCat(element, "; ", size)};
    return {v1::Answer::FINDING_CHANGED,
            size + (allowed_error_ > 0 ? ", which the policy allows"
                                       : ", and the baseline's own trials differ as much")};
  }

  const Outputs& baseline_;
  double allowed_error_;
};

std::optional<double> Allowed(const Policy& policy, const std::string& benchmark,
                              const std::string& model, bool is_output) {
  for (const v1::Allowance& rule : std::views::reverse(policy.rules.answers())) {
    if (rule.has_error() == is_output && Matches(rule.target(), benchmark, model, ""))
      return is_output ? rule.error() : rule.difference();
  }
  return std::nullopt;
}

v1::Answer Compare(const Outputs& before, const Outputs& after, double allowed_error) {
  const OutputJudge judge(before, allowed_error);
  AnswerFinding worst;
  for (const v1::Output* output : after.distinct) {
    if (AnswerFinding found = judge.Judge(*output); found.finding > worst.finding)
      worst = std::move(found);
  }
  v1::Answer answer;
  answer.set_finding(worst.finding);
  answer.set_message(worst.message);
  return answer;
}

// The places whose trials all gave one output, among those that should give the same.
class Peers {
 public:
  void Add(const std::string& kind, const v1::Subject& subject, const v1::Output& output) {
    kinds_[kind][output.digest()].emplace_back(subject, &output);
  }

  void NameOddOnes(v1::Verdict& verdict) const {
    for (const auto& [kind, by_digest] : kinds_) {
      size_t places = 0;
      for (const auto& [digest, members] : by_digest) places += members.size();
      const Members& usual =
          *std::ranges::max_element(std::views::values(by_digest), {}, &Members::size);
      if (2 * usual.size() <= places) continue;
      for (const auto& [digest, members] : by_digest) {
        for (size_t i = 0; &members != &usual && i < members.size(); ++i) {
          const auto& [subject, output] = members[i];
          const v1::Answer answer =
              Compare({.distinct = {usual.front().second}, .trials = 1}, {.distinct = {output}}, 0);
          *verdict.add_failures() = MakeRemark(
              "odd_output", subject, output->benchmark(),
              absl::StrCat(usual.size(),
                           " others of its kind agree on another output: ", answer.message()));
        }
      }
    }
  }

 private:
  using Members = std::vector<std::pair<v1::Subject, const v1::Output*>>;
  std::map<std::string, std::map<std::string, Members>> kinds_;
};

std::string KindOf(const Side::NodeState& node, const std::string& model,
                   const std::string& benchmark) {
  v1::Trial kind;
  *kind.mutable_workload_libraries() = node.workload_libraries;
  return absl::StrCat(benchmark, "\n", model, "\n", Fingerprint(node.stack), Digest(kind));
}

void JudgeStack(const std::string& stack, const Sides& sides, const Policy& policy,
                v1::Verdict& verdict) {
  const BaselineIndex index(sides);
  Peers peers;
  for (const auto& [place, results] : sides.candidate.places()) {
    for (const auto& [name, outputs] : results.outputs) {
      const v1::Subject subject = SubjectOf(stack, results.model, place);
      Outputs before;
      before.Add(index.Own(place), name);
      before.Add(sides.recheck_partners, place, name);
      Outputs after;
      after.Add(&results, name);
      for (const Side& look : sides.rechecks) after.Add(look, place, name);
      if (after.distinct.size() == 1 && after.trials > 1)
        peers.Add(KindOf(sides.candidate.nodes().at(place.node), results.model, name), subject,
                  *after.distinct.front());
      if (before.distinct.empty()) {
        *verdict.add_not_covered() = MakeRemark(
            "no_baseline", subject, name, "the baseline has no such output to compare it with");
        continue;
      }
      if (!before.HaveOneLayout()) {
        *verdict.add_missing_evidence() =
            MakeRemark("unsteady_output", subject, name,
                       "the baseline's own trials differ in its words or sizes, so it cannot be "
                       "judged; leave ids and dates out of it");
        continue;
      }
      v1::Answer& answer = *verdict.add_answers() =
          Compare(before, after, AllowedError(policy, name, results.model));
      answer.set_benchmark(name);
      *answer.mutable_subject() = subject;
      if (answer.finding() == v1::Answer::FINDING_DIFFERENT)
        *verdict.add_failures() = MakeRemark("different_output", subject, name, answer.message());
    }
  }
  peers.NameOddOnes(verdict);
}

}  // namespace

void JudgeAnswers(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  for (const auto& [stack, sides] : evidence.stacks) JudgeStack(stack, sides, policy, verdict);
  std::set<std::string> changed;
  for (const v1::Answer& answer : verdict.answers()) {
    if (answer.finding() == v1::Answer::FINDING_CHANGED) changed.insert(answer.benchmark());
  }
  if (changed.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "changed_output",
      "Not identical, but no further off than the baseline's own trials or the policy allow: " +
          FormatSome(changed) + ".");
}

double AllowedError(const Policy& policy, const std::string& benchmark, const std::string& model) {
  return Allowed(policy, benchmark, model, /*is_output=*/true).value_or(0);
}

std::optional<double> AllowedDifference(const Policy& policy, const std::string& benchmark,
                                        const std::string& model) {
  return Allowed(policy, benchmark, model, /*is_output=*/false);
}

}  // namespace gpugate
