#include <unistd.h>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "cli/support/command.h"
#include "cli/support/file_evidence.h"
#include "common/model/policy_file.h"
#include "gate/judge.h"

namespace gpugate {
namespace {

class Compare final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("baseline", baseline_, "A file of results, or a folder of them", {.required = true});
    flags.Add("candidate", candidate_, "Likewise", {.required = true});
    policy_.Declare(flags);
    files_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const v1::Policy rules, policy_.Load());
    ASSIGN_OR_RETURN(const FileEvidence read, ReadFileEvidence(files_, baseline_, candidate_));
    // The verdict has them too, and a person at a terminal should not read them twice.
    if (isatty(STDOUT_FILENO) == 0) files_.PrintNotes();
    v1::Verdict verdict =
        Judge(read.evidence, {.rules = rules, .now = absl::Now(), .allow_no_gpu = true});
    if (verdict.outcome() == v1::OUTCOME_INCONCLUSIVE && read.has_logs_of_several_hosts) {
      verdict.add_advice(
          "If a scheduler chose the hosts of these logs, --pool-hosts takes them all as trials "
          "of the same ones.");
    }
    PrintVerdict(verdict, format_);
    return ExitStatusOf(verdict.outcome());
  }

 private:
  std::string baseline_;
  std::string candidate_;
  PolicyFlags policy_;
  ResultFiles files_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> CompareCommand() { return std::make_unique<Compare>(); }

}  // namespace gpugate
