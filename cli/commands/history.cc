#include <iostream>

#include "absl/status/status_macros.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/period_flags.h"
#include "common/rpc/client.h"
#include "formats/reports/history_text.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class History final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("benchmark", benchmark_, "A name or a pattern", {.required = true});
    flags.Add("--limit", limit_,
              "How many of each node's latest runs to show; 30 unless --since is given", 1,
              kMostRuns);
    AddNodesFlag(flags, selector_);
    coordinator_.Declare(flags);
    period_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    v1::ListHistoryRequest request;
    request.set_benchmark(benchmark_);
    request.set_nodes(selector_);
    RETURN_IF_ERROR(period_.PutInto(request));
    request.set_runs(limit_ == 0 && request.has_since() ? kMostRuns : limit_);
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    // People are shown only the first few, so the rest of a fleet is not read for them.
    const size_t most = format_ == "json" ? std::numeric_limits<size_t>::max() : kMostPlots + 1;
    ASSIGN_OR_RETURN(const std::vector<v1::HistorySeries> series,
                     client->CallPages(request, &v1::ListHistoryResponse::mutable_series, most));
    if (series.empty())
      return absl::NotFoundError("no stored result matches \"" + benchmark_ + "\"");
    v1::ListHistoryResponse list;
    list.mutable_series()->Assign(series.begin(), series.end());
    std::cout << (format_ == "json" ? Json(list) : HistoryText(series));
    return kExitPass;
  }

 private:
  static constexpr int kMostRuns = 1000;

  std::string benchmark_;
  int limit_ = 0;
  std::string selector_;
  CoordinatorFlags coordinator_;
  PeriodFlags period_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> HistoryCommand() { return std::make_unique<History>(); }

}  // namespace gpugate
