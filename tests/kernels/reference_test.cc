// What the benchmarks are held against, where that needs no GPU.

#include <complex>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "kernels/compiled/program.h"
#include "kernels/cuda/ceilings.h"
#include "kernels/data/random_data.h"
#include "kernels/libraries/cudnn.h"
#include "kernels/libraries/cufft.h"
#include "kernels/libraries/cutensor.h"
#include "kernels/libraries/nvrtc.h"
#include "kernels/products/factor.h"
#include "kernels/runner/loaded_libraries.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using Form = Factor::Form;

double Dot(const Factor& a, unsigned i, const Factor& b, unsigned j, unsigned k) {
  double sum = 0;
  for (unsigned l = 0; l < k; ++l) sum += a(i, l) * b(j, l);
  return sum;
}

// NVIDIA's figures for the H200 SXM, and for the A100's tensor cores.
TEST(CeilingTest, AgreesWithTheDataSheets) {
  const DeviceFacts h200 = {.architecture = 90,
                            .multiprocessors = 132,
                            .top_clock_khz = 1'980'000,
                            .memory_clock_khz = 3'201'000,
                            .memory_bus_bits = 6016};
  EXPECT_NEAR(HeightOf(Ceiling::kMemory, h200), 4.8e12, 0.05e12);
  EXPECT_NEAR(HeightOf(Ceiling::kFp32, h200), 67e12, 0.5e12);
  EXPECT_NEAR(HeightOf(Ceiling::kFp64, h200), 34e12, 0.6e12);
  const DeviceFacts a100 = {.architecture = 80, .multiprocessors = 108, .top_clock_khz = 1'410'000};
  EXPECT_NEAR(HeightOf(Ceiling::kTensor16, a100), 312e12, 0.5e12);
  EXPECT_NEAR(HeightOf(Ceiling::kTensorFp64, a100), 19.5e12, 0.05e12);
  EXPECT_EQ(
      HeightOf(Ceiling::kFp32, {.architecture = 130, .multiprocessors = 1, .top_clock_khz = 1}), 0);
}

TEST(FactorTest, FourierIsTheTextbookTransform) {
  constexpr unsigned kPoints = 12;
  const Factor transform = {.form = Form::kFourier, .length = 2 * kPoints};
  const Factor signal = {.length = 2 * kPoints, .values = {.seed = 1}};
  for (unsigned frequency = 0; frequency < kPoints; ++frequency) {
    std::complex<double> expected;
    for (unsigned t = 0; t < kPoints; ++t) {
      expected += std::complex(signal(0, 2 * t), signal(0, (2 * t) + 1)) *
                  std::polar(1.0, -2 * std::numbers::pi * frequency * t / kPoints);
    }
    EXPECT_NEAR(Dot(transform, 2 * frequency, signal, 0, 2 * kPoints), expected.real(), 1e-12);
    EXPECT_NEAR(Dot(transform, (2 * frequency) + 1, signal, 0, 2 * kPoints), expected.imag(),
                1e-12);
  }
}

// By the gradient's definition: the sum of dy times conv(x) equals that of dx times x.
TEST(FactorTest, BackwardFilterGivesTheGradientOfTheForwardOne) {
  constexpr Images kImages = {.count = 2, .channels = 3, .height = 4, .width = 5};
  constexpr unsigned kPatch = Images::kTaps * kImages.channels;
  const Factor x = {.form = Form::kPatches, .images = kImages, .values = {.seed = 1}};
  const Factor dy = {.form = Form::kPatches, .images = kImages, .values = {.seed = 2}};
  const Factor forward = {.length = kPatch, .values = {.seed = 3}};
  const Factor backward = {.form = Form::kBackwardFilter, .images = kImages, .values = {.seed = 3}};
  double by_output = 0;
  double by_input = 0;
  for (unsigned i = 0; i < kImages.Elements(); ++i) {
    by_output += dy.values[i] * Dot(forward, i % 3, x, i / 3, kPatch);
    by_input += x.values[i] * Dot(backward, i % 3, dy, i / 3, kPatch);
  }
  EXPECT_NE(by_output, 0);
  EXPECT_NEAR(by_output, by_input, 1e-9);
}

TEST(RandomArrayTest, TwoOfFourKeepsTwoInEveryFour) {
  const RandomArray sparse = {.seed = 1, .bits = 24, .two_of_four = true};
  for (uint64_t first = 0; first < 400; first += 4) {
    int kept = 0;
    for (uint64_t i = first; i < first + 4; ++i) kept += sparse[i] != 0 ? 1 : 0;
    EXPECT_EQ(kept, 2);
  }
}

// The assembler refuses an instruction that is newer than the version that the PTX claims.
TEST(ProgramTest, PtxNeedsNothingNewerThanItClaims) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::string assembler = std::filesystem::path(GPUGATE_NVCC).replace_filename("ptxas");
  for (const char* kernel : {"attention", "gemm", "scalar"}) {
    const std::string ptx = Program::Image(kernel, Program::Compiler::kDriver, 80, 1).value();
    EXPECT_THAT(ptx, HasSubstr("\n.version 7.0\n"));
    WriteFile(folder.path() / "k.ptx", ptx);
    const Finished assembled = RunProgram(
        {assembler, "-arch=sm_80", folder.path() / "k.ptx", "-o", folder.path() / "k.cubin"});
    EXPECT_EQ(assembled.status, 0) << assembled;
  }
}

TEST(HostDataTest, EveryElementOfEveryPeriodIsFilledAndChecked) {
  const RandomArray values = {.seed = 7, .period = 5};
  std::vector<float> floats(13);
  FillOnHost(floats, values);
  ASSERT_OK(VerifyOnHost(floats, values));
  for (size_t i = 0; i < floats.size(); ++i) {
    EXPECT_EQ(floats[i], values[i]);
    floats[i] = std::nanf("");
    EXPECT_THAT(VerifyOnHost(floats, values).message(),
                StartsWith(absl::StrCat("element ", i, " is")));
    floats[i] = values[i];
  }
}

// Where the machine has no libraries, these two find the build environment's.
TEST(ProgramTest, NvrtcCompilesEveryKernel) {
  for (const char* kernel : {"attention", "gemm", "hopper_attention", "hopper_gemm", "scalar"}) {
    const auto image = Program::Image(kernel, Program::Compiler::kNvrtc, 90, 1);
    ASSERT_OK(image);
    EXPECT_THAT(*image, AllOf(StartsWith("\177ELF"), HasSubstr(".text.Run")));
  }
}

TEST(LibrariesTest, HaveEveryFunctionThatIsCalledAndTellTheirVersions) {
  ASSERT_OK(CudnnVersion());
  ASSERT_OK(CufftVersion());
  ASSERT_OK(CutensorVersion());
  ASSERT_OK(NvrtcVersion());
  const v1::Stack loaded = DescribeLoaded(LoadedFiles());
  for (const char* library : {"cudnn", "cufft", "cutensor", "nvrtc"}) {
    const std::string& version = loaded.versions().at(library);
    EXPECT_THAT(
        loaded.paths().at(library),
        HasSubstr(absl::StrCat("/lib", library, ".so.", version.substr(0, version.find('.')))));
  }
}

}  // namespace
}  // namespace gpugate
