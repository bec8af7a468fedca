#ifndef GPUGATE_KERNELS_COLLECTIVES_TRANSPORTS_H_
#define GPUGATE_KERNELS_COLLECTIVES_TRANSPORTS_H_

#include <set>
#include <string>
#include <string_view>

namespace gpugate {

// The transports that NCCL's log says it connected, as gpugate.v1.Rank has them. NCCL has no call
// that tells.
std::set<std::string> TransportsIn(std::string_view log);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COLLECTIVES_TRANSPORTS_H_
