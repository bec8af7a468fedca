#ifndef GPUGATE_CLI_CLIENT_H_
#define GPUGATE_CLI_CLIENT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// The coordinator's API, with paging done and gRPC kept out of sight.
class Client {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& address);

  virtual ~Client() = default;

  virtual absl::StatusOr<std::vector<v1::Node>> ListNodes(const std::string& selector) = 0;
  virtual absl::StatusOr<std::vector<v1::StackRecord>> ListStackHistory(
      const std::string& selector) = 0;
  virtual absl::StatusOr<v1::Run> CreateRun(const v1::RunSpec& spec) = 0;
  // Zero means the latest.
  virtual absl::StatusOr<v1::Run> GetRun(int id) = 0;
  // Newest first.
  virtual absl::StatusOr<std::vector<v1::Run>> ListRuns(size_t most) = 0;
  virtual absl::StatusOr<v1::Run> CancelRun(int id) = 0;
  virtual absl::StatusOr<std::vector<v1::Trial>> ListTrials(int run) = 0;
  virtual absl::StatusOr<v1::AcceptBaselineResponse> AcceptBaseline(
      const v1::AcceptBaselineRequest& request) = 0;
  virtual absl::StatusOr<std::vector<v1::Baseline>> ListBaselines(const std::string& selector) = 0;
  virtual absl::StatusOr<v1::PinBaselineResponse> PinBaseline(
      const v1::PinBaselineRequest& request) = 0;
  virtual absl::StatusOr<std::vector<v1::HistorySeries>> ListHistory(
      const v1::ListHistoryRequest& request) = 0;
  virtual absl::StatusOr<v1::ImportRunsResponse> ImportRuns(
      const v1::ImportRunsRequest& request) = 0;
  virtual absl::StatusOr<v1::GetVerdictResponse> GetVerdict(int id) = 0;
  virtual absl::StatusOr<v1::GateResponse> Gate(const v1::GateRequest& request) = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_CLIENT_H_
