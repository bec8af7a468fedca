// Runs the real benchmarks. Those that need a GPU are skipped where there is none.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/trials/runner_process.h"
#include "common/model/collective_names.h"
#include "common/model/patterns.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/libraries/driver.h"
#include "kernels/libraries/nccl.h"
#include "kernels/runner/session.h"
#include "tests/support/testing.h"

namespace gpugate {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): GoogleTest looks for it beside the type.
static void PrintTo(const Benchmark& benchmark, std::ostream* out) { *out << benchmark.name; }

namespace {

using runner::v1::Request;
using runner::v1::Result;

std::string FirstGpu() {
  const DriverReport driver = StartDriver();
  return driver.gpus.empty() ? "" : driver.gpus.front().uuid;
}

// Where there is only one, it is its own peer.
std::string LastGpu() {
  const DriverReport driver = StartDriver();
  return driver.gpus.empty() ? "" : driver.gpus.back().uuid;
}

double TopMegahertz() {
  int kilohertz = 0;
  EXPECT_EQ(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0), cudaSuccess);
  return kilohertz / 1e3;
}

Request MeasureRequest(const std::string& benchmark, const std::string& gpu) {
  Request request;
  request.mutable_measure()->set_benchmark(benchmark);
  request.mutable_measure()->set_gpu(gpu);
  request.mutable_measure()->set_peer(LastGpu());
  request.mutable_measure()->set_seed(20260101);
  request.mutable_measure()->mutable_iterations()->set_soak_seconds(1);
  return request;
}

// Makes one element in the middle wrong, but finite: it is 1000.
void DamageOneElement(const Output& output) {
  const std::map<ElementType, uint64_t> thousand = {{ElementType::kFp64, 0x408f400000000000},
                                                    {ElementType::kFp32, 0x447a0000},
                                                    {ElementType::kFp16, 0x63d0},
                                                    {ElementType::kBf16, 0x447a},
                                                    {ElementType::kInt32, 1000}};
  const size_t size = SizeOf(output.element);
  std::byte* element = &output.bytes[output.bytes.size() / size / 2 * size];
  if (output.on_host) {
    std::memcpy(element, &thousand.at(output.element), size);
    return;
  }
  ASSERT_EQ(cudaMemcpy(element, &thousand.at(output.element), size, cudaMemcpyHostToDevice),
            cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

void FlipLowestBit(const Output& output, size_t element) {
  std::byte* const lowest = &output.bytes[element * SizeOf(output.element)];
  if (output.on_host) {
    *lowest ^= std::byte{1};
    return;
  }
  std::byte byte{};
  ASSERT_EQ(cudaMemcpy(&byte, lowest, 1, cudaMemcpyDefault), cudaSuccess);
  byte ^= std::byte{1};
  ASSERT_EQ(cudaMemcpy(lowest, &byte, 1, cudaMemcpyDefault), cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

// These round on any inputs, so their verifiers allow for it. Every other one must be exact.
bool AlwaysRounds(const std::string& benchmark) {
  return std::ranges::any_of(
      std::array{"attention/*/backward", "fft", "host/gemm", "kernel/softmax", "offload",
                 "startup/cufft"},
      [&](const char* pattern) { return MatchesBenchmark(pattern, benchmark); });
}

std::vector<Benchmark> InScope(bool collective) {
  std::vector<Benchmark> benchmarks = Catalogue();
  std::erase_if(benchmarks, [&](const Benchmark& benchmark) {
    return (benchmark.scope == Scope::kCollective) != collective;
  });
  return benchmarks;
}

class BenchmarkTest : public testing::TestWithParam<Benchmark> {
 protected:
  void SetUp() override {
    if (GetParam().scope == Scope::kHost) return;
    gpu_ = FirstGpu();
    if (gpu_.empty()) GTEST_SKIP() << "no GPU";
  }

  Result Measure(Session session) const {
    return session.Answer(MeasureRequest(GetParam().name, gpu_)).result();
  }

 private:
  std::string gpu_;
};

TEST_P(BenchmarkTest, IsRightAndItsVerifierObjectsToOneWrongElement) {
  bool has_exact_pass = false;
  const Result honest =
      Measure(Session([&](const Output& output) { has_exact_pass |= output.is_exact; }));
  if (honest.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << honest.message();
  if (honest.message().ends_with("so upgrade it")) {
    GTEST_SKIP() << "it needs a sound cuDNN: " << honest.message();
  }
  EXPECT_EQ(honest.status(), v1::STATUS_OK) << honest.message();
  EXPECT_THAT(honest.samples(), AllOf(Not(IsEmpty()), Each(testing::Gt(0))));
  if (honest.limit() > 0) {
    // An H100 at times runs 15 MHz above the top clock that it states.
    const double excess = honest.conditions().counted_sm_clock_mhz() / TopMegahertz();
    EXPECT_THAT(honest.samples(), Each(testing::Lt(honest.limit() * std::max(excess, 1.0))));
  }

  const Result damaged = Measure(Session(DamageOneElement));
  EXPECT_EQ(damaged.status(), v1::STATUS_WRONG) << damaged.message();
  EXPECT_THAT(damaged.samples(), IsEmpty());
  if (!has_exact_pass && AlwaysRounds(GetParam().name)) return;

  const Result flipped = Measure(Session([&](const Output& output) {
    if (output.is_exact || !has_exact_pass)
      FlipLowestBit(output, output.bytes.size() / SizeOf(output.element) / 7 * 5);
  }));
  EXPECT_EQ(flipped.status(), v1::STATUS_WRONG) << flipped.message();
  RecordProperty("exact", "true");
}

INSTANTIATE_TEST_SUITE_P(Every, BenchmarkTest, testing::ValuesIn(InScope(/*collective=*/false)),
                         [](const testing::TestParamInfo<Benchmark>& test) {
                           return absl::StrReplaceAll(test.param.name, {{"/", "_"}});
                         });

// A rate of multiply-adds is itself a count of cycles, which the driver's top clock scales.
TEST(CountedClockTest, AgreesWithTheRateOfMultiplyAdds) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  Session session;
  const Result fma = session.Answer(MeasureRequest("fma/fp32", gpu)).result();
  ASSERT_EQ(fma.status(), v1::STATUS_OK) << fma.message();
  const double top = TopMegahertz();
  const double at_least = top * std::ranges::min(fma.samples()) / fma.limit();
  EXPECT_THAT(fma.conditions().counted_sm_clock_mhz(),
              AllOf(testing::Ge(at_least), testing::Le(top * 1.25)));

  const Result next = session.Answer(MeasureRequest("launch/async", gpu)).result();
  EXPECT_EQ(next.conditions().counted_sm_clock_mhz(), 0);
}

TEST(FingerprintTest, IsTheSameWhateverTheSeed) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  Session session;
  for (const char* benchmark : {"gemm/fp32/4096", "conv/forward", "fft/fp32/4096"}) {
    Request request = MeasureRequest(benchmark, gpu);
    const Result first = session.Answer(request).result();
    request.mutable_measure()->set_seed(7);
    const Result second = session.Answer(request).result();
    EXPECT_NE(first.fingerprint().digest(), 0) << benchmark;
    EXPECT_EQ(first.fingerprint().digest(), second.fingerprint().digest()) << benchmark;
    EXPECT_THAT(first.fingerprint().error(), AllOf(testing::Gt(0), testing::Lt(0.01))) << benchmark;
  }
}

TEST(SmallGpuTest, SizesShrinkToFit) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  Session session({}, /*most_memory=*/2 * kGiB);
  for (const auto& [benchmark, size] : {std::pair("memory/triad", "256MiB"),
                                        {"memory/read", "768MiB"},
                                        {"kernel/softmax", "512MiB"},
                                        {"gemm/fp64/28672x16x8192", "14336x16x8192"},
                                        {"offload/fp64/10000", "2500"},
                                        {"gemm/fp32/4096", ""}}) {
    const Result result = session.Answer(MeasureRequest(benchmark, gpu)).result();
    EXPECT_EQ(result.status(), v1::STATUS_OK) << benchmark << ": " << result.message();
    EXPECT_EQ(result.smaller_size(), size) << benchmark;
  }
}

Request RankRequest(const std::string& benchmark, const std::string& gpu, const std::string& id,
                    int rank, int size) {
  Request request = MeasureRequest(benchmark, gpu);
  runner::v1::Group& group = *request.mutable_measure()->mutable_group();
  group.set_id(id);
  group.set_rank(rank);
  group.set_size(size);
  group.set_patience_seconds(30);
  *request.mutable_measure()->mutable_iterations() =
      FromText<v1::Iterations>("timed: 1 verified: 1");
  return request;
}

// The eighth byte is the most significant of its element, whatever the type.
void DamageAnEarlyElement(const Output& output) {
  std::byte byte{};
  ASSERT_EQ(cudaMemcpy(&byte, &output.bytes[7], 1, cudaMemcpyDeviceToHost), cudaSuccess);
  byte ^= std::byte{0x20};
  ASSERT_EQ(cudaMemcpy(&output.bytes[7], &byte, 1, cudaMemcpyHostToDevice), cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

// Before 2.29.7, NCCL's floating-point average on one rank can leave the last elements unwritten
// (NVIDIA/nccl#1950). They are wrong in both of the test's calls.
int64_t KnownToBeWrong(const Collective& collective) {
  const bool affected = NcclVersion().value() < 22907 &&
                        collective.op == Collective::Operator::kAverage &&
                        collective.element >= Collective::Element::kHalf;
  return affected ? 2 * (collective.Count(1) - std::bit_floor(collective.Count(1))) : 0;
}

// All in one test, because joining a group takes longer than they do.
TEST(CollectivesTest, EveryVerifierObjectsToOneWrongElement) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  bool damage = false;
  Session session([&](const Output& output) {
    if (damage) DamageAnEarlyElement(output);
  });
  const Result group = session.Answer(FromText<Request>("create_group {}")).result();
  if (group.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << group.message();
  for (const Benchmark& benchmark : InScope(/*collective=*/true)) {
    const Request request = RankRequest(benchmark.name, gpu, group.group_id(), 0, 1);
    damage = false;
    const Result honest = session.Answer(request).result();
    if (honest.status() == v1::STATUS_SKIPPED) continue;
    const int64_t known = KnownToBeWrong(ParseCollective(benchmark.name).value_or(Collective()));
    EXPECT_EQ(honest.status(), known > 0 ? v1::STATUS_WRONG : v1::STATUS_OK)
        << benchmark.name << ": " << honest.message();
    damage = true;
    EXPECT_EQ(session.Answer(request).result().wrong_elements(), known + 1) << benchmark.name;
  }
}

TEST(PreloadingTest, LeavesEveryResultRight) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  Session session;
  Request copy = MeasureRequest("memory/copy", gpu);
  for (const char* name : {"gemm/bf16/8192", "nccl/all_reduce/8B"})
    copy.mutable_measure()->add_upcoming(name);
  EXPECT_EQ(session.Answer(copy).result().status(), v1::STATUS_OK);
  EXPECT_EQ(session.Answer(MeasureRequest("gemm/bf16/8192", gpu)).result().status(), v1::STATUS_OK);
  // No group has this id, so only the communicator that was preloaded can serve.
  const Result reduced =
      session.Answer(RankRequest("nccl/all_reduce/8B", gpu, "none", 0, 1)).result();
  if (reduced.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << reduced.message();
  EXPECT_EQ(reduced.status(), v1::STATUS_OK) << reduced.message();
}

TEST(PreloadingTest, PlansOfCudnnAreRight) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  Session session;
  const std::array later = {"conv/depthwise", "attention/dense/forward"};
  Request copy = MeasureRequest("memory/copy", gpu);
  copy.mutable_measure()->mutable_upcoming()->Assign(later.begin(), later.end());
  EXPECT_EQ(session.Answer(copy).result().status(), v1::STATUS_OK);
  for (const char* name : later) {
    const Result result = session.Answer(MeasureRequest(name, gpu)).result();
    if (result.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << result.message();
    EXPECT_EQ(result.status(), v1::STATUS_OK) << name << ": " << result.message();
  }
}

// NCCL lets ranks share a GPU if each claims to be on a host of its own.
TEST(CollectivesTest, ThreeRanksAgreeOnEveryTypeAndOperator) {
  const std::string gpu = FirstGpu();
  if (gpu.empty()) GTEST_SKIP() << "no GPU";
  RunnerOptions options;
  if (!std::filesystem::exists(options.program)) options.program = GPUGATE_BIN "/gpugate-runner";
  options.environment["NCCL_SOCKET_IFNAME"] = "lo";
  std::vector<std::unique_ptr<RunnerProcess>> ranks;
  for (int rank = 0; rank < 3; ++rank) {
    options.environment["NCCL_HOSTID"] = absl::StrCat("host-", rank);
    ranks.push_back(RunnerProcess::Spawn(options).value());
  }
  const Result group = ranks[0]->Ask(FromText<Request>("create_group {}"), options)->result();
  if (group.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << group.message();

  for (size_t kind = 0; kind < kElementNames.size() * kOperatorNames.size(); ++kind) {
    const std::string name =
        NameOf({.bytes = 8008,
                .element = static_cast<Collective::Element>(kind / kOperatorNames.size()),
                .op = static_cast<Collective::Operator>(kind % kOperatorNames.size())});
    std::vector<RunnerProcess::Call> calls(ranks.size());
    for (int rank = 0; rank < 3; ++rank)
      calls[rank] = {ranks[rank].get(), RankRequest(name, gpu, group.group_id(), rank, 3)};
    const auto responses =
        RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kCollective, options);
    ASSERT_OK(responses);
    for (const runner::v1::Response& response : *responses) {
      const Result& result = response.result();
      ASSERT_LE(result.status(), v1::STATUS_WRONG) << name << ": " << result.message();
      EXPECT_NE(result.status(), v1::STATUS_WRONG) << name << ": " << result.message();
      EXPECT_THAT(result.rank().transports(), Contains("NET/Socket"));
    }
  }
}

}  // namespace
}  // namespace gpugate
