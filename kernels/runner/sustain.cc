// The part of Harness that keeps a load up.

#include <algorithm>
#include <array>
#include <future>

#include "absl/time/clock.h"
#include "common/base/steady_time.h"
#include "kernels/data/compare_kernel.h"
#include "kernels/data/random_data.h"
#include "kernels/libraries/nvml.h"
#include "kernels/runner/harness.h"

namespace gpugate {
namespace {

constexpr int kMostSustainedSamples = 120;
constexpr absl::Duration kHalfPulse = absl::Milliseconds(250);

// Keeps a few calls queued, so that the GPU never waits for the host, and adds up their times.
class CallQueue {
 public:
  static absl::StatusOr<CallQueue> Create(const SustainedLoad& load, cudaStream_t stream) {
    CallQueue queue(load, stream);
    for (Slot& slot : queue.slots_) {
      ASSIGN_OR_RETURN(slot.start, CreateEvent());
      ASSIGN_OR_RETURN(slot.end, CreateEvent());
    }
    ASSIGN_OR_RETURN(queue.tally_, DeviceBuffer<Mismatches>::Allocate(1));
    RETURN_IF_CUDA_ERROR(cudaMemsetAsync(queue.tally_.data(), 0, sizeof(Mismatches), stream));
    return queue;
  }

  // Waits for the oldest call if the queue is full.
  absl::Status AddCall() {
    Slot& slot = slots_[calls_ % slots_.size()];
    RETURN_IF_ERROR(Retire(slot));
    RETURN_IF_CUDA_ERROR(cudaEventRecord(slot.start.get(), stream_));
    RETURN_IF_ERROR(load_->call(calls_));
    RETURN_IF_CUDA_ERROR(cudaEventRecord(slot.end.get(), stream_));
    slot.is_queued = true;
    ++calls_;
    return CompareLatest();
  }

  absl::Status CompareLatest() const {
    const Output output = latest_output();
    return CudaStatus(LaunchCompareBits(output.bytes.data(), load_->expected(calls_ - 1),
                                        output.bytes.size(), tally_.data(), stream_),
                      "verifying");
  }

  absl::Status CheckResults() const { return CheckTally("word", tally_, stream_); }

  // Of the calls since it was last asked. It waits for them.
  absl::StatusOr<double> TakeRate() {
    for (Slot& slot : slots_) RETURN_IF_ERROR(Retire(slot));
    const double work = load_->work * std::exchange(retired_, 0);
    return work / std::exchange(seconds_, 0);
  }

  Output latest_output() const { return load_->output(calls_ - 1); }

 private:
  struct Slot {
    Event start;
    Event end;
    bool is_queued = false;
  };

  CallQueue(const SustainedLoad& load, cudaStream_t stream) : load_(&load), stream_(stream) {}

  absl::Status Retire(Slot& slot) {
    if (!std::exchange(slot.is_queued, false)) return absl::OkStatus();
    RETURN_IF_CUDA_ERROR(cudaEventSynchronize(slot.end.get()));
    float milliseconds = 0;
    RETURN_IF_CUDA_ERROR(cudaEventElapsedTime(&milliseconds, slot.start.get(), slot.end.get()));
    seconds_ += milliseconds / 1e3;
    ++retired_;
    return absl::OkStatus();
  }

  const SustainedLoad* load_;
  cudaStream_t stream_;
  std::array<Slot, 8> slots_;
  DeviceBuffer<Mismatches> tally_;
  size_t calls_ = 0;
  int retired_ = 0;
  double seconds_ = 0;
};

// By the wall clock, which every runner of a node shares.
void WaitForPulse() {
  const absl::Duration phase = (absl::Now() - absl::UnixEpoch()) % (2 * kHalfPulse);
  if (phase >= kHalfPulse) absl::SleepFor((2 * kHalfPulse) - phase);
}

v1::Reading ReadGpuAfter(absl::Duration wait, const std::string& gpu) {
  absl::SleepFor(wait);
  const v1::Conditions conditions = ReadConditions(gpu).value_or(v1::Conditions());
  v1::Reading reading;
  reading.set_sm_clock_mhz(conditions.sm_clock_mhz());
  reading.set_power_watts(conditions.power_watts());
  reading.set_temperature_celsius(conditions.temperature_celsius());
  *reading.mutable_throttle_reasons() = conditions.throttle_reasons();
  return reading;
}

}  // namespace

absl::StatusOr<Samples> Harness::Sustain(const SustainedLoad& load) {
  ASSIGN_OR_RETURN(CallQueue queue, CallQueue::Create(load, device_->stream()));
  const int64_t count =
      std::clamp<int64_t>(absl::ToInt64Seconds(load.length), 1, kMostSustainedSamples);
  const absl::Duration interval = load.length / count;
  const absl::Time start = SteadyNow();
  Samples samples;
  for (int64_t sample = 1; sample <= count; ++sample) {
    // NVML can take longer to answer than the queued calls last.
    auto reading = std::async(std::launch::async, ReadGpuAfter, interval * 0.6, context_.gpu);
    do {
      if (load.is_pulsed) WaitForPulse();
      RETURN_IF_ERROR(queue.AddCall());
    } while (SteadyNow() < start + (sample * interval));
    ASSIGN_OR_RETURN(samples.emplace_back(), queue.TakeRate());
    RETURN_IF_ERROR(queue.CheckResults())
        << "after " << absl::ToInt64Seconds(SteadyNow() - start) << " s, at "
        << reading.get().temperature_celsius() << " C";
    timeline_.push_back(reading.get());
    timeline_.back().set_seconds(static_cast<int>(absl::ToInt64Seconds(sample * interval)));
  }
  before_verifying_(queue.latest_output());
  RETURN_IF_ERROR(queue.CompareLatest());
  RETURN_IF_ERROR(queue.CheckResults());
  return samples;
}

}  // namespace gpugate
