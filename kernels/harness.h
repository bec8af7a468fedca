#ifndef GPUGATE_KERNELS_HARNESS_H_
#define GPUGATE_KERNELS_HARNESS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/device.h"
#include "kernels/cuda/handles.h"
#include "kernels/libraries/nccl.h"

namespace gpugate {

using Samples = std::vector<double>;

// All ones is a NaN in every floating-point type.
inline constexpr int kPoison = 0xff;

// The memory that a workload writes.
struct Output {
  std::span<std::byte> bytes;
  bool on_host = false;
};

enum class Timer {
  kGpuEvents,  // On the device's stream. Work on other streams must be joined back to it.
  kHostClock,  // For what the host pays. The workload synchronises as it sees fit.
};

// Something to time, and how to tell that it was done right.
struct Workload {
  Timer timer = Timer::kGpuEvents;
  int warm_ups = 2;  // Untimed samples.
  int samples = 10;
  int calls_per_sample = 1;
  // Holds the stream until the calls are queued, so that the GPU's time is measured and not the
  // host's cost of queueing them.
  bool queue_ahead = false;
  // Bytes or operations in one call, to report a rate. Without it, a sample is seconds per call.
  std::optional<double> work;
  Output output;
  std::function<absl::Status()> call;
  // For a workload whose calls overwrite their input: makes an output that can be verified.
  std::function<absl::Status()> redo;
  // Compares the output with an independent reference. Never timed.
  std::function<absl::Status()> verify;
};

// Owns warm-up, timing and verification, so that a benchmark is only its inputs and a Workload.
class Harness {
 public:
  // See gpugate.v1.Iterations.
  struct Iterations {
    int timed = 0;
    int warm_up = 0;
    int verified = 0;
  };

  struct Context {
    std::string gpu;  // A UUID; empty for a host benchmark.
    uint64_t seed = 0;
    Communicator::Group group;
    absl::Time deadline;  // For the other ranks, by SteadyNow.
    Iterations iterations;
  };

  // Called between the last sample and the verifier.
  using OutputHook = std::function<void(const Output&)>;

  explicit Harness(OutputHook before_verifying);

  // Sets the scene for the next benchmark. A harness serves one GPU for life.
  absl::Status Prepare(Context context);

  uint64_t seed() const { return context_.seed; }
  const Iterations& iterations() const { return context_.iterations; }
  bool device_is_open() const { return device_ != nullptr; }

  // Both are made on first use and owned by the harness.
  absl::StatusOr<Device*> GetDevice();
  absl::StatusOr<Communicator*> GetCommunicator();

  // Device memory that outlives the benchmark, until the next call. Freeing memory waits for the
  // GPU, which a rank that has been left waiting must not do.
  absl::StatusOr<std::byte*> GetScratch(size_t bytes);

  // Warms up, poisons the output so that only timed calls can satisfy the verifier, takes the
  // samples, and verifies.
  absl::StatusOr<Samples> Measure(const Workload& workload);

 private:
  absl::Status Poison(const Output& output);
  absl::Status Drain() const;
  absl::Status Hold();
  absl::StatusOr<Samples> TimeWithEvents(const Workload& workload);

  OutputHook before_verifying_;
  Context context_;
  std::unique_ptr<Device> device_;
  DeviceBuffer<std::byte> scratch_;
  PinnedBuffer<int> released_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_HARNESS_H_
