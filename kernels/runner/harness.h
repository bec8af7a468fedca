#ifndef GPUGATE_KERNELS_RUNNER_HARNESS_H_
#define GPUGATE_KERNELS_RUNNER_HARNESS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gpugate/v1/trial.pb.h"
#include "kernels/cuda/cycle_counter.h"
#include "kernels/cuda/device.h"
#include "kernels/cuda/handles.h"
#include "kernels/data/tensor.h"
#include "kernels/libraries/nccl.h"
#include "kernels/runner/recovery.h"

namespace gpugate {

using Samples = std::vector<double>;

inline constexpr size_t kMiB = size_t{1} << 20U;
inline constexpr size_t kGiB = size_t{1} << 30U;

// All ones is a NaN in every floating-point type.
inline constexpr int kPoison = 0xff;

// The memory that an operation writes.
struct Output {
  std::span<std::byte> bytes;
  ElementType element = ElementType::kFp32;
  bool on_host = false;
  bool is_exact = false;  // Its verifier must notice any bit that changes an element's value.
};

inline Output OutputOf(const Tensor& tensor) {
  return {.bytes = tensor.bytes(), .element = tensor.type()};
}
inline Output OutputOnHost(std::span<float> floats) {
  return {.bytes = std::as_writable_bytes(floats), .on_host = true};
}

enum class Timer {
  kGpuEvents,  // On the device's stream. Work on other streams must be joined back to it.
  kHostClock,  // For what the host pays. The operation synchronises as it sees fit.
};

// Something to time, and how to tell that it was done right.
struct TimedOperation {
  Timer timer = Timer::kGpuEvents;
  int warm_ups = 2;  // Untimed samples.
  int samples = 10;
  int calls_per_sample = 1;
  int steps_per_call = 1;  // A time is reported for one step.
  // Holds the stream until the calls are queued, so that the GPU's time is measured and not the
  // host's cost of queueing them.
  bool queue_ahead = false;
  // Draws enough power to lower the clocks, so its cycles are counted, and the GPU rests before the
  // next operation.
  bool is_hot = false;
  bool leaves_gpu_idle = false;  // While it is timed, so the GPU need not have recovered.
  // Bytes or operations in one call, to report a rate. Without it, a sample is seconds per call.
  std::optional<double> work;
  Output output;
  // For an operation that reads its output: fills that in again after it is poisoned.
  std::function<absl::Status()> prepare;
  std::function<absl::Status()> call;
  // For an operation whose calls leave no output that can be verified: makes one.
  std::function<absl::Status()> redo;
  // Compares the output with an independent reference. Never timed.
  std::function<absl::Status()> verify;
  // For an operation whose inputs are the same every time, so that its output has a fingerprint.
  // Called after `verify`, it gives the output's error against fp64, as a fraction of its size.
  std::function<absl::StatusOr<double>()> error;
  // For one whose verifier must allow for rounding: puts in new inputs whose result needs none. The
  // operation is then called once more, and `verify` must insist on that result.
  std::function<absl::Status()> make_exact;
};

// A load to keep up for a long time. Its calls are numbered from zero.
struct SustainedLoad {
  absl::Duration length;
  bool is_pulsed = false;  // On and off, twice a second, in step with every other GPU.
  double work = 0;         // Bytes or operations in one call.
  std::function<absl::Status(size_t call)> call;
  // What a call writes, and the bits that it must then hold. Each is compared after every call, so
  // it must differ from what an earlier call left there.
  std::function<Output(size_t call)> output;
  std::function<const void*(size_t call)> expected;
};

// Owns warm-up, timing and verification, so that a benchmark is only its inputs and a
// TimedOperation.
class Harness {
 public:
  // See gpugate.v1.Iterations.
  struct Iterations {
    int timed = 0;
    int warm_up = 0;
    int verified = 0;
    int soak_seconds = 0;
  };

  // Waits for a runner of another stack, and returns the turn's core. See
  // gpugate.runner.v1.Waiting.
  using AwaitTurn = std::function<uint32_t(bool to_time)>;

  struct Context {
    std::string gpu;   // A UUID; empty for a host benchmark.
    std::string peer;  // The second GPU of a pair.
    uint64_t seed = 0;
    Communicator::Group group;
    absl::Time deadline;  // For the other ranks, by SteadyNow.
    Iterations iterations;
    AwaitTurn await_turn;     // Empty if the benchmark has the GPU to itself.
    bool host_bound = false;  // It then takes a turn for each sample, and not one for all.
  };

  // Called between the last sample and the verifier.
  using OutputHook = std::function<void(const Output&)>;

  // Sizes its benchmarks as for a GPU with no more than `most_memory`.
  Harness(OutputHook before_verifying, size_t most_memory);

  // Prepares for the next benchmark. A harness serves only one GPU in its lifetime.
  absl::Status Prepare(Context context);

  uint64_t seed() const { return context_.seed; }
  const std::string& peer() const { return context_.peer; }
  const Iterations& iterations() const { return context_.iterations; }
  bool device_is_open() const { return device_ != nullptr; }

  // Both are made on first use and owned by the harness.
  absl::StatusOr<Device*> GetDevice();
  absl::StatusOr<Communicator*> GetCommunicator();

  // For preloading, once the device is open. What fails is left for the benchmark to meet again.
  void InBackground(std::function<void()> work);
  void AwaitBackground() { background_.clear(); }
  void BeginJoiningAlone();  // For the next group, if that has one rank.

  // Device memory that outlives the benchmark, until the next call. Freeing memory waits for the
  // GPU, which a rank that has been left waiting must not do.
  absl::StatusOr<std::byte*> GetScratch(size_t bytes);
  // The same in pinned memory, which is slow to get.
  absl::StatusOr<std::byte*> GetPinnedScratch(size_t bytes);
  // And in plain host memory, whose pages are slow to get too.
  absl::StatusOr<std::byte*> GetPageableScratch(size_t bytes);

  // Skipped on a GPU older than `architecture`, such as 80.
  absl::Status Require(int architecture);

  // The power of two by which a benchmark that needs `bytes` must shrink. It depends only on how
  // much memory the GPU has, so it is the same in every trial.
  absl::StatusOr<size_t> DivisorToFit(size_t bytes);
  void NoteSmallerSize(std::string size) { smaller_size_ = std::move(size); }
  const std::string& smaller_size() const { return smaller_size_; }

  // Does both, and returns the size of each of `count` arrays that would like to have `bytes`.
  absl::StatusOr<size_t> FitArrays(size_t count, size_t bytes);

  // Lets the GPU recover from the last benchmark, warms up, poisons the output so that only timed
  // calls can satisfy the verifier, takes the samples, and verifies.
  absl::StatusOr<Samples> Measure(const TimedOperation& operation);

  // Of that operation's output, if it has one.
  const std::optional<v1::ResultFingerprint>& fingerprint() const { return fingerprint_; }

  // The host's pace beside each of those samples, if they were timed with its clock.
  const std::vector<double>& host_paces() const { return host_paces_; }

  // Returns once the GPU has recovered from all that has run on it.
  void Rest();

  // Gives a sample each second, or in a long load less often. The comparisons are not timed. In
  // sustain.cc.
  absl::StatusOr<Samples> Sustain(const SustainedLoad& load);
  // The GPU's state during each of those samples.
  const std::vector<v1::Reading>& timeline() const { return timeline_; }

  // Of the SMs over the last samples, or zero if their cycles were not counted.
  int counted_megahertz() const { return counted_megahertz_; }

 private:
  absl::Status Poison(const Output& output);
  absl::Status Verify(const TimedOperation& operation);
  absl::Status Drain() const;
  absl::Status Hold();
  absl::StatusOr<uint32_t> Yield(bool to_time);
  // These give the seconds that each of `count` samples took.
  absl::StatusOr<Samples> Time(const TimedOperation& operation, int count);
  absl::StatusOr<Samples> TimeWithEvents(const TimedOperation& operation, int count);
  absl::StatusOr<Samples> TimeWithHostClock(const TimedOperation& operation, int count);
  absl::StatusOr<Samples> TimeInTurns(const TimedOperation& operation);

  OutputHook before_verifying_;
  size_t most_memory_;
  Context context_;
  std::string smaller_size_;
  int counted_megahertz_ = 0;
  std::vector<v1::Reading> timeline_;
  std::vector<double> host_paces_;
  std::optional<v1::ResultFingerprint> fingerprint_;
  Recovery recovery_;
  std::unique_ptr<Device> device_;
  DeviceBuffer<std::byte> scratch_;
  PinnedBuffer<std::byte> pinned_scratch_;
  std::shared_ptr<void> pageable_scratch_;
  size_t pageable_bytes_ = 0;
  PinnedBuffer<int> released_;
  std::optional<CycleCounter> counter_;
  std::unique_ptr<Communicator> communicator_;
  bool has_joined_alone_ = false;
  std::unique_ptr<Communicator> joined_alone_;  // Only once the background has been awaited.
  std::vector<std::future<void>> background_;   // Each waits for its thread when it is destroyed.
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_HARNESS_H_
