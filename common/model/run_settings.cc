#include "common/model/run_settings.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpugate {
namespace {

// By name, never by prefix: NCCL_NET_PLUGIN, NCCL_DEBUG_FILE, NCCL_TOPO_DUMP_FILE, NCCL_COMM_ID and
// CUDA_INJECTION64_PATH share theirs with these.
constexpr auto kAllowed = std::to_array<std::string_view>({
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "NCCL_ALGO",
    "NCCL_BUFFSIZE",
    "NCCL_COLLNET_ENABLE",
    "NCCL_CROSS_NIC",
    "NCCL_CUMEM_ENABLE",
    "NCCL_IB_DISABLE",
    "NCCL_IB_GID_INDEX",
    "NCCL_IB_HCA",
    "NCCL_IB_QPS_PER_CONNECTION",
    "NCCL_IB_TIMEOUT",
    "NCCL_MAX_NCHANNELS",
    "NCCL_MIN_NCHANNELS",
    "NCCL_NET_GDR_LEVEL",
    "NCCL_NET_GDR_READ",
    "NCCL_NTHREADS",
    "NCCL_NVLS_ENABLE",
    "NCCL_P2P_DISABLE",
    "NCCL_P2P_LEVEL",
    "NCCL_PROTO",
    "NCCL_PXN_DISABLE",
    "NCCL_SHM_DISABLE",
    "NVIDIA_TF32_OVERRIDE",
});

}  // namespace

absl::Status CheckRunSetting(std::string_view name, std::string_view value) {
  if (std::ranges::count(kAllowed, name) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("a run cannot set ", name, "; define a stack in the agent's config for that. ",
                     "A run can set ", absl::StrJoin(kAllowed, ", ")));
  }
  constexpr size_t kLongestValue = 256;
  constexpr std::string_view kPunctuation = "_,:;^=-";
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || kPunctuation.find(c) != std::string_view::npos;
  };
  if (value.size() <= kLongestValue && std::ranges::all_of(value, allowed)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the value of ", name, " is not up to ",
                                                 kLongestValue, " letters, digits and \"",
                                                 kPunctuation, "\""));
}

}  // namespace gpugate
