#include "kernels/cuda/cycle_counter.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status_macros.h"

namespace gpugate {

absl::StatusOr<CycleCounter> CycleCounter::Create(const Device& device) {
  CycleCounter counter;
  counter.stream_ = device.stream();
  ASSIGN_OR_RETURN(counter.stamps_,
                   PinnedBuffer<Stamp>::Allocate(size_t{2} * device.multiprocessors()));
  // The first launch loads the kernel, which must not stall an operation.
  RETURN_IF_ERROR(counter.Start());
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(counter.stream_));
  return counter;
}

absl::Status CycleCounter::Start() {
  std::ranges::fill(stamps_.span(), Stamp{});
  return Write(starts());
}

absl::Status CycleCounter::Stop() { return Write(stops()); }

int CycleCounter::Megahertz() const { return MegahertzBetween(starts(), stops()); }

absl::Status CycleCounter::Write(std::span<Stamp> stamps) const {
  return CudaStatus(LaunchStamp(stamps.data(), static_cast<int>(stamps.size()), stream_),
                    "counting cycles");
}

int MegahertzBetween(std::span<const Stamp> starts, std::span<const Stamp> stops) {
  int64_t cycles = 0;
  int64_t nanoseconds = 0;
  for (size_t sm = 0; sm < starts.size(); ++sm) {
    if (starts[sm].nanoseconds == 0 || stops[sm].nanoseconds == 0) continue;
    cycles += stops[sm].cycles - starts[sm].cycles;
    nanoseconds += stops[sm].nanoseconds - starts[sm].nanoseconds;
  }
  return nanoseconds > 0 ? static_cast<int>(((1000 * cycles) + (nanoseconds / 2)) / nanoseconds)
                         : 0;
}

}  // namespace gpugate
