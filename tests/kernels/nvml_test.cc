// Replays what NVML answers on GPUs that the tests never meet.

#include "kernels/libraries/nvml.h"

#include <cstdlib>
#include <deque>
#include <span>

#include "kernels/libraries/nvml_api.h"
#include "kernels/libraries/nvml_watch.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

// One Blackwell GPU in two MIG instances, with two NVLinks.
struct PretendNode {
  std::array<std::string, 3> uuids = {"GPU-a", "MIG-0", "MIG-1"};
  uint64_t damaged_packets = 0;  // On each link.
  unsigned links_up = 2;
  std::deque<nvmlEventData_t> events;

  nvmlDevice_t Device(size_t index) { return reinterpret_cast<nvmlDevice_t>(&uuids.at(index)); }
};
PretendNode node;  // NOLINT(bugprone-throwing-static-initialization): C callbacks need it.

const std::string& UuidOf(nvmlDevice_t device) { return *reinterpret_cast<std::string*>(device); }

constexpr auto kNotSupported = [](auto...) { return NVML_ERROR_NOT_SUPPORTED; };
constexpr auto kSuccess = [](auto...) { return NVML_SUCCESS; };

template <typename T>
nvmlReturn_t Give(T* out, std::type_identity_t<T> value) {
  *out = value;
  return NVML_SUCCESS;
}

// A field's own status says that the GPU lacks it, and the call succeeds all the same.
nvmlReturn_t GetFields(nvmlDevice_t /*device*/, int count, nvmlFieldValue_t* fields) {
  for (nvmlFieldValue_t& field : std::span(fields, count)) {
    const bool is_blackwells = field.fieldId >= NVML_FI_DEV_NVLINK_COUNT_XMIT_PACKETS;
    field.nvmlReturn = is_blackwells ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field.value.ullVal =
        field.fieldId == NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS ? node.damaged_packets : 0;
  }
  return NVML_SUCCESS;
}

class NvmlTest : public testing::Test {
 protected:
  NvmlTest() {
    node = {};
    api_.nvmlDeviceGetCount_v2 = [](unsigned* count) { return Give(count, 1); };
    api_.nvmlDeviceGetHandleByIndex_v2 = [](unsigned, nvmlDevice_t* gpu) {
      return Give(gpu, node.Device(0));
    };
    api_.nvmlDeviceGetUUID = [](nvmlDevice_t device, char* text, unsigned size) {
      text[UuidOf(device).copy(text, size - 1)] = 0;
      return NVML_SUCCESS;
    };
    api_.nvmlDeviceGetMaxMigDeviceCount = [](nvmlDevice_t, unsigned* count) {
      return Give(count, 2);
    };
    api_.nvmlDeviceGetMigDeviceHandleByIndex = [](nvmlDevice_t, unsigned index,
                                                  nvmlDevice_t* instance) {
      return Give(instance, node.Device(1 + index));
    };
    api_.nvmlDeviceGetGpuInstanceId = [](nvmlDevice_t instance, unsigned* id) {
      return Give(id, UuidOf(instance) == "MIG-0" ? 5 : 6);
    };
    api_.nvmlDeviceGetNvLinkState = [](nvmlDevice_t, unsigned link, nvmlEnableState_t* state) {
      if (link >= 2) return NVML_ERROR_INVALID_ARGUMENT;
      return Give(state, link < node.links_up ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
    };
    api_.nvmlEventSetCreate = [](nvmlEventSet_t* set) {
      return Give(set, reinterpret_cast<nvmlEventSet_t>(&node));
    };
    api_.nvmlEventSetWait_v2 = [](nvmlEventSet_t, nvmlEventData_t* event, unsigned) {
      if (node.events.empty()) return NVML_ERROR_TIMEOUT;
      *event = node.events.front();
      node.events.pop_front();
      return NVML_SUCCESS;
    };
    api_.nvmlDeviceGetFieldValues = GetFields;
    api_.nvmlDeviceRegisterEvents = kSuccess;
    api_.nvmlDeviceGetHandleByUUID = kSuccess;
    api_.nvmlDeviceGetClockInfo = kSuccess;
    api_.nvmlDeviceGetMemoryInfo = kNotSupported;
    api_.nvmlDeviceGetComputeRunningProcesses_v3 = kNotSupported;
    api_.nvmlDeviceGetTotalEccErrors = kNotSupported;
    api_.nvmlDeviceGetPowerUsage = kNotSupported;
    api_.nvmlDeviceGetCurrPcieLinkWidth = kNotSupported;
  }

  // The C library has none of NVML's functions, so those that are not set above are null.
  NvmlApi api_ = {.library = SharedLibrary::Open({"libc.so.6"}).value()};
};

TEST_F(NvmlTest, BlackwellsLinkErrorsAreCountedAndALinkThatGoesDownIsSeen) {
  NvmlWatch watch(&api_);
  node.damaged_packets = 1'000'000;
  node.links_up = 1;
  const runner::v1::GpuReading seen = watch.Look(/*for_errors=*/true).gpus().at("GPU-a");
  EXPECT_THAT(seen.errors().at("nvlink/corrected"),
              StartsWith("damaged NVLink packets rose by 2000000"));
  EXPECT_THAT(seen.unreadable(), ElementsAre("ecc"));
  EXPECT_EQ(seen.nvlinks(), 1);
}

TEST_F(NvmlTest, AnotherInstancesXidIsNotOurs) {
  setenv("CUDA_VISIBLE_DEVICES", "MIG-0", /*replace=*/1);
  NvmlWatch watch(&api_);
  unsetenv("CUDA_VISIBLE_DEVICES");
  constexpr unsigned kWholeGpu = 0xffffffff;
  for (const auto& [xid, instance] : {std::pair(94U, 5U), {95, 6}, {79, kWholeGpu}})
    node.events.push_back({.device = node.Device(0), .eventData = xid, .gpuInstanceId = instance});
  EXPECT_EQ(watch.Look(/*for_errors=*/true).gpus().at("GPU-a").errors().at("xid"),
            "the driver reported Xid 79, 94");
}

TEST_F(NvmlTest, DeprecatedCallsAndTheirSuccessorsAreEachEnough) {
  const auto give_reasons = [](nvmlDevice_t, uint64_t* reasons) {
    return Give(reasons, nvmlClocksEventReasonSwPowerCap);
  };
  NvmlApi old = api_;
  old.get_throttle_reasons = give_reasons;
  old.nvmlDeviceGetTemperature = [](nvmlDevice_t, nvmlTemperatureSensors_t, unsigned* degrees) {
    return Give(degrees, 61);
  };
  api_.get_event_reasons = give_reasons;
  api_.nvmlDeviceGetTemperatureV = [](nvmlDevice_t, nvmlTemperature_t* reading) {
    return reading->version == nvmlTemperature_v1 ? Give(&reading->temperature, 61)
                                                  : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  };
  for (const NvmlApi* api : {&old, &api_}) {
    const v1::Conditions conditions = ReadConditions(api, "GPU-a").value_or(v1::Conditions());
    EXPECT_EQ(conditions.temperature_celsius(), 61);
    EXPECT_THAT(conditions.throttle_reasons(), ElementsAre("power cap"));
  }
}

}  // namespace
}  // namespace gpugate
