#include "cli/support/verdict_source.h"

#include <filesystem>

#include "absl/status/status_macros.h"
#include "coordinator/store/store.h"

namespace gpugate {

void VerdictSource::Declare(Flags& flags) {
  flags.Add("--local", local_, "Read what gpugate check has stored on this machine");
  flags.Add("--state-dir", state_dir_, "Likewise, where check was given this folder");
  coordinator_.Declare(flags);
}

absl::StatusOr<Client*> VerdictSource::Connect() {
  if (!local_ && state_dir_.empty()) {
    ASSIGN_OR_RETURN(remote_, coordinator_.Connect());
    return remote_.get();
  }
  if (state_dir_.empty()) {
    ASSIGN_OR_RETURN(state_dir_, DefaultStateDir());
  }
  std::error_code ignored;
  if (!std::filesystem::exists(std::filesystem::path(state_dir_) / kDatabaseFile, ignored))
    return absl::NotFoundError("gpugate check has stored nothing in " + state_dir_);
  ASSIGN_OR_RETURN(embedded_, EmbeddedCluster::StartWithoutAgent(state_dir_));
  return &embedded_->client();
}

}  // namespace gpugate
