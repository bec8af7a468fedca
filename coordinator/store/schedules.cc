// The part of Store that keeps schedules, and what each has done on each node.

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "coordinator/store/statements.h"

namespace gpugate {

absl::Status Store::PutSchedule(const v1::Schedule& schedule, const Actor& actor,
                                std::string_view action) {
  return Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(
        database.Execute("INSERT INTO schedules VALUES (?, ?) "
                         "ON CONFLICT (name) DO UPDATE SET schedule = excluded.schedule",
                         {schedule.name(), &schedule}));
    return Audit(database, actor, action, schedule.name());
  });
}

absl::Status Store::RemoveSchedule(const std::string& name, const Actor& actor) {
  return Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Execute("DELETE FROM schedules WHERE name = ?", {name}));
    RETURN_IF_ERROR(database.Execute("DELETE FROM latest_verdicts WHERE schedule = ?", {name}));
    return Audit(database, actor, "remove schedule", name);
  });
}

absl::StatusOr<std::vector<v1::Schedule>> Store::ListSchedules() {
  std::vector<v1::Schedule> schedules;
  RETURN_IF_ERROR(Query("SELECT schedule FROM schedules ORDER BY name", {}, ParseInto(schedules)));
  return schedules;
}

absl::Status Store::PutScheduledRuns(const std::string& schedule,
                                     const ScheduledRuns& scheduled_runs) {
  return Write([&](Database& database) -> absl::Status {
    for (const auto& [node, scheduled] : scheduled_runs) {
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO scheduled_runs VALUES (?, ?, ?, ?, ?) ON CONFLICT (schedule, node) DO "
          "UPDATE "
          "SET occasion = excluded.occasion, runs = excluded.runs, open = excluded.open",
          {schedule, node, scheduled.occasion, absl::StrJoin(scheduled.runs, ","),
           scheduled.open ? 1 : 0}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Store::ScheduledRuns> Store::ListScheduledRuns(const std::string& schedule) {
  ScheduledRuns scheduled_runs;
  RETURN_IF_ERROR(Query("SELECT node, occasion, runs, open FROM scheduled_runs WHERE schedule = ?",
                        {schedule}, [&](const Database::Row& row) {
                          ScheduledRun& scheduled = scheduled_runs[row.Text(0)];
                          scheduled = {.occasion = row.Text(1), .open = row.Int(3) != 0};
                          for (const std::string_view word : absl::StrSplit(row.Text(2), ',')) {
                            if (int run = 0; absl::SimpleAtoi(word, &run))
                              scheduled.runs.push_back(run);
                          }
                          return absl::OkStatus();
                        }));
  return scheduled_runs;
}

}  // namespace gpugate
