#include "common/model/suite_file.h"

#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

absl::Status AddPatterns(const Yaml& list, const std::string& sign, Suite& suite) {
  for (const Yaml& item : list.Items()) {
    ASSIGN_OR_RETURN(const std::string pattern, item.Text());
    if (pattern.empty() || pattern.starts_with('!')) {
      return item.Error(absl::StrCat("\"", pattern, "\" is not a benchmark pattern"));
    }
    suite.patterns.push_back(sign + Printable(pattern));
  }
  return absl::OkStatus();
}

absl::StatusOr<Suite> LoadSuite(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries({"name", "extends", "include", "exclude"}));
  const std::map<std::string, Yaml> keys(entries.begin(), entries.end());
  if (!keys.contains("name")) return yaml.Error("a suite needs a name");
  Suite suite = {.built_in = false};
  ASSIGN_OR_RETURN(suite.name, keys.at("name").Text());
  if (const absl::Status named = CheckOwnSuiteName(suite.name); !named.ok()) {
    return keys.at("name").Error(named.message());
  }
  if (keys.contains("extends")) {
    ASSIGN_OR_RETURN(const std::string base, keys.at("extends").Text());
    const auto patterns = SuitePatterns(base);
    if (!patterns.ok()) return keys.at("extends").Error(patterns.status().message());
    suite.patterns = *patterns;
  }
  if (keys.contains("include")) {
    RETURN_IF_ERROR(AddPatterns(keys.at("include"), "", suite));
  }
  if (suite.patterns.empty()) return yaml.Error("the suite is empty; give it extends or include");
  if (keys.contains("exclude")) {
    RETURN_IF_ERROR(AddPatterns(keys.at("exclude"), "!", suite));
  }
  return suite;
}

}  // namespace

absl::StatusOr<Suite> FindSuite(const std::string& word, const std::filesystem::path& folder) {
  const std::string lower = absl::AsciiStrToLower(word);
  if (absl::StrContains(word, '/') || lower.ends_with(".yaml") || lower.ends_with(".yml")) {
    return LoadSuite(folder / word);
  }
  Suite suite = {.name = word};
  ASSIGN_OR_RETURN(suite.patterns, SuitePatterns(word));
  return suite;
}

}  // namespace gpugate
