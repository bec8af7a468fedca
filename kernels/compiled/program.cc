#include "kernels/compiled/program.h"

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "kernels/compiled/shapes.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/nvrtc.h"

namespace gpugate {
namespace {

// A driver refuses PTX that claims to be newer than itself, whatever is in it.
std::string ForAnyDriver(std::string ptx) {
  const size_t start = ptx.find("\n.version ") + 1;
  return ptx.replace(start, ptx.find('\n', start) - start, ".version 7.0");
}

}  // namespace

absl::StatusOr<std::string> Program::Image(const std::string& name, Compiler compiler,
                                           int architecture, uint64_t nonce) {
  if (compiler == Compiler::kBuild) return std::string(EmbeddedFile(name + ".fatbin"));
  if (compiler == Compiler::kDriver) {
    return absl::StrCat(ForAnyDriver(std::string(EmbeddedFile(name + ".ptx"))),
                        "\n.visible .global .u32 nonce_", nonce, ";\n");
  }
  std::map<std::string, std::string> headers;
  for (const std::string header :
       {"hopper_copies.h", "hopper_warpgroup.h", "shapes.h", "tiles.h"}) {
    headers["kernels/compiled/" + header] = EmbeddedFile(header);
  }
  return CompileWithNvrtc(
      absl::StrCat(EmbeddedFile(name + ".cu"), "\n__device__ unsigned nonce_", nonce, ";\n"),
      headers, absl::StrCat("sm_", architecture, name.starts_with("hopper_") ? "a" : ""));
}

absl::StatusOr<Program> Program::Load(const std::string& image) {
  Program program;
  ASSIGN_OR_RETURN(program.api_, LoadContextApi());
  CUmodule module = nullptr;
  RETURN_IF_ERROR(
      DriverStatus(program.api_->cuModuleLoadData(&module, image.c_str()), "loading the kernel"));
  program.module_.reset(module, program.api_->cuModuleUnload);
  RETURN_IF_ERROR(DriverStatus(program.api_->cuModuleGetFunction(&program.function_, module, "Run"),
                               "finding the kernel"));
  return program;
}

absl::Status Program::Encode(const BoxedMatrix& matrix, CUtensorMap& map) const {
  if (api_->cuTensorMapEncodeTiled == nullptr) return Skipped("this needs driver 525");
  const std::array<cuuint64_t, 2> extents = {matrix.columns, matrix.rows};
  const cuuint64_t row_bytes = matrix.columns * 2;
  const std::array<cuuint32_t, 2> box = {HopperShape::kBoxColumns, matrix.rows_in_box};
  const std::array<cuuint32_t, 2> steps = {1, 1};
  return DriverStatus(api_->cuTensorMapEncodeTiled(
                          &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, extents.size(), matrix.data,
                          extents.data(), &row_bytes, box.data(), steps.data(),
                          CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                          CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                      "describing a matrix");
}

absl::Status Program::Enqueue(const Launch& launch, cudaStream_t stream) const {
  RETURN_IF_ERROR(DriverStatus(
      api_->cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               launch.shared_bytes),
      "asking for shared memory"));
  auto arguments = launch.arguments;
  std::vector<CUtensorMap> maps(arguments.size());
  std::vector<void*> addresses(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    addresses[i] = static_cast<void*>(std::get_if<void*>(&arguments[i]));
    if (addresses[i] != nullptr) continue;
    RETURN_IF_ERROR(Encode(std::get<BoxedMatrix>(arguments[i]), maps[i]));
    addresses[i] = &maps[i];
  }
  return DriverStatus(
      api_->cuLaunchKernel(function_, launch.blocks.x, launch.blocks.y, 1, launch.threads, 1, 1,
                           launch.shared_bytes, stream, addresses.data(), nullptr),
      "launching the kernel");
}

}  // namespace gpugate
