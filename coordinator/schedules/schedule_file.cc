#include "coordinator/schedules/schedule_file.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/durations.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/model/suite_file.h"
#include "coordinator/schedules/schedule_manager.h"

namespace gpugate {
namespace {

absl::Status ReadTiming(const std::string& key, const Yaml& value, const std::string& text,
                        v1::Schedule& schedule) {
  if (key == "on_change") {
    bool on = false;
    if (!absl::SimpleAtob(text, &on)) return value.Error("on_change is true or false");
    if (!on) return absl::OkStatus();
  }
  if (schedule.when_case() != v1::Schedule::WHEN_NOT_SET) {
    return value.Error("a schedule has only one of cron, every and on_change");
  }
  if (key == "on_change") schedule.set_on_change(true);
  if (key == "cron") schedule.set_cron(text);
  if (key != "every") return absl::OkStatus();
  const std::optional<absl::Duration> interval = ParseDuration(text);
  if (!interval)
    return value.Error(absl::StrCat("\"", text, "\" is not a duration such as 6h or 7d"));
  schedule.mutable_every()->set_seconds(absl::ToInt64Seconds(*interval));
  return absl::OkStatus();
}

absl::Status ReadScalar(const std::string& key, const Yaml& value, v1::Schedule& schedule) {
  ASSIGN_OR_RETURN(const std::string raw, value.Text());
  const std::string text = Printable(raw);
  v1::RunSpec& spec = *schedule.mutable_spec();
  if (key == "cron" || key == "every" || key == "on_change")
    return ReadTiming(key, value, text, schedule);
  if (key == "name") schedule.set_name(text);
  if (key == "time_zone") schedule.set_time_zone(text);
  if (key == "nodes") spec.set_nodes(text);
  if (key == "stack") spec.set_stack(text);
  if (key == "group") spec.set_group(text);
  if (key != "trials" && key != "max_nodes") return absl::OkStatus();
  int count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 0) {
    return value.Error(absl::StrCat(key, " \"", text, "\" is not a count"));
  }
  if (key == "trials") spec.set_trials(count);
  if (key == "max_nodes") schedule.set_max_nodes(count);
  return absl::OkStatus();
}

absl::StatusOr<v1::Schedule> ReadSchedule(const Yaml& yaml, const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const auto entries,
                   yaml.Entries({"name", "cron", "every", "on_change", "time_zone", "suite",
                                 "benchmarks", "nodes", "stack", "trials", "group", "max_nodes"}));
  v1::Schedule schedule;
  for (const auto& [key, value] : entries) {
    if (key == "suite") {
      ASSIGN_OR_RETURN(const std::string word, value.Text());
      const absl::StatusOr<Suite> suite = FindSuite(word, folder);
      if (!suite.ok()) return value.Error(suite.status().message());
      suite->PutInto(*schedule.mutable_spec());
      continue;
    }
    if (key != "benchmarks") {
      RETURN_IF_ERROR(ReadScalar(key, value, schedule));
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> patterns, value.Texts());
    for (const std::string& pattern : patterns)
      schedule.mutable_spec()->add_benchmarks(Printable(pattern));
  }
  if (const absl::Status checked = CompleteAndCheck(schedule); !checked.ok())
    return yaml.Error(checked.message());
  return schedule;
}

}  // namespace

absl::StatusOr<std::vector<v1::Schedule>> LoadSchedules(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Load(file));
  ASSIGN_OR_RETURN(const auto sections, yaml.Entries({"schedules"}));
  std::vector<v1::Schedule> schedules;
  for (const auto& [key, list] : sections) {
    for (const Yaml& item : list.Items()) {
      ASSIGN_OR_RETURN(v1::Schedule schedule, ReadSchedule(item, file.parent_path()));
      if (std::ranges::count(schedules, schedule.name(), &v1::Schedule::name) > 0) {
        return item.Error(absl::StrCat("the name \"", schedule.name(), "\" is taken"));
      }
      schedules.push_back(std::move(schedule));
    }
  }
  return schedules;
}

}  // namespace gpugate
