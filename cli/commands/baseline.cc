#include <functional>
#include <iostream>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/fleet_actions.h"
#include "common/base/text.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

// Nodes that share a baseline share a line.
std::string BaselinesText(const std::vector<v1::Baseline>& baselines) {
  if (baselines.empty()) return "No baselines.\n";
  std::map<Table::Row, std::set<std::string>> nodes;
  for (const v1::Baseline& baseline : baselines) {
    nodes[{baseline.name(), baseline.suite(), absl::StrCat(baseline.run()),
           FormatTime(baseline.accept_time()), baseline.pinned() ? "pinned" : "",
           FormatFacts(baseline.stack().versions(), " ", ", ")}]
        .insert(baseline.node());
  }
  Table table({"NAME", "SUITE", "RUN", "ACCEPTED", "PINNED", "STACK", "NODES"});
  for (const auto& [cells, names] : nodes) {
    Table::Row row = cells;
    row.push_back(FormatSome(names));
    table.Add(row);
  }
  return table.Text();
}

class Baseline final : public FleetActions {
 public:
  void Declare(Flags& flags) override {
    Flags accept = AddAction(flags, "accept", "Make a run the baseline of its nodes",
                             [this](Client& client) { return Accept(client); });
    AddRunArgument(accept, id_, /*required=*/false);
    accept.Add("--name", name_, "Selected later as baseline=NAME");
    accept.Add("--with-failures", with_failures_, "Even on nodes where some results are failures");

    AddNodesFlag(accept, selector_);

    Flags list = AddAction(flags, "list", "List the baselines in force",
                           [this](Client& client) { return List(client); });
    AddNodesFlag(list, selector_);
    for (const bool pinned : {true, false}) {
      Flags pin =
          AddAction(flags, pinned ? "pin" : "unpin",
                    pinned ? "Keep a baseline from being replaced" : "Let it be replaced again",
                    [this, pinned](Client& client) { return Pin(client, pinned); });
      pin.Add("name", name_, "The baseline");
      AddNodesFlag(pin, selector_);
    }
  }

 private:
  absl::Status Accept(Client& client) const {
    v1::AcceptBaselineRequest request;
    request.set_run(id_);
    request.set_nodes(selector_);
    request.set_name(name_);
    request.set_allow_failures(with_failures_);
    ASSIGN_OR_RETURN(const v1::AcceptBaselineResponse accepted,
                     client.Call<v1::AcceptBaselineResponse>(request));
    ASSIGN_OR_RETURN(const v1::Run run, client.GetRun(accepted.run()));
    if (accepted.nodes().empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "run ", run.id(), " can be no node's baseline: each has a pinned one, did not finish it",
          with_failures_ ? "" : ", or had failures, which --with-failures accepts"));
    }
    std::cout << (json() ? Json(accepted)
                         : absl::StrCat("Run ", run.id(), " is now the baseline \"", name_,
                                        "\" of ", accepted.nodes_size(), " of its ",
                                        Counted(run.tasks_size(), "node"), ".\n"));
    return absl::OkStatus();
  }

  absl::Status List(Client& client) const {
    v1::ListBaselinesRequest request;
    request.set_nodes(selector_);
    ASSIGN_OR_RETURN(const std::vector<v1::Baseline> baselines,
                     client.CallPages(request, &v1::ListBaselinesResponse::mutable_baselines));
    v1::ListBaselinesResponse list;
    list.mutable_baselines()->Assign(baselines.begin(), baselines.end());
    std::cout << (json() ? Json(list) : BaselinesText(baselines));
    return absl::OkStatus();
  }

  absl::Status Pin(Client& client, bool pinned) const {
    v1::PinBaselineRequest request;
    request.set_name(name_);
    request.set_nodes(selector_);
    request.set_pinned(pinned);
    ASSIGN_OR_RETURN(const v1::PinBaselineResponse response,
                     client.Call<v1::PinBaselineResponse>(request));
    std::cout << (json() ? Json(response)
                         : absl::StrCat("The baseline \"", name_, "\" is ",
                                        pinned ? "pinned" : "unpinned", " on ",
                                        Counted(response.nodes_size(), "node"), ".\n"));
    return absl::OkStatus();
  }

  int id_ = 0;
  std::string name_ = "default";
  bool with_failures_ = false;
  std::string selector_;
};

}  // namespace

std::unique_ptr<Command> BaselineCommand() { return std::make_unique<Baseline>(); }

}  // namespace gpugate
