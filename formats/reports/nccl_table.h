#ifndef GPUGATE_FORMATS_REPORTS_NCCL_TABLE_H_
#define GPUGATE_FORMATS_REPORTS_NCCL_TABLE_H_

#include <span>
#include <string>

#include "common/model/collective.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// What was asked for, in the words of nccl-tests.
struct NcclTableHeading {
  int gpus_per_node = 0;
  uint64_t least_bytes = 0;
  uint64_t most_bytes = 0;
  uint64_t step = 0;
  bool step_is_factor = false;
  v1::Iterations iterations;
};

// The output of nccl-tests, with a row for each of `rows` that `trial` got to. They are out of
// place, and all of one pattern.
std::string NcclTable(const NcclTableHeading& heading, std::span<const Collective> rows,
                      const v1::Trial& trial);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_NCCL_TABLE_H_
