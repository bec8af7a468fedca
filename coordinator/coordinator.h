#ifndef GPUGATE_COORDINATOR_COORDINATOR_H_
#define GPUGATE_COORDINATOR_COORDINATOR_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock_interface.h"
#include "common/unique_fd.h"
#include "coordinator/exporter/exporter.h"
#include "coordinator/scheduler/registry.h"
#include "coordinator/scheduler/scheduler.h"
#include "coordinator/store/store.h"

namespace gpugate {

// The whole service without its network. Thread-safe.
class Coordinator {
 public:
  struct Options {
    std::filesystem::path state_dir;
    absl::Duration node_timeout;
    absl::Clock* clock = &absl::Clock::GetRealClock();
  };

  static absl::StatusOr<std::unique_ptr<Coordinator>> Open(const Options& options);

  // The RPCs of coordinator_service.proto.
  absl::StatusOr<v1::ListNodesResponse> ListNodes(const v1::ListNodesRequest& request);
  absl::StatusOr<v1::ListStackHistoryResponse> ListStackHistory(
      const v1::ListStackHistoryRequest& request);
  absl::StatusOr<v1::CreateRunResponse> CreateRun(const v1::CreateRunRequest& request);
  absl::StatusOr<v1::GetRunResponse> GetRun(const v1::GetRunRequest& request);
  absl::StatusOr<v1::ListRunsResponse> ListRuns(const v1::ListRunsRequest& request);
  absl::StatusOr<v1::CancelRunResponse> CancelRun(const v1::CancelRunRequest& request);
  absl::StatusOr<v1::ListTrialsResponse> ListTrials(const v1::ListTrialsRequest& request);
  absl::StatusOr<v1::AcceptBaselineResponse> AcceptBaseline(
      const v1::AcceptBaselineRequest& request);
  absl::StatusOr<v1::ListBaselinesResponse> ListBaselines(const v1::ListBaselinesRequest& request);
  absl::StatusOr<v1::PinBaselineResponse> PinBaseline(const v1::PinBaselineRequest& request);
  absl::StatusOr<v1::ListHistoryResponse> ListHistory(const v1::ListHistoryRequest& request);
  absl::StatusOr<v1::ImportRunsResponse> ImportRuns(const v1::ImportRunsRequest& request);
  absl::StatusOr<v1::GetVerdictResponse> GetVerdict(const v1::GetVerdictRequest& request);
  absl::StatusOr<v1::GateResponse> Gate(const v1::GateRequest& request);

  // One agent's stream, a message at a time. After an error the stream must be closed.
  absl::Status OnHello(const v1::Hello& hello, const std::shared_ptr<AgentLink>& link);
  absl::Status OnMessage(const std::string& node, AgentLink& link,
                         const v1::AttachRequest& message);
  void OnClosed(const std::string& node, const AgentLink& link);

  // Does what is due with the passing of time. Call it about once a second.
  absl::Status Tick();

  std::shared_ptr<Exporter> exporter() const { return exporter_; }

 private:
  Coordinator(const Options& options, UniqueFd lock, std::unique_ptr<Store> store,
              std::unique_ptr<Registry> registry);

  absl::Clock& clock_;
  const UniqueFd state_lock_;
  const std::unique_ptr<Store> store_;
  const std::unique_ptr<Registry> registry_;
  Scheduler scheduler_;
  const std::shared_ptr<Exporter> exporter_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_COORDINATOR_H_
