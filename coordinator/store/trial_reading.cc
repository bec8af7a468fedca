// The part of Store that reads trials, whole or as their summaries.

#include <algorithm>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/results.h"
#include "coordinator/store/statements.h"
#include "gate/side.h"

namespace gpugate {
namespace {

int LimitFor(int most) { return most > 0 ? most : std::numeric_limits<int>::max(); }

absl::Status DamagedTrial() { return absl::DataLossError("the database holds a damaged trial"); }

}  // namespace

absl::StatusOr<Store::SharedLayout> Store::CacheLayout(
    const std::string& key, absl::FunctionRef<absl::StatusOr<std::string>()> load) {
  constexpr size_t kMostLayouts = 64;
  {
    const absl::MutexLock lock(mutex_);
    if (const auto known = layouts_.find(key); known != layouts_.end()) return known->second;
  }
  ASSIGN_OR_RETURN(const std::string bytes, load());
  ASSIGN_OR_RETURN(const SharedLayout layout, UnpackLayout(bytes), DamagedTrial());
  const absl::MutexLock lock(mutex_);
  if (layouts_.size() >= kMostLayouts) layouts_.clear();
  return layouts_.try_emplace(key, layout).first->second;
}

absl::StatusOr<Store::SharedLayout> Store::GetLayout(int id) {
  return CacheLayout(absl::StrCat(id), [&]() -> absl::StatusOr<std::string> {
    std::vector<std::string> found;
    RETURN_IF_ERROR(Query("SELECT layout FROM layouts WHERE id = ?", {id}, TextInto(found)));
    return found.empty() ? "" : found.front();
  });
}

absl::StatusOr<v1::Trial> Store::GetTrial(int run, const std::string& node, int number) {
  std::optional<std::string> stored;
  std::string summary;
  int layout = 0;
  RETURN_IF_ERROR(
      Query("SELECT trial, is_packed, layout, summary FROM trials LEFT JOIN trial_summaries USING "
            "(run, node, number) "
            "WHERE run = ? AND node = ? AND number = ?",
            {run, node, number}, [&](const Database::Row& row) {
              stored = row.Text(0);
              layout = row.Int(1) != 0 ? row.Int(2) : 0;
              summary = row.Text(3);
              return absl::OkStatus();
            }));
  if (!stored)
    return absl::AbortedError(absl::StrCat("run ", run, " was removed while it was being read"));
  v1::Trial trial;
  if (layout == 0)
    return trial.ParseFromString(*stored) ? absl::StatusOr<v1::Trial>(std::move(trial))
                                          : DamagedTrial();
  ASSIGN_OR_RETURN(const SharedLayout shared, GetLayout(layout));
  ASSIGN_OR_RETURN(trial, Unpack(shared, summary, *stored), DamagedTrial());
  return trial;
}

absl::StatusOr<std::vector<v1::Trial>> Store::ListTrials(int run, const TrialCursor& after) {
  constexpr size_t kPageBytes = size_t{2} << 20U;
  std::vector<TrialCursor> keys;
  RETURN_IF_ERROR(
      Query("SELECT node, number FROM trials WHERE run = ? AND (node, number) > (?, ?) ORDER BY "
            "node, number LIMIT 64",
            {run, after.node, after.number}, [&](const Database::Row& row) {
              keys.push_back({row.Text(0), row.Int(1)});
              return absl::OkStatus();
            }));
  std::vector<v1::Trial> trials;
  size_t bytes = 0;
  for (auto key = keys.begin(); key != keys.end() && bytes <= kPageBytes; ++key) {
    ASSIGN_OR_RETURN(trials.emplace_back(), GetTrial(run, key->node, key->number));
    bytes += trials.back().ByteSizeLong();
  }
  return trials;
}

absl::Status Store::ReadRun(int run, absl::FunctionRef<void(v1::Trial)> use) {
  for (TrialCursor cursor;;) {
    ASSIGN_OR_RETURN(std::vector<v1::Trial> page, ListTrials(run, cursor));
    if (page.empty()) return absl::OkStatus();
    cursor = {.node = page.back().node(), .number = page.back().number()};
    for (v1::Trial& trial : page) use(std::move(trial));
  }
}

absl::Status Store::ReadTrials(const TrialSet& set, int most,
                               absl::FunctionRef<void(const v1::Trial&)> use) {
  std::vector<int> numbers;
  RETURN_IF_ERROR(
      Query("SELECT number FROM trials WHERE run = ? AND node = ? AND stack = ? ORDER BY number "
            "DESC LIMIT ?",
            {set.run, set.node, set.stack_id, LimitFor(most)}, IntInto(numbers)));
  std::ranges::reverse(numbers);
  for (const int number : numbers) {
    ASSIGN_OR_RETURN(const v1::Trial trial, GetTrial(set.run, set.node, number));
    use(trial);
  }
  return absl::OkStatus();
}

absl::Status Store::ReadSummaries(const TrialSet& set, int most,
                                  absl::FunctionRef<absl::Status(const TrialSummary&)> use) {
  struct Stored {
    int number = 0;
    int layout = 0;
    std::string summary;
  };
  std::vector<Stored> rows;
  // A trial's stack lies among its samples on the disk, so it is read only if the run had another.
  RETURN_IF_ERROR(
      Query("SELECT number, layout, summary FROM trials "
            "LEFT JOIN trial_summaries USING (run, node, number) "
            "WHERE run = ?1 AND node = ?2 AND (NOT EXISTS ("
            "  SELECT 1 FROM trial_sets WHERE run = ?1 AND node = ?2 AND stack != ?3"
            ") OR stack = ?3) ORDER BY number DESC LIMIT ?4",
            {set.run, set.node, set.stack_id, LimitFor(most)}, [&](const Database::Row& row) {
              rows.push_back({row.Int(0), row.Int(1), row.Text(2)});
              return absl::OkStatus();
            }));
  std::ranges::reverse(rows);
  TrialSummary summary;
  for (Stored& row : rows) {
    SharedLayout layout;
    if (row.layout != 0) {
      ASSIGN_OR_RETURN(layout, GetLayout(row.layout));
    } else {
      // An earlier release stored it, and its turn to be summarised is yet to come.
      ASSIGN_OR_RETURN(const v1::Trial trial, GetTrial(set.run, set.node, row.number));
      if (!std::ranges::all_of(trial.measurements(), IsWellFormed)) return DamagedTrial();
      PackedTrial packed = Pack(trial, Precision::kExact);
      ASSIGN_OR_RETURN(layout, CacheLayout(packed.layout_digest, [&] { return packed.layout; }));
      row.summary = std::move(packed.summary);
    }
    if (!UnpackSummary(layout, row.summary, summary).ok()) return DamagedTrial();
    RETURN_IF_ERROR(use(summary));
  }
  return absl::OkStatus();
}

absl::Status Store::AddToSide(const TrialSet& set, int most, Side& side) {
  return ReadSummaries(set, most, [&](const TrialSummary& summary) -> absl::Status {
    if (summary.trial.pair() == 0) {
      side.Add(summary);
      return absl::OkStatus();
    }
    // The halves of a pair are compared sample by sample.
    ASSIGN_OR_RETURN(const v1::Trial trial, GetTrial(set.run, set.node, summary.trial.number()));
    side.Add(trial);
    return absl::OkStatus();
  });
}

}  // namespace gpugate
