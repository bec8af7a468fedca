#include "kernels/harness.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/cuda/handles.h"

namespace gpugate {
namespace {

// All ones is a NaN in every floating-point type.
constexpr int kPoison = 0xff;

absl::Status CallOneSample(const Workload& workload) {
  for (int call = 0; call < workload.calls_per_sample; ++call) RETURN_IF_ERROR(workload.call());
  return absl::OkStatus();
}

absl::StatusOr<Samples> TimeWithHostClock(const Workload& workload) {
  Samples seconds;
  for (int sample = 0; sample < workload.samples; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(CallOneSample(workload));
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

// Queues every sample before waiting for any, so that the GPU never idles on the host.
absl::StatusOr<Samples> TimeWithEvents(const Workload& workload, cudaStream_t stream) {
  std::vector<Event> marks;
  for (int mark = 0; mark <= workload.samples; ++mark) {
    ASSIGN_OR_RETURN(marks.emplace_back(), CreateEvent());
  }
  // The GPU is busy with this while the host queues the first sample.
  RETURN_IF_ERROR(workload.call());
  RETURN_IF_CUDA_ERROR(cudaEventRecord(marks.front().get(), stream));
  for (int sample = 0; sample < workload.samples; ++sample) {
    RETURN_IF_ERROR(CallOneSample(workload));
    RETURN_IF_CUDA_ERROR(cudaEventRecord(marks[sample + 1].get(), stream));
  }
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));

  Samples seconds;
  for (int sample = 0; sample < workload.samples; ++sample) {
    float milliseconds = 0;
    RETURN_IF_CUDA_ERROR(
        cudaEventElapsedTime(&milliseconds, marks[sample].get(), marks[sample + 1].get()));
    seconds.push_back(milliseconds / 1e3);
  }
  return seconds;
}

}  // namespace

Harness::Harness(OutputHook before_verifying) : before_verifying_(std::move(before_verifying)) {}

absl::Status Harness::Prepare(Context context) {
  if (device_is_open() && context.gpu != context_.gpu) {
    return absl::FailedPreconditionError("this runner already holds " + context_.gpu);
  }
  if (context.group.id != context_.group.id) communicator_.reset();
  context_ = std::move(context);
  return absl::OkStatus();
}

absl::StatusOr<Device*> Harness::GetDevice() {
  if (device_ == nullptr) {
    ASSIGN_OR_RETURN(device_, Device::Open(context_.gpu));
  }
  return device_.get();
}

absl::StatusOr<Communicator*> Harness::GetCommunicator() {
  if (communicator_ == nullptr) {
    RETURN_IF_ERROR(GetDevice().status());
    ASSIGN_OR_RETURN(communicator_, Communicator::Join(context_.group));
  }
  return communicator_.get();
}

absl::StatusOr<Samples> Harness::Measure(const Workload& workload) {
  for (int i = 0; i < workload.warm_ups; ++i) RETURN_IF_ERROR(CallOneSample(workload));
  RETURN_IF_ERROR(Poison(workload.output));
  ASSIGN_OR_RETURN(Samples samples, Time(workload));
  RETURN_IF_ERROR(Drain());
  before_verifying_(workload.output);
  RETURN_IF_ERROR(workload.verify());

  for (double& sample : samples) {
    const double seconds_per_call = sample / workload.calls_per_sample;
    sample = workload.work ? *workload.work / seconds_per_call : seconds_per_call;
  }
  return samples;
}

absl::Status Harness::Poison(const Output& output) {
  if (output.on_host) {
    RETURN_IF_ERROR(Drain());
    std::ranges::fill(output.bytes, std::byte{kPoison});
    return absl::OkStatus();
  }
  RETURN_IF_CUDA_ERROR(
      cudaMemsetAsync(output.bytes.data(), kPoison, output.bytes.size(), device_->stream()));
  return Drain();
}

absl::Status Harness::Drain() const {
  if (device_is_open()) {
    RETURN_IF_CUDA_ERROR(cudaDeviceSynchronize());
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> Harness::Time(const Workload& workload) {
  if (workload.timer == Timer::kHostClock) return TimeWithHostClock(workload);
  return TimeWithEvents(workload, device_->stream());
}

}  // namespace gpugate
