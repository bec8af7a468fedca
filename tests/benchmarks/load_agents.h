#ifndef GPUGATE_TESTS_BENCHMARKS_LOAD_AGENTS_H_
#define GPUGATE_TESTS_BENCHMARKS_LOAD_AGENTS_H_

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "common/rpc/endpoint.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Pretend agents with eight GPUs, each on a gRPC connection of its own. They beat and reconnect as
// real ones do, and answer an assignment at once with recorded trials.
class LoadAgents {
 public:
  LoadAgents(Endpoint endpoint, int count, const std::string& recording);
  ~LoadAgents();

  // For the trials from now on.
  void set_driver(int version) { driver_ = version; }

  void set_slowdown(double fraction) { slowdown_ = fraction; }

  // While it is not, agents back off without dialling. A refused call costs a coordinator nothing,
  // and would take the cores from one that is starting.
  void set_listening(bool is_listening) { is_listening_ = is_listening; }

  int registered() const { return registered_; }
  int64_t receipts() const { return receipts_; }
  int measurements_per_trial() const { return trials_.front().measurements_size(); }

 private:
  class Stream;
  struct Agent;

  void Tend(Agent& agent, absl::Time now);

  const Endpoint endpoint_;
  const Secrets secrets_;
  const std::vector<v1::Trial> trials_;
  std::atomic<int> driver_ = 0;
  std::atomic<double> slowdown_ = 0;
  std::atomic<bool> is_listening_ = true;
  std::atomic<int> registered_ = 0;
  std::atomic<int> reporting_ = 0;
  std::atomic<int64_t> receipts_ = 0;
  std::vector<Agent> agents_;
  std::jthread thread_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_BENCHMARKS_LOAD_AGENTS_H_
