#include "coordinator/rollouts/site_commands.h"

#include <sys/wait.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/child_process.h"
#include "common/base/yaml.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

using Words = std::vector<std::string>;

// For every command but `upgrade` and `rollback`, which get --upgrade-timeout.
constexpr absl::Duration kCommandTimeout = absl::Minutes(10);

struct Call {
  std::string command;
  Words nodes;
  std::string driver;
  std::string reason;
  absl::Duration timeout = kCommandTimeout;
};

absl::StatusOr<Words> ReadCommand(const Yaml& yaml, const std::string& folder) {
  static constexpr LazyRE2 kPlaceholder = {R"((\{\w+\}))"};
  if (!yaml.present() || yaml.Text().ok()) {
    return yaml.Error("a command is a list, such as [scontrol, update]; no shell splits its words");
  }
  Words words;
  for (const Yaml& item : yaml.Items()) {
    const absl::StatusOr<std::string> word = item.Text();
    if (!word.ok()) {
      return item.Error(R"(each word is a string; put one such as "{nodes}" in quotes)");
    }
    std::string_view rest = *word;
    for (std::string name; RE2::FindAndConsume(&rest, *kPlaceholder, &name);) {
      if (name == "{nodes}" || name == "{driver}" || name == "{reason}" || name == "{folder}") {
        continue;
      }
      return item.Error(name + " is not one of {nodes}, {driver}, {reason} and {folder}");
    }
    words.push_back(*word);
  }
  if (words.empty()) return yaml.Error("the command is empty");
  const auto program = FindProgram(absl::StrReplaceAll(words.front(), {{"{folder}", folder}}));
  if (!program.ok()) return yaml.Error(program.status().message());
  words.front() = *program;
  return words;
}

class SiteCommands final : public Backend {
 public:
  SiteCommands(std::map<std::string, Words> commands, std::string folder)
      : commands_(std::move(commands)), folder_(std::move(folder)) {}

  absl::Status RecordStartingState(const Fleet& /*fleet*/, v1::Rollout& rollout) override {
    rollout.set_backend(v1::ROLLOUT_BACKEND_COMMANDS);
    return Recognise(rollout);
  }

  absl::Status Recognise(const v1::Rollout& rollout) override {
    if (rollout.backend() != v1::ROLLOUT_BACKEND_COMMANDS) {
      return absl::InvalidArgumentError(absl::StrCat(
          "rollout ", rollout.id(), " goes through the GPU Operator; leave out --commands"));
    }
    return absl::OkStatus();
  }

  absl::Status NoteCordons(const RolloutNodes& nodes) override {
    if (!commands_.contains("is_drained")) return absl::OkStatus();
    for (v1::RolloutNode* node : nodes) {
      ASSIGN_OR_RETURN(const Exit answer, Ask("is_drained", node->name()));
      node->set_was_cordoned(answer.status == 0);
    }
    return absl::OkStatus();
  }

  absl::Status TakeOut(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    std::map<std::string, Call> calls;  // By reason.
    for (const v1::RolloutNode* node : WithoutCordoned(nodes)) {
      Call& call = calls[node->reason()];
      call.command = "drain";
      call.nodes.push_back(node->name());
      call.driver = WantedDriver(rollout, *node);
      call.reason = PostedReason(rollout, *node);
    }
    for (const auto& [reason, call] : calls) RETURN_IF_ERROR(Do(call));
    return absl::OkStatus();
  }

  absl::StatusOr<Reasons> Busy(const RolloutNodes& nodes) override {
    Reasons busy;
    if (!commands_.contains("is_idle")) return busy;
    for (const v1::RolloutNode* node : nodes) {
      ASSIGN_OR_RETURN(const Exit answer, Ask("is_idle", node->name()));
      if (answer.status == 0) continue;
      const std::string line = LastLine(answer.output);
      busy[node->name()] = line.empty() ? "is_idle says no" : line;
    }
    return busy;
  }

  absl::Status ChangeDriver(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    const absl::Status status =
        Do({.command = rollout.rolling_back() ? "rollback" : "upgrade",
            .nodes = NamesOf(nodes),
            .driver = WantedDriver(rollout, *nodes.front()),
            .reason = PostedReason(rollout, *nodes.front()),
            .timeout = absl::Seconds(rollout.spec().upgrade_timeout().seconds())});
    return absl::IsDeadlineExceeded(status) ? absl::AbortedError(status.message()) : status;
  }

  // The command has returned, so only the agents know more.
  absl::StatusOr<Unsettled> CheckChange(const RolloutNodes& /*nodes*/) override {
    return Unsettled();
  }

  absl::Status Return(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    const RolloutNodes ours = WithoutCordoned(nodes);
    if (ours.empty()) return absl::OkStatus();
    return Do({.command = "resume",
               .nodes = NamesOf(ours),
               .driver = WantedDriver(rollout, *ours.front())});
  }

  absl::StatusOr<std::string> Finish(const v1::Rollout& /*rollout*/,
                                     const Fleet& /*fleet*/) override {
    return "";
  }

 private:
  // Somebody else's drain keeps its own reason, and is theirs to end.
  static RolloutNodes WithoutCordoned(RolloutNodes nodes) {
    std::erase_if(nodes, [](const v1::RolloutNode* node) { return node->was_cordoned(); });
    return nodes;
  }

  Words Expand(const Call& call) const {
    Words words = commands_.at(call.command);
    const bool has_place_for_nodes = std::ranges::any_of(
        words, [](const std::string& word) { return absl::StrContains(word, "{nodes}"); });
    const std::string nodes = absl::StrJoin(call.nodes, ",");
    for (std::string& word : words) {
      // In one pass, so that a placeholder inside a reason stays text.
      word = absl::StrReplaceAll(word, {{"{nodes}", nodes},
                                        {"{driver}", call.driver},
                                        {"{reason}", call.reason},
                                        {"{folder}", folder_}});
    }
    if (!has_place_for_nodes) words.insert(words.end(), call.nodes.begin(), call.nodes.end());
    return words;
  }

  static absl::Status Failure(const std::string& command, const Exit& exit) {
    const std::string line = LastLine(exit.output + exit.errors);
    return absl::AbortedError(absl::StrCat("the ", command, " command ", DescribeExit(exit.status),
                                           line.empty() ? "" : ": ", line));
  }

  absl::Status Do(const Call& call) const {
    ASSIGN_OR_RETURN(
        const Exit exit,
        RunToEnd({.arguments = Expand(call), .timeout = call.timeout, .show_output = true}));
    return exit.status == 0 ? absl::OkStatus() : Failure(call.command, exit);
  }

  // As with test and grep: 0 is yes, 1 is no, and anything else is no answer.
  absl::StatusOr<Exit> Ask(const std::string& command, const std::string& node) const {
    ASSIGN_OR_RETURN(Exit exit,
                     RunToEnd({.arguments = Expand({.command = command, .nodes = {node}}),
                               .timeout = kCommandTimeout}));
    if (WIFEXITED(exit.status) && WEXITSTATUS(exit.status) <= 1) return exit;
    return Failure(command, exit);
  }

  const std::map<std::string, Words> commands_;
  const std::string folder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> LoadSiteCommands(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto entries, yaml.Entries({"drain", "upgrade", "rollback", "resume",
                                                     "is_idle", "is_drained"}));
  const std::string folder = file.has_parent_path() ? file.parent_path().string() : ".";
  std::map<std::string, Words> commands;
  for (const auto& [name, value] : entries) {
    ASSIGN_OR_RETURN(commands[name], ReadCommand(value, folder));
  }
  // The way back is asked for before it is needed.
  for (const char* name : {"drain", "upgrade", "rollback", "resume"}) {
    if (!commands.contains(name)) return yaml.Error(absl::StrCat("there is no ", name, " command"));
  }
  return std::make_unique<SiteCommands>(std::move(commands), folder);
}

}  // namespace gpugate
