#include "kernels/libraries/nccl.h"

#include <cstring>
#include <string_view>
#include <utility>

#include <nccl.h>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct NcclApi {
  SharedLibrary library;
  GPUGATE_IMPORT(ncclGetVersion);
  GPUGATE_IMPORT(ncclGetErrorString);
  GPUGATE_IMPORT(ncclGetUniqueId);
  GPUGATE_IMPORT(ncclCommInitRank);
  GPUGATE_IMPORT(ncclCommAbort);
  GPUGATE_IMPORT(ncclAllReduce);
};

absl::StatusOr<const NcclApi*> LoadNccl() { return LoadOnce<NcclApi>({"libnccl.so.2"}); }

// For after LoadNccl has succeeded.
const NcclApi& Nccl() {
  static const NcclApi* const api = LoadNccl().value();
  return *api;
}

absl::Status Check(ncclResult_t result, std::string_view function) {
  if (result == ncclSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(function, ": ", Nccl().ncclGetErrorString(result)));
}

}  // namespace

absl::StatusOr<int> NcclVersion() {
  RETURN_IF_ERROR(LoadNccl().status());
  int version = 0;
  RETURN_IF_ERROR(Check(Nccl().ncclGetVersion(&version), "ncclGetVersion"));
  return version;
}

absl::StatusOr<std::string> Communicator::NewGroupId() {
  RETURN_IF_ERROR(LoadNccl().status());
  ncclUniqueId id;
  RETURN_IF_ERROR(Check(Nccl().ncclGetUniqueId(&id), "ncclGetUniqueId"));
  return std::string(id.internal, sizeof(id.internal));
}

absl::StatusOr<std::unique_ptr<Communicator>> Communicator::Join(const Group& group) {
  RETURN_IF_ERROR(LoadNccl().status());
  ncclUniqueId id;
  if (group.id.size() != sizeof(id.internal)) {
    return absl::InvalidArgumentError("a collective needs the id of its group");
  }
  std::memcpy(id.internal, group.id.data(), sizeof(id.internal));
  ncclComm_t handle = nullptr;
  RETURN_IF_ERROR(
      Check(Nccl().ncclCommInitRank(&handle, group.size, id, group.rank), "ncclCommInitRank"));
  return absl::WrapUnique(new Communicator(group, handle));
}

Communicator::Communicator(Group group, ncclComm* handle)
    : group_(std::move(group)), handle_(handle) {}

// Abort, because Destroy waits for ranks that may be dead.
Communicator::~Communicator() { Nccl().ncclCommAbort(handle_); }

absl::Status Communicator::EnqueueSum(std::span<const float> input, std::span<float> output,
                                      cudaStream_t stream) {
  return Check(Nccl().ncclAllReduce(input.data(), output.data(), input.size(), ncclFloat, ncclSum,
                                    handle_, stream),
               "ncclAllReduce");
}

}  // namespace gpugate
