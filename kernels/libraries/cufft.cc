#include "kernels/libraries/cufft.h"

#include <cufft.h>

#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct CufftApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cufftGetVersion);
  GPUGATE_IMPORT(cufftPlan1d);
  GPUGATE_IMPORT(cufftDestroy);
  GPUGATE_IMPORT(cufftSetStream);
  GPUGATE_IMPORT(cufftExecC2C);
  GPUGATE_IMPORT(cufftExecZ2Z);
};

absl::StatusOr<const CufftApi*> LoadCufft() {
  return LoadOnce<CufftApi>({"libcufft.so.12", "libcufft.so.11", "libcufft.so.10"});
}

absl::Status Check(cufftResult result, std::string_view doing) {
  if (result == CUFFT_SUCCESS) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("cuFFT failed with status ", static_cast<int>(result), " while ", doing));
}

}  // namespace

absl::StatusOr<std::string> CufftVersion() {
  ASSIGN_OR_RETURN(const CufftApi* api, LoadCufft());
  int code = 0;
  RETURN_IF_ERROR(Check(api->cufftGetVersion(&code), "starting"));
  return absl::StrCat(code / 1000, ".", code % 1000 / 100, ".", code % 100);
}

absl::StatusOr<Fourier> Fourier::Plan(const Options& options) {
  ASSIGN_OR_RETURN(const CufftApi* api, LoadCufft());
  cufftHandle plan = 0;
  RETURN_IF_ERROR(Check(
      api->cufftPlan1d(&plan, options.points, options.fp64 ? CUFFT_Z2Z : CUFFT_C2C, options.batch),
      "planning"));
  Fourier fourier;
  fourier.fp64_ = options.fp64;
  fourier.plan_ = {new cufftHandle(plan), [api](const cufftHandle* owned) {
                     api->cufftDestroy(*owned);
                     delete owned;
                   }};
  return fourier;
}

absl::Status Fourier::Enqueue(const void* /*matrix*/, void* in, void* out,
                              cudaStream_t stream) const {
  ASSIGN_OR_RETURN(const CufftApi* api, LoadCufft());
  RETURN_IF_ERROR(Check(api->cufftSetStream(*plan_, stream), "starting"));
  return Check(fp64_ ? api->cufftExecZ2Z(*plan_, static_cast<cufftDoubleComplex*>(in),
                                         static_cast<cufftDoubleComplex*>(out), CUFFT_FORWARD)
                     : api->cufftExecC2C(*plan_, static_cast<cufftComplex*>(in),
                                         static_cast<cufftComplex*>(out), CUFFT_FORWARD),
               "transforming");
}

}  // namespace gpugate
