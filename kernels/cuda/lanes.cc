#include "kernels/cuda/lanes.h"

namespace gpugate {

absl::StatusOr<Lanes> Lanes::Create(size_t count, cudaStream_t trunk) {
  Lanes lanes;
  lanes.trunk_ = trunk;
  ASSIGN_OR_RETURN(lanes.fork_, CreateEvent(cudaEventDisableTiming));
  lanes.lanes_.resize(count);
  for (Lane& lane : lanes.lanes_) {
    ASSIGN_OR_RETURN(lane.stream, CreateStream());
    ASSIGN_OR_RETURN(lane.done, CreateEvent(cudaEventDisableTiming));
  }
  return lanes;
}

absl::Status Lanes::Run(absl::FunctionRef<absl::Status(size_t, cudaStream_t)> fill) const {
  RETURN_IF_CUDA_ERROR(cudaEventRecord(fork_.get(), trunk_));
  for (size_t i = 0; i < lanes_.size(); ++i) {
    RETURN_IF_CUDA_ERROR(cudaStreamWaitEvent(lanes_[i].stream.get(), fork_.get()));
    RETURN_IF_ERROR(fill(i, lanes_[i].stream.get()));
  }
  for (const Lane& lane : lanes_) {
    RETURN_IF_CUDA_ERROR(cudaEventRecord(lane.done.get(), lane.stream.get()));
    RETURN_IF_CUDA_ERROR(cudaStreamWaitEvent(trunk_, lane.done.get()));
  }
  return absl::OkStatus();
}

}  // namespace gpugate
