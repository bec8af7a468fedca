#include "common/rpc/run_progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/base/phrases.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

constexpr absl::Duration kLogInterval = absl::Seconds(5);
constexpr absl::Duration kOutagePatience = absl::Minutes(2);

std::string Describe(const v1::Run& run, std::string_view label) {
  int trials = 0;
  int failures = 0;
  int unfinished = 0;
  std::string_view laggard;
  const v1::Task* held_up = nullptr;
  for (const v1::Task& task : run.tasks()) {
    trials += task.trials_done();
    failures += task.failed_results();
    if (task.state() >= v1::RUN_STATE_DONE) continue;
    if (++unfinished == 1) laggard = task.node();
    if (!task.error().empty()) held_up = &task;
  }
  std::string text =
      absl::StrFormat("%s: %d of %d trials", label, trials, run.spec().trials() * run.tasks_size());
  if (failures > 0) absl::StrAppend(&text, ", ", Counted(failures, "failed result"));
  if (held_up != nullptr) {
    absl::StrAppend(&text, ", ", held_up->node(), " is ", held_up->error());
  } else if (run.state() == v1::RUN_STATE_QUEUED) {
    text += ", queued";
  } else if (run.tasks_size() > 1 && unfinished > 0) {
    absl::StrAppend(&text, ", waiting for ",
                    unfinished == 1 ? laggard : Counted(unfinished, "node"));
  }
  return text;
}

// From the pace of the trials so far.
class TimeLeft {
 public:
  // Empty until it is known, and if it is too short to matter.
  std::string Describe(const v1::Run& run) {
    int done = 0;
    for (const v1::Task& task : run.tasks()) done += task.trials_done();
    if (done_at_start_ < 0 || run.state() == v1::RUN_STATE_QUEUED) {
      done_at_start_ = done_ = done;
      start_ = SteadyNow();
    }
    if (std::exchange(done_, done) == done) return text_;
    const absl::Duration left = (SteadyNow() - start_) / (done - done_at_start_) *
                                ((run.spec().trials() * run.tasks_size()) - done);
    return text_ =
               left < absl::Seconds(1) ? "" : absl::StrCat(", about ", FormatAge(left), " left");
  }

 private:
  absl::Time start_;
  int done_at_start_ = -1;
  int done_ = 0;
  std::string text_;
};

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  Print();
  if (on_terminal_ && !printed_.empty()) std::cerr << '\n';
}

void ProgressLine::Show(const std::string& text) {
  wanted_ = text;
  if (on_terminal_ || SteadyNow() - printed_at_ >= kLogInterval) Print();
}

void ProgressLine::Print() {
  if (wanted_ == printed_) return;
  std::cerr << (on_terminal_ ? "\r\x1b[K" + wanted_ : wanted_ + "\n");
  printed_ = wanted_;
  printed_at_ = SteadyNow();
}

absl::Status Poll(absl::FunctionRef<absl::StatusOr<bool>()> is_over) {
  absl::Time last_answer = SteadyNow();
  while (!StopRequested()) {
    const absl::StatusOr<bool> over = is_over();
    if (over.ok()) {
      if (*over) return absl::OkStatus();
      last_answer = SteadyNow();
    } else if (!absl::IsUnavailable(over.status()) ||
               SteadyNow() - last_answer >= kOutagePatience) {
      return over.status();
    }
    absl::SleepFor(absl::Milliseconds(50));
  }
  return absl::CancelledError("interrupted");
}

absl::StatusOr<v1::Run> WaitForRun(Client& client, int id, std::string_view label) {
  ProgressLine line;
  TimeLeft time_left;
  absl::StatusOr<v1::Run> run;
  RETURN_IF_ERROR(Poll([&]() -> absl::StatusOr<bool> {
    // Each answer lists every node, so a large fleet is asked less often.
    if (run.ok()) absl::SleepFor(absl::Milliseconds(run->tasks_size()));
    run = client.GetRun(id);
    if (absl::IsUnavailable(run.status()))
      line.Show(absl::StrCat(label, ": waiting for the coordinator to come back"));
    RETURN_IF_ERROR(run.status());
    line.Show(Describe(*run, label) + time_left.Describe(*run));
    return run->state() >= v1::RUN_STATE_DONE;
  }));
  return run;
}

absl::Status CheckDone(const v1::Run& run) {
  if (run.state() == v1::RUN_STATE_DONE) return absl::OkStatus();
  const auto first = std::ranges::find(run.tasks(), v1::RUN_STATE_INCOMPLETE, &v1::Task::state);
  if (first == run.tasks().end()) {
    return absl::CancelledError(absl::StrFormat("run %d was cancelled", run.id()));
  }
  const auto others =
      std::ranges::count(run.tasks(), v1::RUN_STATE_INCOMPLETE, &v1::Task::state) - 1;
  return absl::AbortedError(
      absl::StrFormat("run %d is incomplete on %s%s: %s", run.id(), first->node(),
                      others > 0 ? " and " + Counted(others, "other node") : "", first->error()));
}

}  // namespace gpugate
