// Runs the real benchmarks. Those that need a GPU are skipped where there is none.

#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/runner_process.h"
#include "kernels/catalogue.h"
#include "kernels/libraries/driver.h"
#include "kernels/session.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using runner::v1::Request;
using runner::v1::Result;

std::string FirstGpu() {
  const DriverReport driver = StartDriver();
  return driver.gpus.empty() ? "" : driver.gpus.front().uuid;
}

Request MeasureRequest(const std::string& benchmark, const std::string& gpu) {
  Request request;
  request.mutable_measure()->set_benchmark(benchmark);
  request.mutable_measure()->set_gpu(gpu);
  request.mutable_measure()->set_seed(20260101);
  return request;
}

// Makes one element in the middle wrong, but finite: it is 1000 as a float or a bf16.
void DamageOneElement(const Output& output) {
  const float wrong = 1000;
  std::byte* element = &output.bytes[(output.bytes.size() / 16 * 8) + sizeof(wrong)];
  if (output.on_host) {
    std::memcpy(element, &wrong, sizeof(wrong));
    return;
  }
  ASSERT_EQ(cudaMemcpy(element, &wrong, sizeof(wrong), cudaMemcpyHostToDevice), cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

class BenchmarkTest : public testing::TestWithParam<Benchmark> {
 protected:
  void SetUp() override {
    if (GetParam().scope == Scope::kHost) return;
    gpu_ = FirstGpu();
    if (gpu_.empty()) GTEST_SKIP() << "no GPU";
  }

  Result Measure(Session session) const {
    Request request = MeasureRequest(GetParam().name, gpu_);
    if (GetParam().scope == Scope::kCollective) {
      runner::v1::Group& group = *request.mutable_measure()->mutable_group();
      group.set_id(session.Answer(FromText<Request>("create_group {}")).result().group_id());
      group.set_size(1);
    }
    return session.Answer(request).result();
  }

 private:
  std::string gpu_;
};

TEST_P(BenchmarkTest, IsRightAndItsVerifierObjectsToOneWrongElement) {
  const Result honest = Measure(Session());
  if (honest.status() == v1::STATUS_SKIPPED) GTEST_SKIP() << honest.message();
  EXPECT_EQ(honest.status(), v1::STATUS_OK) << honest.message();
  EXPECT_THAT(honest.samples(), AllOf(Not(IsEmpty()), Each(testing::Gt(0))));

  const Result damaged = Measure(Session(DamageOneElement));
  EXPECT_EQ(damaged.status(), v1::STATUS_WRONG) << damaged.message();
  EXPECT_THAT(damaged.samples(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Every, BenchmarkTest, testing::ValuesIn(Catalogue()),
                         [](const testing::TestParamInfo<Benchmark>& test) {
                           return absl::StrReplaceAll(test.param.name, {{"/", "_"}});
                         });

// NCCL lets ranks share a GPU if each claims to be on a host of its own.
TEST(AllReduceTest, ThreeRanksAgreeOnTheSum) {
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

  for (const char* benchmark : {"nccl/all_reduce/8B", "nccl/all_reduce/1MiB"}) {
    std::vector<RunnerProcess::Call> calls;
    for (const auto& rank : ranks) {
      Request request = MeasureRequest(benchmark, gpu);
      runner::v1::Group& place = *request.mutable_measure()->mutable_group();
      place.set_id(group.group_id());
      place.set_rank(static_cast<int>(calls.size()));
      place.set_size(static_cast<int>(ranks.size()));
      calls.push_back({.runner = rank.get(), .request = request});
    }
    const auto responses =
        RunnerProcess::AskAll(calls, RunnerProcess::Coupling::kCollective, options);
    ASSERT_OK(responses);
    for (const runner::v1::Response& response : *responses) {
      EXPECT_EQ(response.result().status(), v1::STATUS_OK) << response.result().message();
    }
  }
}

}  // namespace
}  // namespace gpugate
