#include <iostream>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/rpc/client.h"
#include "formats/readers/result_files.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"

namespace gpugate {
namespace {

// An import is one request, which is what makes it all or nothing.
constexpr size_t kLargestImport = size_t{60} << 20U;

class Import final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("file", paths_, "Files of results, or folders of them", /*required=*/true);
    flags.Add("--node", node_, "The node of results that name none");
    files_.Declare(flags);
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    v1::ImportRunsRequest request;
    std::map<int, int> positions;  // By the reader's number for the run.
    std::vector<std::string> sources;
    size_t bytes = 0;
    files_.SplitRunsByDay();
    RETURN_IF_ERROR(
        files_.Read(paths_, [&](const v1::Trial& trial, const std::filesystem::path& file) {
          bytes += trial.ByteSizeLong() + node_.size();
          if (bytes > kLargestImport) return;
          const auto [position, is_new] = positions.try_emplace(trial.run(), request.runs_size());
          if (is_new) {
            request.add_runs();
            sources.push_back(file);
          }
          v1::Trial& copy = *request.mutable_runs(position->second)->add_trials() = trial;
          if (copy.node().empty()) copy.set_node(node_);
          // Or a live trial of the node, which knows its GPUs by UUID, would find these lost.
          if (IsFromNcclLog(copy)) {
            for (v1::Gpu& gpu : *copy.mutable_gpus()) gpu.set_hidden(true);
          }
        }));
    files_.PrintNotes();
    if (bytes > kLargestImport) {
      return absl::ResourceExhaustedError(
          "one import holds up to 60 MiB of trials; import fewer files at a time");
    }
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    ASSIGN_OR_RETURN(const v1::ImportRunsResponse response,
                     client->Call<v1::ImportRunsResponse>(request));
    Table table({"RUN", "TRIALS", "STATE", "FROM"});
    for (int i = 0; i < std::min(response.runs_size(), request.runs_size()); ++i) {
      table.Add({absl::StrCat(response.runs(i).id()), absl::StrCat(request.runs(i).trials_size()),
                 response.runs(i).added() ? "imported" : "already there", sources[i]});
    }
    std::cout << (format_ == "json" ? Json(response) : table.Text());
    return kExitPass;
  }

 private:
  std::vector<std::string> paths_;
  std::string node_ = "imported";
  ResultFiles files_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> ImportCommand() { return std::make_unique<Import>(); }

}  // namespace gpugate
