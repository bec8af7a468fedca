#include "kernels/runner/harness.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/steady_time.h"
#include "kernels/cuda/handles.h"
#include "kernels/cuda/hold_kernel.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/runner/host_pace.h"

namespace gpugate {
namespace {

absl::Status CallOneSample(const TimedOperation& operation) {
  for (int call = 0; call < operation.calls_per_sample; ++call) RETURN_IF_ERROR(operation.call());
  return absl::OkStatus();
}

}  // namespace

Harness::Harness(OutputHook before_verifying, size_t most_memory)
    : before_verifying_(std::move(before_verifying)), most_memory_(most_memory) {}

absl::Status Harness::Prepare(Context context) {
  if (device_is_open() && context.gpu != context_.gpu) {
    return absl::FailedPreconditionError("this runner already holds " + context_.gpu);
  }
  if (context.group.id != context_.group.id) communicator_.reset();
  if (communicator_ != nullptr) communicator_->set_deadline(context.deadline);
  context_ = std::move(context);
  smaller_size_.clear();
  counted_megahertz_ = 0;
  timeline_.clear();
  host_paces_.clear();
  fingerprint_.reset();
  if (device_is_open()) recovery_.NoteFreeMemory(Device::FreeBytes(), SteadyNow());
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
    communicator_ = std::move(joined_alone_);
    if (communicator_ == nullptr || context_.group.size != 1) {
      communicator_.reset();
      ASSIGN_OR_RETURN(communicator_, Communicator::Join(context_.group, context_.deadline));
    }
    communicator_->set_deadline(context_.deadline);
  }
  return communicator_.get();
}

void Harness::InBackground(std::function<void()> work) {
  background_.push_back(
      std::async(std::launch::async, [ordinal = device_->ordinal(), work = std::move(work)] {
        if (cudaSetDevice(ordinal) == cudaSuccess) work();
      }));
}

void Harness::BeginJoiningAlone() {
  if (std::exchange(has_joined_alone_, true)) return;
  InBackground([this] {
    constexpr absl::Duration kPatience = absl::Seconds(20);
    const absl::StatusOr<std::string> id = Communicator::NewGroupId();
    if (!id.ok()) return;
    joined_alone_ = Communicator::Join({.id = *id, .rank = 0, .size = 1}, SteadyNow() + kPatience)
                        .value_or(nullptr);
  });
}

absl::StatusOr<std::byte*> Harness::GetScratch(size_t bytes) {
  if (scratch_.size() < bytes) {
    scratch_ = {};
    ASSIGN_OR_RETURN(scratch_, DeviceBuffer<std::byte>::Allocate(bytes));
  }
  return scratch_.data();
}

absl::StatusOr<std::byte*> Harness::GetPinnedScratch(size_t bytes) {
  if (pinned_scratch_.size() < bytes) {
    ASSIGN_OR_RETURN(pinned_scratch_, PinnedBuffer<std::byte>::Allocate(bytes));
  }
  return pinned_scratch_.data();
}

absl::StatusOr<std::byte*> Harness::GetPageableScratch(size_t bytes) {
  if (pageable_bytes_ < bytes) {
    // Mapping every page at once is far quicker than a fault for each.
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot allocate host memory");
    pageable_scratch_.reset(memory, [bytes](void* start) { munmap(start, bytes); });
    pageable_bytes_ = bytes;
  }
  return static_cast<std::byte*>(pageable_scratch_.get());
}

absl::Status Harness::Require(int architecture) {
  ASSIGN_OR_RETURN(const Device* device, GetDevice());
  if (device->architecture() >= architecture) return absl::OkStatus();
  return Skipped(
      absl::StrCat("this needs compute capability ", architecture / 10, ".", architecture % 10));
}

absl::StatusOr<size_t> Harness::DivisorToFit(size_t bytes) {
  ASSIGN_OR_RETURN(const Device* device, GetDevice());
  // A benchmark may use half of the memory. The rest is for the context, the libraries and a
  // desktop.
  const size_t room = std::min(device->memory_bytes(), most_memory_) / 2;
  return std::bit_ceil((bytes + room - 1) / room);
}

absl::StatusOr<size_t> Harness::FitArrays(size_t count, size_t bytes) {
  ASSIGN_OR_RETURN(const size_t divisor, DivisorToFit(count * bytes));
  if (divisor > 1) NoteSmallerSize(absl::StrCat(bytes / divisor / kMiB, "MiB"));
  return bytes / divisor;
}

void Harness::Rest() {
  if (device_is_open()) recovery_.NoteFreeMemory(Device::FreeBytes(), SteadyNow());
  absl::SleepFor(recovery_.ends() - SteadyNow());
}

absl::StatusOr<Samples> Harness::Measure(const TimedOperation& operation) {
  if (operation.is_hot && !counter_) {
    ASSIGN_OR_RETURN(counter_, CycleCounter::Create(*device_));
  }
  RETURN_IF_ERROR(Yield(/*to_time=*/true).status());
  if (!operation.leaves_gpu_idle) Rest();
  for (int i = 0; i < operation.warm_ups; ++i) RETURN_IF_ERROR(CallOneSample(operation));
  RETURN_IF_ERROR(Drain());
  RETURN_IF_ERROR(Poison(operation.output));
  if (operation.prepare) {
    RETURN_IF_ERROR(operation.prepare());
  }
  // A stream that is held does not feel the host.
  const bool in_turns =
      context_.await_turn && context_.host_bound && operation.samples > 1 && !operation.queue_ahead;
  ASSIGN_OR_RETURN(Samples samples,
                   in_turns ? TimeInTurns(operation) : Time(operation, operation.samples));
  if (operation.is_hot) {
    recovery_.NoteBurst(absl::Seconds(std::reduce(samples.begin(), samples.end())), SteadyNow());
  }
  if (operation.redo) {
    RETURN_IF_ERROR(operation.redo());
  }
  RETURN_IF_ERROR(Drain());
  before_verifying_(operation.output);
  // The other stack's burst must not pay for this one's heat.
  if (context_.await_turn) Rest();
  RETURN_IF_ERROR(Yield(/*to_time=*/false).status());
  RETURN_IF_ERROR(Verify(operation));

  for (double& sample : samples) {
    const double seconds_per_call = sample / operation.calls_per_sample / operation.steps_per_call;
    sample = operation.work ? *operation.work / seconds_per_call : seconds_per_call;
  }
  return samples;
}

absl::Status Harness::Verify(const TimedOperation& operation) {
  RETURN_IF_ERROR(operation.verify());
  if (operation.error) {
    ASSIGN_OR_RETURN(const double error, operation.error());
    ASSIGN_OR_RETURN(const uint64_t digest,
                     DigestOnDevice(operation.output.bytes, device_->stream()));
    fingerprint_.emplace().set_digest(digest);
    fingerprint_->set_error(static_cast<float>(error));
  }
  if (!operation.make_exact) return absl::OkStatus();
  Output output = operation.output;
  output.is_exact = true;
  RETURN_IF_ERROR(operation.make_exact());
  RETURN_IF_ERROR(Poison(output));
  RETURN_IF_ERROR(operation.redo ? operation.redo() : operation.call());
  RETURN_IF_ERROR(Drain());
  before_verifying_(output);
  RETURN_IF_ERROR(operation.verify()).SetPrepend() << "on inputs that need no rounding, ";
  return absl::OkStatus();
}

absl::Status Harness::Poison(const Output& output) {
  if (output.on_host) {
    std::ranges::fill(output.bytes, std::byte{kPoison});
    return absl::OkStatus();
  }
  RETURN_IF_CUDA_ERROR(
      cudaMemsetAsync(output.bytes.data(), kPoison, output.bytes.size(), device_->stream()));
  return Drain();
}

absl::Status Harness::Drain() const {
  if (communicator_ != nullptr) return communicator_->Await(device_->stream());
  if (device_is_open()) {
    RETURN_IF_CUDA_ERROR(cudaDeviceSynchronize());
  }
  return absl::OkStatus();
}

absl::Status Harness::Hold() {
  if (released_.size() == 0) {
    ASSIGN_OR_RETURN(released_, PinnedBuffer<int>::Allocate(1));
  }
  std::atomic_ref(*released_.data()).store(0);
  return CudaStatus(LaunchHold(released_.data(), device_->stream()), "holding the stream");
}

absl::StatusOr<uint32_t> Harness::Yield(bool to_time) {
  if (!context_.await_turn) return 0;
  RETURN_IF_ERROR(Drain());
  const absl::Time start = SteadyNow();
  const uint32_t core = context_.await_turn(to_time);
  // The other ranks have been waiting too.
  context_.deadline += SteadyNow() - start;
  if (communicator_ != nullptr) communicator_->set_deadline(context_.deadline);
  return core;
}

absl::StatusOr<Samples> Harness::Time(const TimedOperation& operation, int count) {
  return operation.timer == Timer::kHostClock ? TimeWithHostClock(operation, count)
                                              : TimeWithEvents(operation, count);
}

absl::StatusOr<Samples> Harness::TimeInTurns(const TimedOperation& operation) {
  Samples seconds;
  while (std::cmp_less(seconds.size(), operation.samples)) {
    ASSIGN_OR_RETURN(const uint32_t core, Yield(/*to_time=*/true));
    const ScopedCore on_core(core);
    // The other stack has had the core's caches and the GPU meanwhile.
    if (operation.timer == Timer::kHostClock) {
      RETURN_IF_ERROR(CallOneSample(operation));
    }
    ASSIGN_OR_RETURN(const Samples one, Time(operation, 1));
    seconds.push_back(one.front());
  }
  return seconds;
}

absl::StatusOr<Samples> Harness::TimeWithHostClock(const TimedOperation& operation, int count) {
  Samples seconds;
  double pace = MeasureHostPace();
  for (int sample = 0; sample < count; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(CallOneSample(operation));
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    const double pace_before = std::exchange(pace, MeasureHostPace());
    host_paces_.push_back(std::sqrt(pace_before * pace));
  }
  return seconds;
}

// Queues every sample before waiting for any, so that the GPU never idles on the host.
absl::StatusOr<Samples> Harness::TimeWithEvents(const TimedOperation& operation, int count) {
  cudaStream_t stream = device_->stream();
  std::vector<Event> marks;
  for (int mark = 0; mark <= count; ++mark) {
    ASSIGN_OR_RETURN(marks.emplace_back(), CreateEvent());
  }
  CycleCounter* const counter = operation.is_hot && counter_ ? &*counter_ : nullptr;
  if (operation.queue_ahead) {
    RETURN_IF_ERROR(Hold());
  }
  // The GPU is busy with this while the host queues the first sample. It also lines up ranks.
  RETURN_IF_ERROR(operation.call());
  if (counter != nullptr) {
    RETURN_IF_ERROR(counter->Start());
  }
  RETURN_IF_CUDA_ERROR(cudaEventRecord(marks.front().get(), stream));
  for (int sample = 0; sample < count; ++sample) {
    RETURN_IF_ERROR(CallOneSample(operation));
    RETURN_IF_CUDA_ERROR(cudaEventRecord(marks[sample + 1].get(), stream));
  }
  if (counter != nullptr) {
    RETURN_IF_ERROR(counter->Stop());
  }
  if (operation.queue_ahead) std::atomic_ref(*released_.data()).store(1);
  RETURN_IF_ERROR(Drain());
  if (counter != nullptr) counted_megahertz_ = counter->Megahertz();

  Samples seconds;
  for (int sample = 0; sample < count; ++sample) {
    float milliseconds = 0;
    RETURN_IF_CUDA_ERROR(
        cudaEventElapsedTime(&milliseconds, marks[sample].get(), marks[sample + 1].get()));
    seconds.push_back(milliseconds / 1e3);
  }
  return seconds;
}

}  // namespace gpugate
