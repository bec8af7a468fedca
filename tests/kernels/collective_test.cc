// The parts of the runner's collectives that need no GPU.

#include <array>
#include <barrier>
#include <numeric>
#include <thread>

#include "common/model/collective_names.h"
#include "kernels/collectives/call_counts.h"
#include "kernels/collectives/contributions.h"
#include "kernels/collectives/support.h"
#include "kernels/collectives/transports.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/gpu_errors.h"
#include "kernels/libraries/occupancy.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using Element = Collective::Element;
using Operator = Collective::Operator;
using Pattern = Collective::Pattern;

// The plain way, rank by rank.
double Reduce(const Collective& collective, const Contributions& data, int ranks, uint64_t index) {
  double result = data.Input(0, index);
  for (int rank = 1; rank < ranks; ++rank) {
    const double value = data.Input(rank, index);
    if (collective.op == Operator::kSum || collective.op == Operator::kAverage) result += value;
    if (collective.op == Operator::kProduct) result *= value;
    if (collective.op == Operator::kMax) result = std::max(result, value);
    if (collective.op == Operator::kMin) result = std::min(result, value);
  }
  if (collective.op != Operator::kAverage) return result;
  return collective.element < Element::kHalf ? std::floor(result / ranks) : result / ranks;
}

TEST(ContributionsTest, ExpectedReductionIsThePlainOneAndFitsTheType) {
  const std::array<double, 12> largest = {127,  255,    0x1p31, 0x1p32, 0x1p53, 0x1p53,
                                          2048, 0x1p24, 0x1p53, 256,    16,     8};
  for (int kind = 0; kind < 12 * 5; ++kind) {
    const Collective collective = {.bytes = 1024,
                                   .element = static_cast<Element>(kind / 5),
                                   .op = static_cast<Operator>(kind % 5)};
    for (const int ranks : {1, 2, 3, 8, 300}) {
      const Contributions data(collective, ranks, kind);
      for (uint64_t index = 0; index < 16; ++index) {
        ASSERT_EQ(data.Output(0, index), Reduce(collective, data, ranks, index))
            << NameOf(collective) << ranks;
        ASSERT_LE(data.Output(0, index), largest[kind / 5]);
      }
    }
  }
}

TEST(ContributionsTest, MovesWhatNcclDocuments) {
  const auto of = [](Pattern pattern) {
    return Contributions({.pattern = pattern, .bytes = 48, .root = 1}, 3, 7);
  };
  EXPECT_EQ(of(Pattern::kAllGather).InputCount(), 4);
  EXPECT_EQ(of(Pattern::kAllGather).Output(0, 9), of(Pattern::kAllGather).Input(2, 1));
  EXPECT_EQ(of(Pattern::kAllToAll).Output(1, 9), of(Pattern::kAllToAll).Input(2, 5));
  EXPECT_EQ(of(Pattern::kBroadcast).Output(2, 9), of(Pattern::kBroadcast).Input(1, 9));
  EXPECT_EQ(of(Pattern::kSendReceive).Output(0, 9), of(Pattern::kSendReceive).Input(2, 9));
  EXPECT_EQ(of(Pattern::kReduceScatter).Output(2, 1),
            Reduce({}, of(Pattern::kReduceScatter), 3, 9));
  EXPECT_EQ(of(Pattern::kReduce).OutputCount(0), 0);
  EXPECT_NE(of(Pattern::kAllGather).Input(0, 0), of(Pattern::kAllGather).Input(1, 0));
}

TEST(CollectiveTest, HasExactlyOneName) {
  for (const char* name : {"nccl/all_reduce/8B", "nccl/reduce/3KiB/half/avg/root2/in_place",
                           "nccl/alltoall/4194336B"}) {
    EXPECT_EQ(NameOf(ParseCollective(name).value_or(Collective())), name);
  }
  for (const char* name : {"nccl/all_reduce/1024B", "nccl/all_reduce/8B/float",
                           "nccl/all_gather/8B/max", "nccl/alltoall/8B/in_place",
                           "nccl/all_reduce/6B", "nccl/all_reduce/99999999999GiB", "nccl/"}) {
    EXPECT_FALSE(ParseCollective(name).has_value()) << name;
  }
}

// The factors are those of nccl-tests' PERFORMANCE.md.
TEST(CollectiveTest, BusBandwidthIsThatOfNcclTests) {
  const std::array<double, 7> factors = {1.75, 0.875, 0.875, 1, 1, 0.875, 1};
  for (int pattern = 0; pattern < 7; ++pattern) {
    EXPECT_DOUBLE_EQ(BusBandwidth({.pattern = static_cast<Pattern>(pattern), .bytes = 1024}, 8, 2),
                     512 * factors[pattern]);
  }
}

TEST(TransportsTest, AreReadFromNcclsLog) {
  EXPECT_THAT(
      TransportsIn(
          "h:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read\n"
          "h:1:2 [0] NCCL INFO Channel 01/0 : 7[7] -> 8[0] [send] via NET/IB/3(7)/GDRDMA(PCI)\n"
          "h:1:2 [0] NCCL INFO Channel 01/1 : 8[0] -> 7[7] [receive] via NET/Socket/0/Shared\n"
          "h:1:2 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct\n"
          "h:1:2 [0] NCCL INFO Connected all rings via nothing\n"),
      ElementsAre("NET/IB/GDRDMA", "NET/Socket", "P2P/CUMEM", "SHM"));
}

TEST(TransportsTest, NvlsCountsOnlyIfItHasChannels) {
  EXPECT_THAT(
      TransportsIn(
          "NCCL INFO 24 coll channels, 24 collnet channels, 10 nvls channels, 32 p2p channels"),
      ElementsAre("NVLS"));
  EXPECT_THAT(TransportsIn("NCCL INFO 24 coll channels, 0 nvls channels, 32 p2p channels"),
              testing::IsEmpty());
}

TEST(OccupancyTest, WhatAnIdleInstanceOrGraceShowsIsNotAJob) {
  constexpr uint64_t kMiB = uint64_t{1} << 20U;
  GpuLoad instance = {
      .used_bytes = 107 * kMiB, .total_bytes = 40000 * kMiB, .is_mig_instance = true};
  EXPECT_EQ(WhyBusy(instance), "");
  instance.has_process = true;
  EXPECT_THAT(WhyBusy(instance), HasSubstr("107 MiB"));
  GpuLoad grace = {.used_bytes = 30000 * kMiB, .total_bytes = 96000 * kMiB, .keeps_pages = true};
  EXPECT_EQ(WhyBusy(grace), "");
  grace.utilisation_percent = 80;
  EXPECT_THAT(WhyBusy(grace), HasSubstr("80%"));
  grace.has_process = true;
  EXPECT_THAT(WhyBusy(grace), HasSubstr("30000 MiB"));
}

TEST(GpuErrorsTest, CorrectedOnesAreAFaultOnlyAtAHighRate) {
  const auto after = [](uint64_t damaged, uint64_t recoveries) {
    runner::v1::GpuReading reading;
    NoteGrowth("nvlink", {{"CRC errors", {.count = 50}}, {"recoveries", {.count = 1}}},
               {{"CRC errors", {.count = 50 + damaged, .faulty_rate = kFaultyLinkErrorRate}},
                {"recoveries", {.count = 1 + recoveries}}},
               absl::Seconds(10), reading);
    return reading;
  };
  EXPECT_EQ(after(0, 0).ByteSizeLong(), 0);
  EXPECT_TRUE(after(999, 0).errors().empty());
  EXPECT_THAT(after(1, 0).warnings(), ElementsAre("CRC errors, at under 100 a second"));
  EXPECT_EQ(after(1000, 1).errors().at("nvlink/corrected"), "CRC errors rose by 1000 in 10 s");
  EXPECT_EQ(after(1000, 1).errors().at("nvlink"), "recoveries rose by 1");
}

TEST(CallCountsTest, SlowNetworkGetsFewerCallsAndNoHang) {
  const auto calls = [](absl::Duration each) {
    const CallCounts fit = CallsThatFit({.timed = 20, .verified = 4}, each, absl::Minutes(1));
    return std::pair(fit.timed, fit.verified);
  };
  EXPECT_EQ(calls(absl::Milliseconds(5)), std::pair(20, 4));
  EXPECT_EQ(calls(absl::Milliseconds(1250)), std::pair(10, 2));
  // Eight ranks send 1 GiB each through one 10 GbE port.
  EXPECT_EQ(calls(absl::Seconds(7)), std::pair(1, 1));
}

TEST(GpuErrorsTest, AnApplicationsXidIsNoFaultOfTheGpu) {
  runner::v1::GpuReading reading;
  NoteXids({13, 31, 43, 45, 68, 109}, reading);
  EXPECT_TRUE(reading.errors().empty());
  EXPECT_EQ(reading.warnings_size(), 5);
  NoteXids({31, 48, 79}, reading);
  EXPECT_EQ(reading.errors().at("xid"), "the driver reported Xid 48, 79");
}

// Whether each of two ranks skips. One that waits for the other in vain hangs the test.
std::array<bool, 2> Skips(const Collective& collective, std::array<RankAbilities, 2> ranks) {
  std::array<bool, 2> skips = {};
  std::array<float, 2> values = {};
  std::barrier both(2);
  const auto play = [&](size_t rank) {
    skips[rank] = IsSkipped(AgreeOnSupport(collective, 2, ranks[rank], [&](float own) {
      values[rank] = own;
      both.arrive_and_wait();
      return std::ranges::max(values);
    }));
  };
  std::thread second(play, 1);
  play(0);
  second.join();
  return skips;
}

TEST(MixedGroupTest, SkipsTogetherWhatOneRankLacks) {
  using testing::ElementsAre;
  constexpr RankAbilities kHopper = {.nccl_version = 22809, .architecture = 90};
  constexpr RankAbilities kAmpere = {.nccl_version = 22809, .architecture = 80};
  constexpr RankAbilities kOldNccl = {.nccl_version = 20909, .architecture = 90};
  const Collective fp8 = {.element = Element::kFloat8E4M3};
  const Collective bf16 = {.element = Element::kBfloat16};
  EXPECT_THAT(Skips(fp8, {kHopper, kHopper}), ElementsAre(false, false));
  EXPECT_THAT(Skips(fp8, {kHopper, kAmpere}), ElementsAre(true, true));
  EXPECT_THAT(Skips(fp8, {kOldNccl, kHopper}), ElementsAre(true, true));
  EXPECT_THAT(Skips(bf16, {kHopper, kAmpere}), ElementsAre(false, false));
  EXPECT_THAT(Skips(bf16, {kHopper, kOldNccl}), ElementsAre(true, true));
  EXPECT_THAT(Skips({.op = Operator::kAverage}, {kHopper, kOldNccl}), ElementsAre(true, true));
  EXPECT_THAT(Skips({}, {kAmpere, kOldNccl}), ElementsAre(false, false));
}

TEST(OccupancyTest, DesktopAloneIsNotAJob) {
  constexpr uint64_t kMiB = uint64_t{1} << 20U;
  EXPECT_EQ(WhyBusy({.used_bytes = 4 * kMiB, .total_bytes = 8000 * kMiB}), "");
  EXPECT_THAT(WhyBusy({.used_bytes = 500 * kMiB, .total_bytes = 8000 * kMiB}),
              HasSubstr("500 MiB"));
  EXPECT_EQ(WhyBusy({900 * kMiB, 8000 * kMiB, 5, true}), "");
  EXPECT_THAT(WhyBusy({900 * kMiB, 8000 * kMiB, 95, true}), HasSubstr("95%"));
}

}  // namespace

}  // namespace gpugate
