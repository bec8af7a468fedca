#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"
#include "formats/reports/nodes_text.h"

namespace gpugate {
namespace {

class Nodes final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--diff", diff_, "Show where nodes differ from the majority");
    flags.Add("--history", history_, "Show how each node's stack has changed");
    flags.Add("--remove", remove_, "Forget this offline node, and keep its results");
    AddNodesFlag(flags, selector_);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    if (diff_ && history_) return absl::InvalidArgumentError("choose either --diff or --history");
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    const bool json = format_ == "json";
    if (!remove_.empty()) {
      v1::RemoveNodeRequest request;
      request.set_node(remove_);
      ASSIGN_OR_RETURN(const auto removed, client->Call<v1::RemoveNodeResponse>(request));
      std::cout << (json ? Json(removed) : remove_ + " is removed.\n");
      return kExitPass;
    }
    if (history_) {
      v1::ListStackHistoryRequest request;
      request.set_nodes(selector_);
      ASSIGN_OR_RETURN(const std::vector<v1::StackRecord> records,
                       client->CallPages(request, &v1::ListStackHistoryResponse::mutable_records));
      v1::ListStackHistoryResponse list;
      list.mutable_records()->Assign(records.begin(), records.end());
      const std::string text = records.empty() ? "No nodes.\n" : StackHistoryTable(records).Text();
      std::cout << (json ? Json(list) : text);
      return kExitPass;
    }
    ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, client->ListNodes(selector_));
    if (diff_) {
      const v1::NodeDifferences differences = DiffNodes(nodes);
      std::cout << (json ? Json(differences) : DifferencesText(differences));
      return kExitPass;
    }
    v1::ListNodesResponse list;
    list.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    std::cout << (json ? Json(list) : NodesText(nodes));
    return kExitPass;
  }

 private:
  bool diff_ = false;
  bool history_ = false;
  std::string remove_;
  std::string selector_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NodesCommand() { return std::make_unique<Nodes>(); }

}  // namespace gpugate
