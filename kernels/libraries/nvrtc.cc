#include "kernels/libraries/nvrtc.h"

#include <nvrtc.h>

#include <array>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct NvrtcApi {
  SharedLibrary library;
  GPUGATE_IMPORT(nvrtcVersion);
  GPUGATE_IMPORT(nvrtcGetErrorString);
  GPUGATE_IMPORT(nvrtcCreateProgram);
  GPUGATE_IMPORT(nvrtcDestroyProgram);
  GPUGATE_IMPORT(nvrtcCompileProgram);
  GPUGATE_IMPORT(nvrtcGetProgramLogSize);
  GPUGATE_IMPORT(nvrtcGetProgramLog);
  GPUGATE_IMPORT(nvrtcGetCUBINSize);
  GPUGATE_IMPORT(nvrtcGetCUBIN);

  absl::Status Check(nvrtcResult result, std::string_view detail = "") const {
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return absl::InternalError(absl::StrCat("NVRTC failed with ", nvrtcGetErrorString(result),
                                            detail.empty() ? "" : ": ", detail));
  }
};

absl::StatusOr<const NvrtcApi*> LoadNvrtc() {
  return LoadOnce<NvrtcApi>({"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"});
}

std::string FirstLineOfLog(const NvrtcApi& api, nvrtcProgram program) {
  size_t size = 0;
  api.nvrtcGetProgramLogSize(program, &size);
  std::string log(size + 1, '\0');
  api.nvrtcGetProgramLog(program, log.data());
  return log.substr(0, log.find_first_of(std::string_view("\n\0", 2)));
}

}  // namespace

absl::StatusOr<std::string> NvrtcVersion() {
  ASSIGN_OR_RETURN(const NvrtcApi* api, LoadNvrtc());
  int major = 0;
  int minor = 0;
  RETURN_IF_ERROR(api->Check(api->nvrtcVersion(&major, &minor)));
  return absl::StrCat(major, ".", minor);
}

absl::StatusOr<std::string> CompileWithNvrtc(const std::string& source,
                                             const std::map<std::string, std::string>& headers,
                                             const std::string& architecture) {
  ASSIGN_OR_RETURN(const NvrtcApi* api, LoadNvrtc());
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  RETURN_IF_ERROR(api->Check(api->nvrtcCreateProgram(
      &program, source.c_str(), "kernel.cu", std::ssize(headers), texts.data(), names.data())));
  const absl::Cleanup destroy = [&] { api->nvrtcDestroyProgram(&program); };

  const std::string target = "--gpu-architecture=" + architecture;
  const std::array options = {target.c_str(), "--std=c++17"};
  const nvrtcResult compiled = api->nvrtcCompileProgram(program, options.size(), options.data());
  if (compiled == NVRTC_ERROR_INVALID_OPTION) {
    return Skipped("this NVRTC cannot compile for " + architecture);
  }
  RETURN_IF_ERROR(api->Check(compiled, FirstLineOfLog(*api, program)));
  size_t size = 0;
  RETURN_IF_ERROR(api->Check(api->nvrtcGetCUBINSize(program, &size)));
  std::string code(size, '\0');
  RETURN_IF_ERROR(api->Check(api->nvrtcGetCUBIN(program, code.data())));
  return code;
}

}  // namespace gpugate
