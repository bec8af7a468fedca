#include "coordinator/access/access.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gpugate {

absl::StatusOr<std::unique_ptr<Access>> Access::Open(std::filesystem::path tokens_file) {
  auto access = absl::WrapUnique(new Access(std::move(tokens_file)));
  RETURN_IF_ERROR(access->Reload());
  return access;
}

Access::Access(std::filesystem::path tokens_file) : file_(std::move(tokens_file)) {}

absl::Status Access::Reload() {
  if (file_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string text, ReadFile(file_));
  const absl::MutexLock lock(mutex_);
  if (text == text_ && !tokens_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Tokens tokens, ParseTokens(text, file_));
  LOG(INFO) << "read " << Counted(tokens.size(), "token") << " from " << file_.string();
  tokens_ = std::move(tokens);
  text_ = std::move(text);
  return absl::OkStatus();
}

absl::StatusOr<Caller> Access::Authorise(std::string_view token, Role role) const {
  if (file_.empty()) return Caller{.name = "local"};
  if (token.empty()) {
    return absl::UnauthenticatedError(
        "the coordinator wants a token; pass --token-file, or set GPUGATE_TOKEN_FILE");
  }
  // The look-up's timing reveals only something about the hash, which does not help to guess a
  // token.
  const std::string hash = Digest(token);
  const absl::MutexLock lock(mutex_);
  const auto found = tokens_.find(hash);
  if (found == tokens_.end())
    return absl::UnauthenticatedError("the coordinator does not know that token");
  const Caller& caller = found->second;
  if (caller.role == role || (caller.role == Role::kOperator && role == Role::kViewer))
    return caller;
  std::string_view needed = role == Role::kAgent ? "an agent's" : "an operator's";
  if (role == Role::kViewer) needed = "a viewer's or an operator's";
  return absl::PermissionDeniedError(
      absl::StrCat("that takes ", needed, " token, which \"", caller.name, "\" is not"));
}

absl::Status Access::Admit(const Caller& caller, absl::Time now) {
  const absl::Duration cost = absl::Seconds(1) / kCallsPerSecond;
  const absl::MutexLock lock(mutex_);
  absl::Time& paid_until = paid_until_[caller.name];
  const absl::Time after = std::max(paid_until, now) + cost;
  if (after - now > kBurst * cost) {
    return absl::ResourceExhaustedError(absl::StrCat("\"", caller.name, "\" is past the limit of ",
                                                     kCallsPerSecond,
                                                     " calls a second; slow down"));
  }
  paid_until = after;
  return absl::OkStatus();
}

}  // namespace gpugate
