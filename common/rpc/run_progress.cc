#include "common/rpc/run_progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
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

absl::StatusOr<v1::Run> WaitForRun(Client& client, int id, std::string_view label) {
  ProgressLine line;
  absl::Time last_answer = SteadyNow();
  while (!StopRequested()) {
    absl::StatusOr<v1::Run> run = client.GetRun(id);
    if (run.ok()) {
      last_answer = SteadyNow();
      line.Show(Describe(*run, label));
      if (run->state() >= v1::RUN_STATE_DONE) return run;
    } else if (absl::IsUnavailable(run.status()) && SteadyNow() - last_answer < kOutagePatience) {
      line.Show(absl::StrCat(label, ": waiting for the coordinator to come back"));
    } else {
      return run;
    }
    // Each answer lists every node, so a large fleet is asked less often.
    absl::SleepFor(absl::Milliseconds(50 + (run.ok() ? run->tasks_size() : 0)));
  }
  return absl::CancelledError("interrupted");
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
