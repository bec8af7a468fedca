#ifndef GPUGATE_GATE_TRANSPORTS_H_
#define GPUGATE_GATE_TRANSPORTS_H_

#include <string>

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Fails each group of GPUs whose collectives have fallen back to a slower transport. That costs
// little at some sizes and on an idle network, so their times alone may not show it.
void NoteSlowerTransports(const std::string& stack, const Sides& sides, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_TRANSPORTS_H_
