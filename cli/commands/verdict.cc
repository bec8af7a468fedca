#include <limits>

#include "absl/status/status_macros.h"
#include "cli/client.h"
#include "cli/command.h"

namespace gpugate {
namespace {

class ShowVerdict final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("id", id_, "The verdict's number; by default the latest", 1,
              std::numeric_limits<int>::max());
    AddCoordinatorFlag(flags, coordinator_);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, Client::Connect(coordinator_));
    ASSIGN_OR_RETURN(const v1::GetVerdictResponse stored, client->GetVerdict(id_));
    PrintVerdict(stored.verdict(), format_);
    return ExitStatusOf(stored.verdict().outcome());
  }

 private:
  int id_ = 0;
  std::string coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> VerdictCommand() { return std::make_unique<ShowVerdict>(); }

}  // namespace gpugate
