#include "kernels/portable/program.h"

#include <map>

#include "absl/strings/str_cat.h"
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
  for (const std::string header : {"shapes.h", "tiles.h"}) {
    headers["kernels/portable/" + header] = EmbeddedFile(header);
  }
  return CompileWithNvrtc(
      absl::StrCat(EmbeddedFile(name + ".cu"), "\n__device__ unsigned nonce_", nonce, ";\n"),
      headers, architecture);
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

absl::Status Program::Enqueue(const Launch& launch, cudaStream_t stream) const {
  RETURN_IF_ERROR(DriverStatus(
      api_->cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               launch.shared_bytes),
      "asking for shared memory"));
  std::vector<void*> arguments = launch.arguments;
  std::vector<void*> addresses;
  addresses.reserve(arguments.size());
  for (void*& argument : arguments) addresses.push_back(static_cast<void*>(&argument));
  return DriverStatus(
      api_->cuLaunchKernel(function_, launch.blocks.x, launch.blocks.y, 1, launch.threads, 1, 1,
                           launch.shared_bytes, stream, addresses.data(), nullptr),
      "launching the kernel");
}

}  // namespace gpugate
