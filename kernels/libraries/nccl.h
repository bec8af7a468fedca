#ifndef GPUGATE_KERNELS_LIBRARIES_NCCL_H_
#define GPUGATE_KERNELS_LIBRARIES_NCCL_H_

#include <memory>
#include <span>
#include <string>

#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct ncclComm;

namespace gpugate {

// Such as 22803 for 2.28.3. Loads the library.
absl::StatusOr<int> NcclVersion();

// This process's rank in a NCCL group, on the current device.
class Communicator {
 public:
  struct Group {
    std::string id;
    int rank = 0;
    int size = 0;
  };

  // The calling process must live until every rank has joined.
  static absl::StatusOr<std::string> NewGroupId();

  // Blocks until every rank has joined.
  static absl::StatusOr<std::unique_ptr<Communicator>> Join(const Group& group);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return group_.rank; }
  int size() const { return group_.size; }

  absl::Status EnqueueSum(std::span<const float> input, std::span<float> output,
                          cudaStream_t stream);

 private:
  Communicator(Group group, ncclComm* handle);

  Group group_;
  ncclComm* handle_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NCCL_H_
