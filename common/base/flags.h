// A thin wrapper for CLI11, whose header adds ten seconds to the compilation of every file that
// includes it.

#ifndef GPUGATE_COMMON_BASE_FLAGS_H_
#define GPUGATE_COMMON_BASE_FLAGS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own name.
class App;
}

namespace gpugate {

// Declares the flags of a program or of one of its commands. A `name` without dashes is
// positional. A variable's value at the time of the call is the default, and it must outlive the
// parse.
class Flags {
 public:
  struct Rules {
    bool required = false;
    std::string environment;  // The variable that stands in for the flag.
    std::vector<std::string> choices;
  };

  explicit Flags(CLI::App& app) : app_(&app) {}

  void Add(const std::string& name, std::string& value, const std::string& help,
           const Rules& rules);
  void Add(const std::string& name, std::string& value, const std::string& help);
  // Repeatable.
  void Add(const std::string& name, std::vector<std::string>& values, const std::string& help,
           bool required = false);
  void Add(const std::string& name, int& value, const std::string& help, int least, int most,
           bool required = false);
  // Such as "90s" or "10m".
  void Add(const std::string& name, absl::Duration& value, const std::string& help);
  void Add(const std::string& name, bool& value, const std::string& help);

  // The words after "--", which are then not read as flags or as positional arguments.
  void AddProgram(std::vector<std::string>& words, const std::string& help);

  // Flags that are declared after this may be repeated, and the last value counts. It lets a site
  // add to a command line that a unit or a chart wrote.
  void LetLastValueWin();

  // `chosen` is called after the parse if the user named this command.
  Flags AddCommand(const std::string& name, const std::string& help, std::function<void()> chosen);

 private:
  CLI::App* app_;
};

// Parses the command line against what `declare` adds. Returns the exit status if the program has
// nothing more to do: after --help, --version or a mistake, which it reports in one line.
std::optional<int> ParseFlags(const std::string& program, const std::string& description, int argc,
                              char** argv, const std::function<void(Flags&)>& declare);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_FLAGS_H_
