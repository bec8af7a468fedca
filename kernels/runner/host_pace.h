// What keeps the host from hiding the cost of a call.

#ifndef GPUGATE_KERNELS_RUNNER_HOST_PACE_H_
#define GPUGATE_KERNELS_RUNNER_HOST_PACE_H_

#include <sched.h>

#include <cstdint>

namespace gpugate {

// The seconds that a fixed piece of work takes on this core now. It formats numbers, since code
// full of branches slows down with a busy host as the driver's does, and plain arithmetic does not.
double MeasureHostPace();

// Keeps this thread on one of the cores that it may use, for as long as the object lives.
class ScopedCore {
 public:
  // Threads that may use the same cores, and give the same `number`, get the same one.
  explicit ScopedCore(uint32_t number);
  ScopedCore(const ScopedCore&) = delete;
  ScopedCore& operator=(const ScopedCore&) = delete;
  ~ScopedCore();

 private:
  cpu_set_t allowed_ = {};
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_HOST_PACE_H_
