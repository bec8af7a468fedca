#include "common/flags.h"

#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/durations.h"
#include "common/program.h"

namespace gpugate {
namespace {

// "gpugate baseline accept", as far as the user got.
std::string CommandPath(const CLI::App& app) {
  std::string path = app.get_name();
  for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
    level = level->get_subcommands().front();
    absl::StrAppend(&path, " ", level->get_name());
  }
  return path;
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
  app_->add_option(name, values, help)->allow_extra_args(positional)->required(required);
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

Flags Flags::AddCommand(const std::string& name, const std::string& help,
                        std::function<void()> chosen) {
  app_->require_subcommand(1);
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
  try {
    app.parse(argc, argv);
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
