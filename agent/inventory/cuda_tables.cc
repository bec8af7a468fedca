#include "agent/inventory/cuda_tables.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/inventory/facts.h"

namespace gpugate {
namespace {

struct Release {
  std::string_view cuda;
  std::string_view driver;
};
constexpr auto kReleases = std::to_array<Release>({
    {"9.0", "384.81"},     {"9.1", "390.46"},     {"9.2", "396.26"},     {"10.0", "410.48"},
    {"10.1", "418.39"},    {"10.2", "440.33"},    {"11.0", "450.51.05"}, {"11.1", "455.23"},
    {"11.2", "460.27.03"}, {"11.3", "465.19.01"}, {"11.4", "470.42.01"}, {"11.5", "495.29.05"},
    {"11.6", "510.39.01"}, {"11.7", "515.43.04"}, {"11.8", "520.61.05"}, {"12.0", "525.60.13"},
    {"12.1", "530.30.02"}, {"12.2", "535.54.03"}, {"12.3", "545.23.06"}, {"12.4", "550.54.14"},
    {"12.5", "555.42.02"}, {"12.6", "560.28.03"}, {"12.8", "570.26"},    {"12.9", "575.51.03"},
    {"13.0", "580.65.06"}, {"13.1", "590.44.01"}, {"13.2", "595.45.04"}, {"13.3", "610.43.02"},
});

// The first release that targets a compute capability, and the first that has dropped it.
struct Architecture {
  std::string_view capability;
  std::string_view since;
  std::string_view until;
};
constexpr auto kArchitectures = std::to_array<Architecture>({
    {"3.0", "9.0", "11.0"},
    {"3.5", "9.0", "12.0"},
    {"3.7", "9.0", "12.0"},
    {"5.0", "9.0", "13.0"},
    {"5.2", "9.0", "13.0"},
    {"6.0", "9.0", "13.0"},
    {"6.1", "9.0", "13.0"},
    {"7.0", "9.0", "13.0"},
    {"7.5", "10.0", ""},
    {"8.0", "11.0", ""},
    {"8.6", "11.1", ""},
    {"8.9", "11.8", ""},
    {"9.0", "11.8", ""},
    {"10.0", "12.8", ""},
    {"10.3", "12.9", ""},
    {"11.0", "13.0", ""},
    {"12.0", "12.8", ""},
    {"12.1", "12.9", ""},
});

struct DeviceRange {
  int first;
  int last;
  std::string_view capability;
};
constexpr auto kDeviceRanges = std::to_array<DeviceRange>({
    {0x06c0, 0x06df, "2.0"},  {0x0dc0, 0x0f3f, "2.1"},  {0x0fc0, 0x0fff, "3.0"},
    {0x1000, 0x102c, "3.5"},  {0x102d, 0x102d, "3.7"},  {0x102e, 0x103f, "3.5"},
    {0x1040, 0x107f, "2.1"},  {0x1080, 0x109f, "2.0"},  {0x1140, 0x117f, "2.1"},
    {0x1180, 0x11ff, "3.0"},  {0x1200, 0x127f, "2.1"},  {0x1280, 0x12bf, "3.5"},
    {0x1340, 0x13bf, "5.0"},  {0x13c0, 0x143f, "5.2"},  {0x15f0, 0x15ff, "6.0"},
    {0x1600, 0x167f, "5.2"},  {0x1740, 0x17bf, "5.0"},  {0x17c0, 0x17ff, "5.2"},
    {0x1b00, 0x1d7f, "6.1"},  {0x1d80, 0x1dff, "7.0"},  {0x1e00, 0x1fff, "7.5"},
    {0x2080, 0x20ff, "8.0"},  {0x2180, 0x21ff, "7.5"},  {0x2200, 0x227f, "8.6"},
    {0x2300, 0x237f, "9.0"},  {0x2400, 0x25ff, "8.6"},  {0x2680, 0x28ff, "8.9"},
    {0x2900, 0x29ff, "10.0"}, {0x2b80, 0x2dff, "12.0"}, {0x2e00, 0x2e7f, "12.1"},
    {0x2f00, 0x2f7f, "12.0"}, {0x3180, 0x323f, "10.3"},
});

struct Model {
  std::string_view pattern;
  std::string_view capability;
};
constexpr auto kModels = std::to_array<Model>({
    {"K20[cm]?|K20Xm|K40[cms]?", "3.5"},
    {"K80", "3.7"},
    {"M10", "5.0"},
    {"M[46]0?|GTX 9[5-8]0", "5.2"},
    {"P100", "6.0"},
    {"GTX 10[5-8]0|P40?", "6.1"},
    {"V100S?|TITAN V", "7.0"},
    {"T4|RTX 20[6-8]0|GTX 16[3-6]0", "7.5"},
    {"A[18]00|A30", "8.0"},
    {"RTX 30[5-9]0|RTX A[2-6][05]00|A10G?|A40", "8.6"},
    {"RTX 40[5-9]0|L40S?|L4|Ada", "8.9"},
    {"G?H[128]00|H20", "9.0"},
    {"G?B200", "10.0"},
    {"G?B300", "10.3"},
    {"RTX 50[5-9]0|RTX PRO .* Blackwell", "12.0"},
});

// Each row holds from its compute capability up to the next row's.
struct Generation {
  std::string_view capability;
  DriverRange drivers;
};
constexpr auto kGenerations = std::to_array<Generation>({
    {"2.0", {.last_branch = 390, .open = false}},
    {"3.0", {.last_branch = 470, .open = false}},
    {"5.0", {.last_branch = 580, .open = false}},
    {"7.0", {.first_branch = 384, .last_branch = 580, .open = false}},
    {"7.5", {.first_branch = 410}},
    {"8.0", {.first_branch = 450}},
    {"8.6", {.first_branch = 455}},
    {"8.9", {.first_branch = 520}},
    {"10.0", {.first_branch = 570, .proprietary = false}},
    {"10.3", {.first_branch = 580, .proprietary = false}},
    {"12.0", {.first_branch = 570, .proprietary = false}},
    {"12.1", {.first_branch = 580, .proprietary = false}},
});

const Architecture* FindArchitecture(const DottedVersion& capability) {
  const auto* found =
      std::ranges::find(kArchitectures, capability.Text(), &Architecture::capability);
  return found == kArchitectures.end() ? nullptr : found;
}

}  // namespace

bool IsKnownMajor(const DottedVersion& cuda) {
  return cuda[0] >= DottedVersion(kReleases.front().cuda)[0] &&
         cuda[0] <= DottedVersion(kReleases.back().cuda)[0];
}

bool IsKnownRelease(const DottedVersion& cuda) {
  return IsKnownMajor(cuda) && cuda.Release() <= DottedVersion(kReleases.back().cuda);
}

DottedVersion NewestCudaOf(const DottedVersion& driver) {
  // By branch: every driver of a branch supports the same CUDA.
  if (driver[0] > DottedVersion(kReleases.back().driver)[0]) return {};
  for (const Release& release : std::views::reverse(kReleases)) {
    if (DottedVersion(release.driver)[0] <= driver[0]) return DottedVersion(release.cuda);
  }
  return {};
}

DottedVersion DriverOf(const DottedVersion& cuda) {
  for (const Release& release : kReleases) {
    if (DottedVersion(release.cuda) >= cuda.Release()) return DottedVersion(release.driver);
  }
  return {};
}

DottedVersion OldestDriverFor(const DottedVersion& cuda) {
  if (cuda[0] < 11) return DriverOf(cuda);
  if (cuda[0] == 11) return cuda[1] == 0 ? DottedVersion{450, 36, 6} : DottedVersion{450, 80, 2};
  return {DriverOf({cuda[0], 0})[0]};
}

GpuSupport SupportFor(const DottedVersion& cuda, const DottedVersion& compute_capability) {
  const Architecture* gpu = FindArchitecture(compute_capability);
  if (gpu == nullptr || !IsKnownMajor(cuda)) return GpuSupport::kUnknown;
  if (!gpu->until.empty() && cuda[0] >= DottedVersion(gpu->until)[0]) return GpuSupport::kGpuTooOld;
  // A bare major version stands for its latest release.
  const DottedVersion release = cuda.size() == 1 ? DottedVersion{cuda[0], 99} : cuda;
  if (release >= DottedVersion(gpu->since)) return GpuSupport::kNative;
  const Architecture* family = FindArchitecture({compute_capability[0], 0});
  return family != nullptr && release >= DottedVersion(family->since) ? GpuSupport::kCompatible
                                                                      : GpuSupport::kGpuTooNew;
}

DriverRange DriversFor(const DottedVersion& compute_capability) {
  for (const Generation& generation : std::views::reverse(kGenerations)) {
    if (DottedVersion(generation.capability) <= compute_capability) return generation.drivers;
  }
  return {};
}

bool RunsOn(std::span<const std::string> architectures, const DottedVersion& compute_capability) {
  const int gpu = (10 * compute_capability[0]) + compute_capability[1];
  return std::ranges::any_of(architectures, [gpu](std::string_view name) {
    const bool is_ptx = absl::ConsumePrefix(&name, "compute_");
    const int target = DottedVersion(absl::StripPrefix(name, "sm_"))[0];
    // The driver compiles PTX for any later GPU; machine code runs only within its family.
    return target <= gpu && (is_ptx || target / 10 == gpu / 10);
  });
}

DottedVersion ComputeCapabilityOfDevice(int pci_device_id) {
  for (const DeviceRange& range : kDeviceRanges) {
    if (range.first <= pci_device_id && pci_device_id <= range.last) {
      return DottedVersion(range.capability);
    }
  }
  return {};
}

DottedVersion ComputeCapabilityOfModel(std::string_view model) {
  for (const Model& known : kModels) {
    if (!Capture(model, absl::StrCat("\\b(", known.pattern, ")\\b")).empty()) {
      return DottedVersion(known.capability);
    }
  }
  return {};
}

}  // namespace gpugate
