#ifndef GPUGATE_KERNELS_LIBRARIES_NCCL_H_
#define GPUGATE_KERNELS_LIBRARIES_NCCL_H_

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/model/collective.h"

struct ncclComm;

namespace gpugate {

// Such as 22803 for 2.28.3. Loads the library.
absl::StatusOr<int> NcclVersion();

// What NCCL has connected in this process so far.
std::set<std::string> NcclTransports();

// Its variables, which by now include those of its configuration files.
std::map<std::string, std::string> NcclSettings();

// This process's rank in a NCCL group, on the current device. It never waits past its deadline: it
// aborts, and from then on every call fails.
class Communicator {
 public:
  struct Group {
    std::string id;
    int rank = 0;
    int size = 0;
  };

  // The calling process must live until every rank has joined.
  static absl::StatusOr<std::string> NewGroupId();

  // Returns once every rank has joined. Deadlines are by SteadyNow.
  static absl::StatusOr<std::unique_ptr<Communicator>> Join(const Group& group,
                                                            absl::Time deadline);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return group_.rank; }
  int size() const { return group_.size; }
  void set_deadline(absl::Time deadline) { deadline_ = deadline; }

  // Returns once the operation is on `stream`.
  absl::Status Enqueue(const Collective& collective, const std::byte* input, std::byte* output,
                       cudaStream_t stream);

  // The largest of every rank's `value`. They must all ask. `scratch` is a float on the GPU.
  absl::StatusOr<float> Largest(float value, std::byte* scratch, cudaStream_t stream);

  // In place of cudaStreamSynchronize, which would wait for a lost rank for ever.
  absl::Status Await(cudaStream_t stream);

 private:
  explicit Communicator(Group group);

  // These take and return a ncclResult_t.
  int Call(const Collective& collective, const std::byte* input, std::byte* output,
           cudaStream_t stream);
  int AsyncState();
  // Waits while `result` is "in progress".
  absl::Status Complete(int result, std::string_view what);

  absl::Status Abort(absl::Status cause);

  Group group_;
  absl::Time deadline_;
  ncclComm* handle_ = nullptr;
  absl::Status failure_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NCCL_H_
