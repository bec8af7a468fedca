#ifndef GPUGATE_COMMON_RPC_RUN_PROGRESS_H_
#define GPUGATE_COMMON_RPC_RUN_PROGRESS_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/rpc/client.h"

namespace gpugate {

// A line on standard error that rewrites itself on a terminal, and is printed sparingly elsewhere.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void Show(const std::string& text);

 private:
  void Print();

  const bool on_terminal_;
  std::string wanted_;
  std::string printed_;
  absl::Time printed_at_ = absl::InfinitePast();
};

// Asks the coordinator until `is_over` says so, and rides out its restart. Cancelled if a stop
// signal is caught.
absl::Status Poll(absl::FunctionRef<absl::StatusOr<bool>()> is_over);

// Polls, and shows a run's progress, until its state is final.
absl::StatusOr<v1::Run> WaitForRun(Client& client, int id, std::string_view label);

// Why a run that has ended is not done, or OK.
absl::Status CheckDone(const v1::Run& run);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_RUN_PROGRESS_H_
