#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/support/fleet_actions.h"
#include "cli/support/run_flags.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string WhenText(const v1::Schedule& schedule) {
  if (schedule.on_change()) return "on change";
  if (schedule.has_every())
    return "every " + absl::FormatDuration(absl::Seconds(schedule.every().seconds()));
  return absl::StrCat(schedule.cron(), " ",
                      schedule.time_zone().empty() ? "UTC" : schedule.time_zone());
}

std::string SchedulesText(std::span<const v1::Schedule> schedules) {
  if (schedules.empty()) return "No schedules.\n";
  Table table({"NAME", "WHEN", "NEXT", "SUITE", "GROUP", "STACK", "NODES", "AT ONCE", "DUE",
               "RUNNING", "FROM"});
  for (const v1::Schedule& schedule : schedules) {
    const v1::RunSpec& spec = schedule.spec();
    std::string next = schedule.paused() ? "paused" : "";
    if (schedule.has_next_time()) next = FormatTime(schedule.next_time());
    table.Add({schedule.name(), WhenText(schedule), next, spec.suite(), spec.group(), spec.stack(),
               spec.nodes().empty() ? "all" : spec.nodes(),
               schedule.max_nodes() == 0 ? "" : absl::StrCat(schedule.max_nodes()),
               absl::StrCat(schedule.due_nodes()), absl::StrCat(schedule.running_nodes()),
               schedule.from_file() ? "config file" : ""});
  }
  return table.Text();
}

class Schedule final : public FleetActions {
 public:
  void Declare(Flags& flags) override {
    Flags add =
        AddAction(flags, "add", "Add a schedule", [this](Client& client) { return Add(client); });
    AddName(add);
    add.Add("--cron", cron_, "Such as '0 3 * * *'");
    add.Add("--time-zone", time_zone_, "Of --cron, such as Europe/Paris [UTC]");
    add.Add("--every", every_, "Such as 6h or 7d");
    add.Add("--on-change", on_change_, "Whenever a node's stack changes");
    add.Add("--max-nodes", max_nodes_, "How many nodes run at once [all]", 1, kMostNodes);
    what_.Declare(add);
    AddAction(flags, "list", "List the schedules", [this](Client& client) { return List(client); });
    for (const bool paused : {true, false}) {
      AddName(AddAction(flags, paused ? "pause" : "resume",
                        paused ? "Start no more of its runs" : "Start them again",
                        [this, paused](Client& client) { return Pause(client, paused); }));
    }
    AddName(AddAction(flags, "remove", "Remove a schedule, and keep its results",
                      [this](Client& client) { return Remove(client); }));
  }

 private:
  void AddName(Flags flags) { flags.Add("name", name_, "The schedule's name", {.required = true}); }

  void Print(const v1::Schedule& schedule) const {
    std::cout << (json() ? Json(schedule) : SchedulesText({&schedule, 1}));
  }

  absl::Status Add(Client& client) const {
    const bool timed = every_ > absl::ZeroDuration();
    if (std::ranges::count(std::array{!cron_.empty(), timed, on_change_}, true) != 1) {
      return absl::InvalidArgumentError("choose one of --cron, --every and --on-change");
    }
    v1::AddScheduleRequest request;
    v1::Schedule& schedule = *request.mutable_schedule();
    ASSIGN_OR_RETURN(*schedule.mutable_spec(), what_.Spec());
    schedule.set_name(Printable(name_));
    schedule.set_time_zone(Printable(time_zone_));
    schedule.set_max_nodes(max_nodes_);
    if (!cron_.empty()) schedule.set_cron(Printable(cron_));
    if (timed) schedule.mutable_every()->set_seconds(absl::ToInt64Seconds(every_));
    if (on_change_) schedule.set_on_change(true);
    ASSIGN_OR_RETURN(const auto added, client.Call<v1::AddScheduleResponse>(request));
    Print(added.schedule());
    return absl::OkStatus();
  }

  absl::Status List(Client& client) const {
    ASSIGN_OR_RETURN(const auto list,
                     client.Call<v1::ListSchedulesResponse>(v1::ListSchedulesRequest()));
    std::cout << (json() ? Json(list)
                         : SchedulesText(
                               std::vector(list.schedules().begin(), list.schedules().end())));
    return absl::OkStatus();
  }

  absl::Status Pause(Client& client, bool paused) const {
    v1::PauseScheduleRequest request;
    request.set_name(Printable(name_));
    request.set_paused(paused);
    ASSIGN_OR_RETURN(const auto changed, client.Call<v1::PauseScheduleResponse>(request));
    Print(changed.schedule());
    return absl::OkStatus();
  }

  absl::Status Remove(Client& client) const {
    v1::RemoveScheduleRequest request;
    request.set_name(Printable(name_));
    ASSIGN_OR_RETURN(const auto removed, client.Call<v1::RemoveScheduleResponse>(request));
    std::cout << (json() ? Json(removed) : "The schedule " + name_ + " is removed.\n");
    return absl::OkStatus();
  }

  std::string name_;
  std::string cron_;
  std::string time_zone_;
  absl::Duration every_;
  bool on_change_ = false;
  int max_nodes_ = 0;
  RunFlags what_;
};

}  // namespace

std::unique_ptr<Command> ScheduleCommand() { return std::make_unique<Schedule>(); }

}  // namespace gpugate
