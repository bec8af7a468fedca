#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "formats/readers/result_files.h"
#include "formats/reports/results_csv.h"

namespace gpugate {
namespace {

class Convert final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("file", paths_, "Files of results, or folders of them", /*required=*/true);
    files_.Declare(flags);
    flags.Add("--format", format_, "How to print the result",
              {.choices = {"csv", "json", "table"}});
  }

  absl::StatusOr<ExitStatus> Run() override {
    std::vector<v1::Trial> trials;
    ResultsCsvWriter csv(std::cout);
    RETURN_IF_ERROR(files_.Read(paths_, [&](const v1::Trial& trial, const auto& /*file*/) {
      if (format_ == "csv") {
        csv.Write(trial);
      } else {
        trials.push_back(trial);
      }
    }));
    files_.PrintNotes();
    if (format_ != "csv") PrintResults(trials, format_);
    return kExitPass;
  }

 private:
  std::vector<std::string> paths_;
  ResultFiles files_;
  std::string format_ = "csv";
};

}  // namespace

std::unique_ptr<Command> ConvertCommand() { return std::make_unique<Convert>(); }

}  // namespace gpugate
