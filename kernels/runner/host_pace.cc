#include "kernels/runner/host_pace.h"

#include <array>
#include <chrono>
#include <vector>

#include "absl/strings/str_format.h"

namespace gpugate {

double MeasureHostPace() {
  std::array<char, 64> text = {};
  const auto format = [&](int count) {
    // Abseil ships with gpugate, so an upgrade of the host's C library does not move the pace.
    for (int i = 0; i < count; ++i) absl::SNPrintF(text.data(), text.size(), "%d %g", i, i * 0.37);
  };
  format(20);
  const auto start = std::chrono::steady_clock::now();
  format(200);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

ScopedCore::ScopedCore(uint32_t number) {
  if (sched_getaffinity(0, sizeof(allowed_), &allowed_) != 0) return;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed_)) cores.push_back(core);
  }
  cpu_set_t one = {};
  CPU_SET(cores[number % cores.size()], &one);
  sched_setaffinity(0, sizeof(one), &one);
}

ScopedCore::~ScopedCore() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

}  // namespace gpugate
