#ifndef GPUGATE_CLI_SUPPORT_COMMAND_H_
#define GPUGATE_CLI_SUPPORT_COMMAND_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "common/base/program.h"
#include "gpugate/v1/trial.pb.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// One word after `gpugate`. Results go to standard output, and everything else to standard error.
class Command {
 public:
  virtual ~Command() = default;
  virtual void Declare(Flags& flags) = 0;
  // An error is printed as one line, and exits with 2.
  virtual absl::StatusOr<ExitStatus> Run() = 0;
};

// One for each file in commands/.
std::unique_ptr<Command> AuditCommand();
std::unique_ptr<Command> BackupCommand();
std::unique_ptr<Command> BaselineCommand();
std::unique_ptr<Command> BenchCommand();
std::unique_ptr<Command> BisectCommand();
std::unique_ptr<Command> CancelCommand();
std::unique_ptr<Command> ChangesCommand();
std::unique_ptr<Command> CheckCommand();
std::unique_ptr<Command> CompareCommand();
std::unique_ptr<Command> ConvertCommand();
std::unique_ptr<Command> CredentialsCommand();
std::unique_ptr<Command> DismissCommand();
std::unique_ptr<Command> DoctorCommand();
std::unique_ptr<Command> GateCommand();
std::unique_ptr<Command> HistoryCommand();
std::unique_ptr<Command> ImportCommand();
std::unique_ptr<Command> InventoryCommand();
std::unique_ptr<Command> MigrateCommand();
std::unique_ptr<Command> NcclCommand();
std::unique_ptr<Command> KubernetesCommand();
std::unique_ptr<Command> NodesCommand();
std::unique_ptr<Command> OutliersCommand();
std::unique_ptr<Command> QualifyCommand();
std::unique_ptr<Command> ResultsCommand();
std::unique_ptr<Command> RolloutCommand();
std::unique_ptr<Command> RunCommand();
std::unique_ptr<Command> RunsCommand();
std::unique_ptr<Command> ScheduleCommand();
std::unique_ptr<Command> VerdictCommand();
std::unique_ptr<Command> VerdictsCommand();

// Flags that several commands take. Every format list starts with "table" and "json".
void AddFormatFlag(Flags& flags, std::string& format, std::vector<std::string> more_formats = {});
void AddVerdictFormatFlag(Flags& flags, std::string& format);
void AddNodesFlag(Flags& flags, std::string& selector);
void AddRunArgument(Flags& flags, int& id, bool required);
void AddTimeoutFlag(Flags& flags, absl::Duration& timeout);

// In the format "table", "json" or "csv".
void PrintResults(std::span<const v1::Trial> trials, const std::string& format);
void PrintVerdict(const v1::Verdict& verdict, const std::string& format);

class Client;
// Prints a coordinator's verdict. People get the summary of a large one, and programs all of it.
absl::StatusOr<ExitStatus> ShowVerdict(Client& client, v1::Verdict verdict,
                                       const std::string& format);

ExitStatus ExitStatusOf(v1::Outcome outcome);
// Fail if any result is a failure.
ExitStatus ExitStatusOf(std::span<const v1::Trial> trials);

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_COMMAND_H_
