#include "agent/inventory/facts.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace gpugate {

std::string Site::Variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

std::vector<std::string> Site::Folders(std::string_view variable) const {
  std::string value = Variable(variable);
  if (variable == "PATH" && !environment.contains(variable)) {
    value = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  }
  std::vector<std::string> folders = absl::StrSplit(value, ':');
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return folders;
}

std::string Site::FindProgram(const std::string& name) const {
  for (const std::string& folder : Folders("PATH")) {
    if (root.Size(Join(folder, name))) return Join(folder, name);
  }
  return "";
}

std::vector<std::string> Site::Homes() const {
  if (live || environment.contains("HOME")) return Folders("HOME");
  std::vector<std::string> homes = root.Glob("/home", "*");
  homes.emplace_back("/root");
  return homes;
}

std::vector<std::string> Site::Find(std::initializer_list<std::string_view> patterns) const {
  std::vector<std::string> paths;
  for (std::string_view pattern : patterns) {
    const bool in_home = absl::ConsumePrefix(&pattern, "~");
    for (const std::string& start : in_home ? Homes() : std::vector<std::string>{"/"}) {
      std::ranges::move(root.Glob(start, std::string(pattern)), std::back_inserter(paths));
    }
  }
  return paths;
}

v1::Fact MakeFact(std::string_view value, std::string_view path, std::string_view source) {
  v1::Fact fact;
  fact.set_value(value);
  fact.set_path(path);
  if (!value.empty()) fact.set_source(source);
  return fact;
}

std::string Capture(std::string_view text, const std::string& pattern) {
  std::string group;
  RE2::PartialMatch(text, RE2(pattern, RE2::Latin1), &group);
  return group;
}

// The trailing space or newline shows that the number was not cut short.
std::string Defined(std::string_view header, std::string_view name) {
  return Capture(header, absl::StrCat(R"((?m)^\s*#\s*define\s+)", name, R"(\s+(\d{1,9})\s)"));
}

}  // namespace gpugate
