#include "common/model/policy_file.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "common/base/durations.h"
#include "common/base/printable_message.h"
#include "common/base/timestamps.h"
#include "common/base/yaml.h"
#include "common/model/selectors.h"
#include "common/model/units.h"

namespace gpugate {
namespace {

absl::StatusOr<double> ReadPercentage(const Yaml& yaml, std::string_view name) {
  ASSIGN_OR_RETURN(const std::string text, yaml.Text());
  absl::StatusOr<double> fraction = ParsePercentage(text);
  if (!fraction.ok()) return yaml.Error(absl::StrCat(name, " ", fraction.status().message()));
  return fraction;
}

int SecondsOfBudget(absl::Duration budget) {
  return static_cast<int>(
      absl::ToInt64Seconds(std::clamp(budget, absl::Seconds(1), 365 * absl::Hours(24))));
}

// One item of a list of rules.
class Rule {
 public:
  static absl::StatusOr<Rule> Read(const Yaml& yaml, std::initializer_list<std::string_view> keys,
                                   v1::Target& target) {
    ASSIGN_OR_RETURN(const auto entries, yaml.Entries(keys));
    Rule rule(yaml, {entries.begin(), entries.end()});
    target.set_origin(yaml.Origin());
    for (const auto& [key, field] :
         {std::pair("benchmark", target.mutable_benchmark()),
          std::pair("model", target.mutable_model()), std::pair("node", target.mutable_node())}) {
      if (!rule.Has(key)) continue;
      ASSIGN_OR_RETURN(*field, rule.Text(key));
    }
    return rule;
  }

  bool Has(const std::string& key) const { return values_.contains(key); }

  absl::StatusOr<Yaml> Value(const std::string& key) const {
    if (!Has(key)) return yaml_.Error(absl::StrCat("this rule needs \"", key, "\""));
    return values_.at(key);
  }

  absl::StatusOr<std::string> Text(const std::string& key) const {
    ASSIGN_OR_RETURN(const Yaml value, Value(key));
    std::string text(absl::StripAsciiWhitespace(value.Text().value_or("")));
    if (text.empty()) return value.Error(absl::StrCat("\"", key, "\" needs a single value"));
    return text;
  }

  absl::Status Error(const std::string& key, std::string_view problem) const {
    return (Has(key) ? values_.at(key) : yaml_).Error(problem);
  }

 private:
  Rule(Yaml yaml, std::map<std::string, Yaml> values)
      : yaml_(std::move(yaml)), values_(std::move(values)) {}

  Yaml yaml_;
  std::map<std::string, Yaml> values_;
};

absl::Status ReadTolerance(const Yaml& yaml, v1::ToleranceRule& tolerance) {
  ASSIGN_OR_RETURN(const Rule rule, Rule::Read(yaml, {"benchmark", "model", "tolerance"},
                                               *tolerance.mutable_target()));
  ASSIGN_OR_RETURN(const Yaml value, rule.Value("tolerance"));
  ASSIGN_OR_RETURN(const double fraction, ReadPercentage(value, "tolerance"));
  tolerance.set_tolerance(fraction);
  return absl::OkStatus();
}

absl::Status ReadFloor(const Yaml& yaml, v1::Floor& floor) {
  ASSIGN_OR_RETURN(const Rule rule, Rule::Read(yaml, {"benchmark", "model", "at_least", "at_most"},
                                               *floor.mutable_target()));
  RETURN_IF_ERROR(rule.Value("benchmark").status());
  if (rule.Has("at_least") == rule.Has("at_most"))
    return yaml.Error(R"(a floor needs either "at_least" or "at_most")");
  const std::string key = rule.Has("at_most") ? "at_most" : "at_least";
  ASSIGN_OR_RETURN(const std::string text, rule.Text(key));
  double value = 0;
  const char* end = absl::from_chars(text.data(), text.data() + text.size(), value).ptr;
  const std::string_view unit_text = absl::StripAsciiWhitespace(end);
  if (!std::isnormal(value) || value < 0 || unit_text.empty() || unit_text.starts_with(',')) {
    return rule.Error(
        key, absl::StrCat("\"", text, R"(" is not a number with a unit, such as "2.9 TB/s")"));
  }
  const Unit unit = ParseUnit(unit_text);
  floor.set_value(value * unit.factor);
  floor.set_unit(unit.base);
  floor.set_at_most(key == "at_most");
  return absl::OkStatus();
}

absl::Status ReadAllowance(const Yaml& yaml, v1::Allowance& allowance) {
  ASSIGN_OR_RETURN(const Rule rule, Rule::Read(yaml, {"benchmark", "model", "error", "difference"},
                                               *allowance.mutable_target()));
  if (rule.Has("error") == rule.Has("difference"))
    return yaml.Error(
        R"(this rule needs either "error", for an output, or "difference", for a metric)");
  if (rule.Has("error")) {
    ASSIGN_OR_RETURN(const Yaml value, rule.Value("error"));
    ASSIGN_OR_RETURN(const double error, ReadPercentage(value, "error"));
    allowance.set_error(error);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string text, rule.Text("difference"));
  double difference = 0;
  if (!absl::SimpleAtod(text, &difference) || !std::isfinite(difference) || difference < 0)
    return rule.Error("difference", absl::StrCat("\"", text, "\" is not a number such as 0.01"));
  allowance.set_difference(difference);
  return absl::OkStatus();
}

absl::Status ReadRequirement(const Yaml& yaml, v1::Target& target) {
  if (absl::StatusOr<std::string> pattern = yaml.Text(); pattern.ok()) {
    target.set_benchmark(*pattern);
    target.set_origin(yaml.Origin());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Rule rule, Rule::Read(yaml, {"benchmark", "model"}, target));
  return rule.Value("benchmark").status();
}

absl::Status ReadWaiver(const Yaml& yaml, v1::Waiver& waiver) {
  ASSIGN_OR_RETURN(
      const Rule rule,
      Rule::Read(yaml, {"benchmark", "model", "node", "stack", "up_to", "reason", "expires"},
                 *waiver.mutable_target()));
  RETURN_IF_ERROR(rule.Value("benchmark").status());
  ASSIGN_OR_RETURN(*waiver.mutable_reason(), rule.Text("reason"));
  if (rule.Has("up_to")) {
    ASSIGN_OR_RETURN(const Yaml value, rule.Value("up_to"));
    ASSIGN_OR_RETURN(const double ceiling, ReadPercentage(value, "up_to"));
    waiver.set_up_to(ceiling);
  }
  if (rule.Has("stack")) {
    ASSIGN_OR_RETURN(*waiver.mutable_stack(), rule.Text("stack"));
    const absl::Status parsed = TrialSelector::Parse(waiver.stack()).status();
    if (!parsed.ok()) return rule.Error("stack", parsed.message());
  }
  ASSIGN_OR_RETURN(const std::string date, rule.Text("expires"));
  absl::CivilDay last_day;
  if (!absl::ParseCivilTime(date, &last_day) || last_day.year() < 2000 || last_day.year() > 9000) {
    return rule.Error("expires", absl::StrCat("\"", date, "\" is not a date such as 2027-01-31"));
  }
  *waiver.mutable_expire_time() = ToTimestamp(absl::FromCivil(last_day + 1, absl::UTCTimeZone()));
  return absl::OkStatus();
}

absl::Status ReadSection(const std::string& key, const Yaml& section, v1::Policy& policy) {
  if (key == "min_coverage") {
    ASSIGN_OR_RETURN(const double coverage, ReadPercentage(section, key));
    policy.set_min_coverage(coverage);
    return coverage <= 1 ? absl::OkStatus() : section.Error("min_coverage cannot be over 100%");
  }
  if (key == "workload_budget") {
    ASSIGN_OR_RETURN(const std::string text, section.Text());
    const std::optional<absl::Duration> budget = ParseDuration(text);
    if (!budget)
      return section.Error(absl::StrCat("\"", text, "\" is not a duration such as 90s or 10m"));
    policy.set_workload_seconds(SecondsOfBudget(*budget));
    return absl::OkStatus();
  }
  absl::Status status;
  for (const Yaml& item : section.Items()) {
    if (key == "tolerances") status.Update(ReadTolerance(item, *policy.add_tolerances()));
    if (key == "answers") status.Update(ReadAllowance(item, *policy.add_answers()));
    if (key == "floors") status.Update(ReadFloor(item, *policy.add_floors()));
    if (key == "required") status.Update(ReadRequirement(item, *policy.add_required()));
    if (key == "not_required") status.Update(ReadRequirement(item, *policy.add_not_required()));
    if (key == "waivers") status.Update(ReadWaiver(item, *policy.add_waivers()));
  }
  return status;
}

}  // namespace

void PolicyFlags::Declare(Flags& flags) {
  flags.Add("--policy", file_, "A YAML file of tolerances, floors, requirements and waivers");
  flags.Add("--tolerance", tolerance_,
            "Such as 3%, for every benchmark that the policy does not name");
}

std::vector<std::string> PolicyFlags::Words() const {
  std::vector<std::string> words;
  if (!file_.empty()) words.insert(words.end(), {"--policy", file_});
  if (!tolerance_.empty()) words.insert(words.end(), {"--tolerance", tolerance_});
  return words;
}

absl::StatusOr<v1::Policy> PolicyFlags::Load() const {
  v1::Policy policy;
  if (!tolerance_.empty()) {
    const absl::StatusOr<double> tolerance = ParsePercentage(tolerance_);
    if (!tolerance.ok())
      return absl::InvalidArgumentError(absl::StrCat("--tolerance ", tolerance.status().message()));
    policy.set_default_tolerance(*tolerance);
  }
  if (file_.empty()) return policy;
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file_));
  ASSIGN_OR_RETURN(const auto sections,
                   yaml.Entries({"tolerances", "floors", "required", "not_required", "min_coverage",
                                 "waivers", "answers", "workload_budget"}));
  for (const auto& [key, section] : sections) RETURN_IF_ERROR(ReadSection(key, section, policy));
  MakePrintable(policy);
  return policy;
}

}  // namespace gpugate
