#include "common/base/yaml.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/files.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/yaml.h"

namespace gpugate {
namespace {

// yaml-cpp never moves past a comma that is outside any brackets: it finds empty documents there
// until memory runs out. This throws instead.
class StallDetector final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "this line has a stray comma or other punctuation");
  }

  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

 private:
  int start_ = -1;
};

std::vector<YAML::Node> LoadDocuments(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  StallDetector detector;
  while (parser.HandleNextDocument(detector)) {
  }
  return YAML::LoadAll(text);
}

}  // namespace

absl::StatusOr<Yaml> Yaml::Load(const std::filesystem::path& file) {
  constexpr size_t kLargest = size_t{1} << 20U;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kLargest + 1));
  if (text.size() > kLargest) return absl::InvalidArgumentError(file.string() + " is over 1 MiB");
  return Parse(text, file);
}

absl::StatusOr<Yaml> Yaml::Parse(const std::string& text, std::string file_name) {
  try {
    // yaml-cpp knows neither a lone CR nor the spaces of text that was copied from a web page.
    std::vector<YAML::Node> documents =
        LoadDocuments(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}}));
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) {
      return Yaml(documents[1], file_name, 1)
          .Error("a second document would be ignored; merge the two");
    }
    return Yaml(documents.empty() ? YAML::Node() : documents.front(), std::move(file_name), 1);
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(file_name, ":", error.mark.line + 1, ": this is not valid YAML: ", error.msg));
  }
}

// An empty value has no place of its own, and takes its key's.
Yaml::Yaml(const YAML::Node& node, std::string file_name, int line)
    : node_(std::make_shared<const YAML::Node>(node)),
      file_name_(std::move(file_name)),
      line_(node.IsNull() ? line : node.Mark().line + 1) {}

bool Yaml::present() const { return !node_->IsNull(); }

std::string Yaml::Origin() const { return absl::StrCat(file_name_, ":", line_); }

absl::StatusOr<std::vector<std::pair<std::string, Yaml>>> Yaml::Entries(
    std::initializer_list<std::string_view> keys) const {
  if (present() && !node_->IsMap()) return Error("expected lines of \"key: value\" here");
  std::vector<std::pair<std::string, Yaml>> entries;
  for (const auto& entry : *node_) {
    const Yaml key(entry.first, file_name_, line_);
    ASSIGN_OR_RETURN(std::string name, key.Text());
    if (keys.size() > 0 && std::ranges::count(keys, name) == 0) {
      return key.Error(absl::StrCat("unknown key \"", name,
                                    "\"; the keys here are: ", absl::StrJoin(keys, ", ")));
    }
    if (std::ranges::count(entries, name, &std::pair<std::string, Yaml>::first) > 0) {
      return key.Error(absl::StrCat("\"", name, "\" is given twice"));
    }
    entries.emplace_back(std::move(name), Yaml(entry.second, file_name_, key.line_));
  }
  return entries;
}

std::vector<Yaml> Yaml::Items() const {
  if (present() && !node_->IsSequence()) return {*this};
  std::vector<Yaml> items;
  for (const YAML::Node& item : *node_) items.push_back(Yaml(item, file_name_, line_));
  return items;
}

absl::StatusOr<std::string> Yaml::Text() const {
  if (!node_->IsScalar()) return Error("expected a single value here");
  return node_->Scalar();
}

absl::StatusOr<std::vector<std::string>> Yaml::Texts() const {
  std::vector<std::string> texts;
  for (const Yaml& item : Items()) {
    ASSIGN_OR_RETURN(texts.emplace_back(), item.Text());
  }
  return texts;
}

absl::Status Yaml::Error(std::string_view problem) const {
  return absl::InvalidArgumentError(absl::StrCat(Origin(), ": ", problem));
}

}  // namespace gpugate
