#include <limits>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/verdict_source.h"

namespace gpugate {
namespace {

class StoredVerdict final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("id", id_, "The verdict's number; by default the latest", 1,
              std::numeric_limits<int>::max());
    flags.Add("--node", node_, "The latest that judged this node");
    source_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(Client* const client, source_.Connect());
    v1::GetVerdictRequest request;
    request.set_id(id_);
    request.set_node(node_);
    request.set_summary(true);
    ASSIGN_OR_RETURN(const auto stored, client->Call<v1::GetVerdictResponse>(request));
    return ShowVerdict(*client, stored.verdict(), format_);
  }

 private:
  int id_ = 0;
  std::string node_;
  VerdictSource source_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> VerdictCommand() { return std::make_unique<StoredVerdict>(); }

}  // namespace gpugate
