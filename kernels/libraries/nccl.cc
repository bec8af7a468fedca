#include "kernels/libraries/nccl.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include <nccl.h>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/notification.h"
#include "common/base/files.h"
#include "common/base/steady_time.h"
#include "common/model/collective_names.h"
#include "kernels/collectives/transports.h"
#include "kernels/cuda/handles.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

static_assert(static_cast<int>(Collective::Element::kFloat) == ncclFloat &&
              static_cast<int>(Collective::Element::kFloat8E5M2) == ncclFloat8e5m2 &&
              static_cast<int>(Collective::Operator::kAverage) == ncclAvg);

struct NcclApi {
  SharedLibrary library;
  GPUGATE_IMPORT(ncclGetVersion);
  GPUGATE_IMPORT(ncclGetErrorString);
  GPUGATE_IMPORT(ncclGetUniqueId);
  GPUGATE_IMPORT(ncclCommInitRank);
  GPUGATE_IMPORT(ncclCommGetAsyncError);
  GPUGATE_IMPORT(ncclCommAbort);
  GPUGATE_IMPORT(ncclGroupStart);
  GPUGATE_IMPORT(ncclGroupEnd);
  GPUGATE_IMPORT(ncclAllReduce);
  GPUGATE_IMPORT(ncclAllGather);
  GPUGATE_IMPORT(ncclReduceScatter);
  GPUGATE_IMPORT(ncclBroadcast);
  GPUGATE_IMPORT(ncclReduce);
  GPUGATE_IMPORT(ncclSend);
  GPUGATE_IMPORT(ncclRecv);
  // Before 2.14, a rank can only block, and it is the agent that ends its wait.
  GPUGATE_IMPORT_IF_THERE(ncclCommInitRankConfig);
  GPUGATE_IMPORT_IF_THERE(ncclGetLastError);
  // From 2.28. Applications and nccl-tests use it where they can.
  GPUGATE_IMPORT_IF_THERE(ncclAlltoAll);
};

// A file in memory that NCCL logs to. NCCL reads these variables once, at its first call.
const std::string& LogFile() {
  static const std::string* const path = [] {
    auto* file = new std::string(absl::StrCat("/proc/self/fd/", memfd_create("nccl", MFD_CLOEXEC)));
    setenv("NCCL_DEBUG", "INFO", 1);
    setenv("NCCL_DEBUG_SUBSYS", "INIT", 1);
    setenv("NCCL_DEBUG_FILE", file->c_str(), 1);
    return file;
  }();
  return *path;
}

absl::StatusOr<const NcclApi*> LoadNccl() {
  LogFile();
  return LoadOnce<NcclApi>({"libnccl.so.2"});
}

// For after LoadNccl has succeeded.
const NcclApi& Nccl() {
  static const NcclApi* const api = LoadNccl().value();
  return *api;
}

absl::Status Check(int code, std::string_view what) {
  const auto result = static_cast<ncclResult_t>(code);
  if (result == ncclSuccess) return absl::OkStatus();
  std::string message = absl::StrCat(what, ": ", Nccl().ncclGetErrorString(result));
  // Drops NCCL's advice to set NCCL_DEBUG, which the runner has set already.
  message.resize(std::min(message.size(), message.find(" (run with")));
  const char* cause = Nccl().ncclGetLastError ? Nccl().ncclGetLastError(nullptr) : "";
  if (cause != nullptr && *cause != '\0') absl::StrAppend(&message, ": ", cause);
  if (result == ncclRemoteError) return LeftWaiting(message);
  const bool in_transit = result == ncclSystemError || result == ncclInternalError;
  return in_transit ? LinkBroke(message) : absl::InternalError(message);
}

}  // namespace

absl::StatusOr<int> NcclVersion() {
  RETURN_IF_ERROR(LoadNccl().status());
  int version = 0;
  RETURN_IF_ERROR(Check(Nccl().ncclGetVersion(&version), "ncclGetVersion"));
  return version;
}

std::set<std::string> NcclTransports() { return TransportsIn(ReadFile(LogFile()).value_or("")); }

std::map<std::string, std::string> NcclSettings() {
  std::map<std::string, std::string> settings;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("NCCL_") || text.starts_with("NCCL_DEBUG")) continue;
    settings.insert(
        std::pair<std::string, std::string>(absl::StrSplit(text, absl::MaxSplits('=', 1))));
  }
  return settings;
}

absl::StatusOr<std::string> Communicator::NewGroupId() {
  RETURN_IF_ERROR(LoadNccl().status());
  ncclUniqueId id;
  RETURN_IF_ERROR(Check(Nccl().ncclGetUniqueId(&id), "ncclGetUniqueId"));
  return std::string(id.internal, sizeof(id.internal));
}

absl::StatusOr<std::unique_ptr<Communicator>> Communicator::Join(const Group& group,
                                                                 absl::Time deadline) {
  RETURN_IF_ERROR(LoadNccl().status());
  ncclUniqueId id;
  if (group.id.size() != sizeof(id.internal)) {
    return absl::InvalidArgumentError("a collective needs the id of its group");
  }
  std::memcpy(id.internal, group.id.data(), sizeof(id.internal));
  auto joining = absl::WrapUnique(new Communicator(group));
  joining->deadline_ = deadline;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  const ncclResult_t result =
      Nccl().ncclCommInitRankConfig
          ? Nccl().ncclCommInitRankConfig(&joining->handle_, group.size, id, group.rank, &config)
          : Nccl().ncclCommInitRank(&joining->handle_, group.size, id, group.rank);
  // Some NCCL releases return ncclSuccess while the rank is still joining, so its state is asked.
  RETURN_IF_ERROR(
      joining->Complete(result == ncclSuccess ? ncclInProgress : result, "joining the group"));
  return joining;
}

Communicator::Communicator(Group group) : group_(std::move(group)) {}

// Abort, because Destroy waits for ranks that may be dead.
Communicator::~Communicator() { Abort(absl::CancelledError()).IgnoreError(); }

absl::Status Communicator::Enqueue(const Collective& collective, const std::byte* input,
                                   std::byte* output, cudaStream_t stream) {
  RETURN_IF_ERROR(failure_);
  return Complete(Call(collective, input, output, stream), NameOf(collective.pattern));
}

absl::StatusOr<float> Communicator::Largest(float value, std::byte* scratch, cudaStream_t stream) {
  if (size() == 1) return value;
  // A copy from pageable memory may wait for the stream, with no deadline.
  RETURN_IF_ERROR(Await(stream));
  RETURN_IF_ERROR(EnqueueCopy(scratch, &value, sizeof(value), stream));
  RETURN_IF_ERROR(Enqueue({.bytes = sizeof(value), .op = Collective::Operator::kMax}, scratch,
                          scratch, stream));
  RETURN_IF_ERROR(Await(stream));
  ASSIGN_OR_RETURN(const std::vector<float> largest,
                   Download(std::span(reinterpret_cast<float*>(scratch), 1), stream));
  return largest.front();
}

int Communicator::Call(const Collective& collective, const std::byte* input, std::byte* output,
                       cudaStream_t stream) {
  const NcclApi& nccl = Nccl();
  const size_t count = collective.Count(size());
  const auto type = static_cast<ncclDataType_t>(collective.element);
  const auto op = static_cast<ncclRedOp_t>(collective.op);
  switch (collective.pattern) {
    case Collective::Pattern::kAllReduce:
      return nccl.ncclAllReduce(input, output, count, type, op, handle_, stream);
    case Collective::Pattern::kAllGather:
      return nccl.ncclAllGather(input, output, count, type, handle_, stream);
    case Collective::Pattern::kReduceScatter:
      return nccl.ncclReduceScatter(input, output, count, type, op, handle_, stream);
    case Collective::Pattern::kBroadcast:
      return nccl.ncclBroadcast(input, output, count, type, collective.root, handle_, stream);
    case Collective::Pattern::kReduce:
      return nccl.ncclReduce(input, output, count, type, op, collective.root, handle_, stream);
    case Collective::Pattern::kAllToAll:
      if (nccl.ncclAlltoAll) return nccl.ncclAlltoAll(input, output, count, type, handle_, stream);
      break;
    case Collective::Pattern::kSendReceive:
      break;
  }
  // An error inside a group is returned by its end as well.
  nccl.ncclGroupStart();
  if (collective.pattern == Collective::Pattern::kSendReceive) {
    nccl.ncclSend(input, count, type, (rank() + 1) % size(), handle_, stream);
    nccl.ncclRecv(output, count, type, (rank() + size() - 1) % size(), handle_, stream);
  } else {
    for (int peer = 0; peer < size(); ++peer) {
      const size_t offset = peer * count * collective.ElementBytes();
      nccl.ncclSend(input + offset, count, type, peer, handle_, stream);
      nccl.ncclRecv(output + offset, count, type, peer, handle_, stream);
    }
  }
  return nccl.ncclGroupEnd();
}

int Communicator::AsyncState() {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = Nccl().ncclCommGetAsyncError(handle_, &state);
  return asked == ncclSuccess ? state : asked;
}

absl::Status Communicator::Complete(int result, std::string_view what) {
  while (result == ncclInProgress) {
    if (SteadyNow() > deadline_) {
      return Abort(LeftWaiting(absl::StrCat(what, " did not end in time")));
    }
    std::this_thread::yield();
    result = AsyncState();
  }
  return result == ncclSuccess ? absl::OkStatus() : Abort(Check(result, what));
}

absl::Status Communicator::Await(cudaStream_t stream) {
  RETURN_IF_ERROR(failure_);
  cudaError_t state = cudaSuccess;
  while ((state = cudaStreamQuery(stream)) == cudaErrorNotReady) {
    RETURN_IF_ERROR(Complete(AsyncState(), "the collective"));
    if (SteadyNow() > deadline_) return Abort(LeftWaiting("the collective did not end in time"));
    std::this_thread::yield();
  }
  // A query that finds the stream busy may be remembered as the last error.
  cudaGetLastError();
  return CudaStatus(state, "the collective");
}

absl::Status Communicator::Abort(absl::Status cause) {
  if (handle_ != nullptr) {
    // The abort runs on another thread. It frees the GPU at once, but its clean-up can block on the
    // rank that was lost.
    const auto done = std::make_shared<absl::Notification>();
    std::thread([done, handle = std::exchange(handle_, nullptr)] {
      Nccl().ncclCommAbort(handle);
      done->Notify();
    }).detach();
    done->WaitForNotificationWithTimeout(absl::Seconds(2));
  }
  failure_ = std::move(cause);
  return failure_;
}

}  // namespace gpugate
