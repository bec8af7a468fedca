#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/report/json.h"
#include "cli/report/table.h"
#include "cli/report/values.h"
#include "common/text.h"

namespace gpugate {
namespace {

std::string NodesText(const std::vector<v1::Node>& nodes) {
  if (nodes.empty()) return "No nodes.\n";
  Table table({"NODE", "STATE", "GPUS", "DRIVER", "CUDA", "CUBLAS", "NCCL", "LABELS"});
  std::string problems;
  for (const v1::Node& node : nodes) {
    const v1::Inventory& inventory = node.inventory();
    const auto version = [&](const char* component) {
      const auto& versions = inventory.default_stack().versions();
      return versions.contains(component) ? versions.at(component) : "-";
    };
    table.Add({node.name(),
               node.online() ? "online" : "offline since " + FormatTime(node.last_seen_time()),
               FormatGpus(inventory.gpus()), version("driver"), version("cuda"), version("cublas"),
               version("nccl"), FormatFacts(node.labels(), "=", ",")});
    if (!inventory.cuda_error().empty()) {
      absl::StrAppend(&problems, Printable(node.name() + ": " + inventory.cuda_error()), "\n");
    }
  }
  return table.Text() + (problems.empty() ? "" : "\n" + problems);
}

class Nodes final : public Command {
 public:
  void Declare(Flags& flags) override {
    AddNodesFlag(flags, selector_);
    AddCoordinatorFlag(flags, coordinator_);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, Client::Connect(coordinator_));
    ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, client->ListNodes(selector_));
    v1::ListNodesResponse list;
    list.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    std::cout << (format_ == "json" ? Json(list) : NodesText(nodes));
    return kExitPass;
  }

 private:
  std::string selector_;
  std::string coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NodesCommand() { return std::make_unique<Nodes>(); }

}  // namespace gpugate
