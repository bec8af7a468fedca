#include "common/base/flags.h"

#include <algorithm>
#include <iostream>
#include <span>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/durations.h"
#include "common/base/program.h"

namespace gpugate {
namespace {

// A hidden option. ParseFlags gives it each word after "--" as a value, which CLI11 would otherwise
// share out among the positional arguments.
constexpr const char* kProgramWord = "--program-word";

// Last first, as CLI11 takes them.
std::vector<std::string> WordsToParse(const CLI::App& app, std::span<char* const> given) {
  const CLI::App* command = given.empty() ? nullptr : app.get_subcommand_no_throw(given.front());
  const bool takes_program =
      command != nullptr && command->get_option_no_throw(kProgramWord) != nullptr;
  std::vector<std::string> words;
  bool in_program = false;
  for (const std::string_view word : given) {
    if (in_program) {
      // The mark keeps CLI11 from reading anything into an empty word, or one in brackets.
      words.push_back(absl::StrCat(kProgramWord, "=:", word));
    } else if (takes_program && word == "--") {
      in_program = true;
    } else {
      words.emplace_back(word);
    }
  }
  if (in_program && !words.back().starts_with(kProgramWord))
    throw CLI::ValidationError("a command must follow --");
  std::ranges::reverse(words);
  return words;
}

// "gpugate baseline accept", as far as the user got.
std::string CommandPath(const CLI::App& app) {
  std::string path = app.get_name();
  for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
    level = level->get_subcommands().front();
    absl::StrAppend(&path, " ", level->get_name());
  }
  return path;
}

bool HasOwnFlags(const CLI::App& app) {
  return std::ranges::any_of(app.get_options(), [&](const CLI::Option* option) {
    return option != app.get_help_ptr() && option != app.get_version_ptr();
  });
}

// "rollout --dry-run rollback 3" must not roll back.
void RefuseFlagsBeforeCommands(const CLI::App& app) {
  for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
    const CLI::App* command = level->get_subcommands().front();
    if (!level->parse_order().empty()) {
      throw CLI::ValidationError(level->parse_order().front()->get_name() + " cannot come before " +
                                 command->get_name());
    }
    level = command;
  }
}

// CLI11 keeps an option's choices only in its description, as "TEXT:{table,json}".
std::vector<std::string> ChoicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return absl::StrSplit(type.substr(open + 1, type.find('}') - open - 1), ',');
}

// What the last of `words` could be. With nothing, the shell offers files.
std::vector<std::string> Candidates(const CLI::App& app, std::span<char* const> words) {
  const CLI::App* level = &app;
  const CLI::Option* awaiting_value = nullptr;
  for (const std::string word : words.first(words.size() - 1)) {
    if (std::exchange(awaiting_value, nullptr) != nullptr) continue;
    if (word.starts_with('-')) {
      const CLI::Option* option = level->get_option_no_throw(word);
      if (option != nullptr && option->get_items_expected_max() > 0) awaiting_value = option;
    } else if (const CLI::App* command = level->get_subcommand_no_throw(word)) {
      level = command;
    }
  }
  if (awaiting_value != nullptr) return ChoicesOf(*awaiting_value);
  std::vector<std::string> names;
  if (*words.back() == '-') {
    for (const CLI::Option* option : level->get_options()) {
      if (option->get_group().empty()) continue;
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : level->get_subcommands({})) names.push_back(command->get_name());
  }
  return names;
}

}  // namespace

void Flags::Add(const std::string& name, std::string& value, const std::string& help,
                const Rules& rules) {
  CLI::Option* option = app_->add_option(name, value, help);
  option->capture_default_str()->required(rules.required);
  if (!rules.environment.empty()) option->envname(rules.environment);
  if (!rules.choices.empty()) option->check(CLI::IsMember(rules.choices));
}

void Flags::Add(const std::string& name, std::string& value, const std::string& help) {
  Add(name, value, help, Rules());
}

void Flags::Add(const std::string& name, std::vector<std::string>& values, const std::string& help,
                bool required) {
  const bool positional = !name.starts_with("-");
  app_->add_option(name, values, help)
      ->take_all()
      ->allow_extra_args(positional)
      ->required(required);
}

void Flags::Add(const std::string& name, int& value, const std::string& help, int least, int most,
                bool required) {
  CLI::Option* option = app_->add_option(name, value, help);
  option->check(CLI::Range(least, most))->required(required);
  if (value >= least) option->capture_default_str();
}

void Flags::Add(const std::string& name, absl::Duration& value, const std::string& help) {
  const auto parse = [&value, name](const std::string& text) {
    const std::optional<absl::Duration> parsed = ParseDuration(text);
    if (!parsed) {
      throw CLI::ValidationError(name, "\"" + text + "\" is not a duration such as 90s, 10m or 7d");
    }
    value = *parsed;
  };
  app_->add_option_function<std::string>(name, parse, help)
      ->type_name("DURATION")
      ->default_str(value > absl::ZeroDuration() ? absl::FormatDuration(value) : "");
}

void Flags::Add(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Flags::AddProgram(std::vector<std::string>& words, const std::string& help) {
  const auto keep = [&words](const std::vector<std::string>& marked) {
    for (const std::string& word : marked) words.push_back(word.substr(1));
  };
  app_->add_option_function<std::vector<std::string>>(kProgramWord, keep)
      ->allow_extra_args(false)
      ->take_all()
      ->group("");
  app_->footer("  -- COMMAND...  " + help);
}

void Flags::LetLastValueWin() { app_->option_defaults()->take_last(); }

Flags Flags::AddCommand(const std::string& name, const std::string& help,
                        std::function<void()> chosen) {
  // A command that has flags of its own, such as `rollout`, can run without a subcommand.
  app_->require_subcommand(HasOwnFlags(*app_) ? 0 : 1, 1);
  CLI::App* command = app_->add_subcommand(name, help);
  command->require_subcommand(0, 0)->callback(std::move(chosen));
  return Flags(*command);
}

std::optional<int> ParseFlags(const std::string& program, const std::string& description, int argc,
                              char** argv, const std::function<void(Flags&)>& declare) {
  CLI::App app(description, program);
  app.set_version_flag("--version", absl::StrCat(program, " ", Version()));
  Flags flags(app);
  declare(flags);
  // The shell completions ask the program, so that they can never be out of date.
  if (const std::span<char* const> words(argv, argc);
      argc > 2 && std::string_view(words[1]) == "__complete") {
    for (const std::string& candidate : Candidates(app, words.subspan(2))) {
      if (candidate.starts_with(words.back())) std::cout << candidate << '\n';
    }
    return kExitPass;
  }
  try {
    app.parse(WordsToParse(app, std::span(argv, argc).subspan(1)));
    RefuseFlagsBeforeCommands(app);
  } catch (const CLI::Success& finished) {
    return app.exit(finished);
  } catch (const CLI::ParseError& error) {
    // A mistyped word is the cause, though CLI11 complains first of what it left missing.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    const std::string cause =
        unknown.empty() ? error.what() : "unknown argument: " + absl::StrJoin(unknown, " ");
    return ReportError(program, absl::InvalidArgumentError(
                                    absl::StrCat(cause, "; see ", CommandPath(app), " --help")));
  }
  return std::nullopt;
}

}  // namespace gpugate
