#ifndef GPUGATE_GATE_PEER_NORM_H_
#define GPUGATE_GATE_PEER_NORM_H_

#include <vector>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// With fewer, one cannot tell which of them is the odd one.
inline constexpr int kFewestPeers = 4;

// What is normal among the costs of like GPUs, hosts or links. Up to half of them may be slow.
struct PeerNorm {
  // `risk` is the chance that a healthy one is taken for slow. Needs kFewestPeers costs.
  static PeerNorm Of(std::vector<double> costs, const v1::Benchmark& benchmark, double risk);

  double median = 0;
  double least = 0;      // No smaller slowdown, as a cost, is worth naming.
  double threshold = 0;  // How far above the median a cost stands out. At least `least`.
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_PEER_NORM_H_
