#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/steady_time.h"
#include "common/model/collective_names.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/collectives/call_counts.h"
#include "kernels/collectives/contribution_kernels.h"
#include "kernels/collectives/support.h"
#include "kernels/cuda/outcomes.h"

namespace gpugate {
namespace {

using Element = Collective::Element;
using Operator = Collective::Operator;
using Pattern = Collective::Pattern;

constexpr uint64_t kKiB = 1024;
// So that every buffer starts as well aligned as an allocation of its own.
constexpr size_t kAlignment = 2 * kMiB;

// One rank's side of a collective.
class Rank {
 public:
  static absl::StatusOr<Rank> Prepare(Harness& harness, const Collective& collective) {
    ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
    ASSIGN_OR_RETURN(Communicator * communicator, harness.GetCommunicator());
    ASSIGN_OR_RETURN(const int version, NcclVersion());
    RETURN_IF_ERROR(
        AgreeOnSupport(collective, communicator->size(),
                       {.nccl_version = version, .architecture = device->architecture()},
                       [&](float own) -> absl::StatusOr<float> {
                         ASSIGN_OR_RETURN(std::byte* const scratch, harness.GetScratch(kAlignment));
                         return communicator->Largest(own, scratch, device->stream());
                       }));
    const size_t bytes = collective.BytesMoved(communicator->size());
    const size_t room = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    ASSIGN_OR_RETURN(std::byte* const memory, harness.GetScratch((2 * room) + kAlignment));
    Rank rank(collective, *communicator, device->stream(), harness.seed());
    rank.input_ = memory;
    rank.output_ = collective.in_place ? memory : memory + room;
    rank.found_ = reinterpret_cast<WrongElements*>(memory + (2 * room));
    if (collective.in_place && collective.IsSharded()) {
      // The smaller buffer is this rank's shard of the larger.
      (collective.pattern == Pattern::kAllGather ? rank.input_ : rank.output_) +=
          bytes / communicator->size() * communicator->rank();
    }
    RETURN_IF_CUDA_ERROR(cudaMemsetAsync(rank.found_, 0, sizeof(WrongElements), rank.stream_));
    RETURN_IF_ERROR(rank.Refill());
    return rank;
  }

  std::span<std::byte> output() const {
    return {output_, Data().OutputCount(communicator_->rank()) * collective_.ElementBytes()};
  }

  absl::Status Call() const {
    return communicator_->Enqueue(collective_, input_, output_, stream_);
  }

  // How long a call takes on the slowest rank, with any connecting that it has to do first.
  absl::StatusOr<absl::Duration> TimeOneCall() const {
    RETURN_IF_ERROR(communicator_->Await(stream_));
    const absl::Time start = SteadyNow();
    RETURN_IF_ERROR(Call());
    RETURN_IF_ERROR(communicator_->Await(stream_));
    const auto own = static_cast<float>(absl::ToDoubleSeconds(SteadyNow() - start));
    ASSIGN_OR_RETURN(const float seconds,
                     communicator_->Largest(
                         own, reinterpret_cast<std::byte*>(found_) + (kAlignment / 2), stream_));
    return absl::Seconds(seconds);
  }

  // With data that no earlier call has had.
  absl::Status CallAfresh() {
    ++seed_;
    RETURN_IF_ERROR(Refill());
    return Call();
  }

  // Checks the output as it is, then that of `more` calls. It goes on after a wrong one, to stay in
  // step with the other ranks.
  absl::Status Verify(int more) {
    RETURN_IF_ERROR(Check());
    for (int call = 1; call <= more; ++call) {
      RETURN_IF_ERROR(CallAfresh());
      RETURN_IF_ERROR(Check());
      // Waits now and then, because a launch blocks once the queue is full, and nothing would check
      // the deadline meanwhile.
      if (call % 32 == 0) {
        RETURN_IF_ERROR(communicator_->Await(stream_));
      }
    }
    RETURN_IF_ERROR(communicator_->Await(stream_));
    ASSIGN_OR_RETURN(const std::vector<WrongElements> found,
                     Download(std::span(found_, 1), stream_));
    if (found[0].count == 0) return absl::OkStatus();
    return WrongResult(
        absl::StrFormat("%d elements were wrong in %d calls; element %d was %.9g, not %.9g",
                        found[0].count, more + 1, found[0].index, found[0].actual,
                        found[0].expected),
        found[0].count);
  }

 private:
  Rank(const Collective& collective, Communicator& communicator, cudaStream_t stream, uint64_t seed)
      : collective_(collective), communicator_(&communicator), stream_(stream), seed_(seed) {}

  Contributions Data() const { return {collective_, communicator_->size(), seed_}; }

  absl::Status Refill() const {
    RETURN_IF_CUDA_ERROR(cudaMemsetAsync(output_, kPoison, output().size(), stream_));
    // In place, a broadcast's input is its output: only the root has one.
    const int rank = communicator_->rank();
    if (collective_.pattern == Pattern::kBroadcast && rank != collective_.root) {
      return absl::OkStatus();
    }
    return CudaStatus(LaunchFillInput(Data(), rank, input_, stream_), "filling the input");
  }

  absl::Status Check() const {
    return CudaStatus(LaunchCheckOutput(Data(), communicator_->rank(), output_, found_, stream_),
                      "checking the output");
  }

  Collective collective_;
  Communicator* communicator_;
  cudaStream_t stream_;
  uint64_t seed_;
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  WrongElements* found_ = nullptr;
};

absl::StatusOr<Samples> Measure(Harness& harness, const Collective& collective) {
  const auto chosen = [](int asked, int otherwise) { return asked > 0 ? asked : otherwise; };
  const bool large = collective.bytes >= 16 * kMiB;
  ASSIGN_OR_RETURN(Rank rank, Rank::Prepare(harness, collective));
  // A race may corrupt only some calls, mostly near 1 MiB, so many small calls are verified.
  CallCounts usual = {.timed = large ? 40 : 200, .verified = large ? 4 : 64};
  if (large) {
    // Every rank must come to the same numbers, so this is not their own time-out but the default.
    constexpr absl::Duration kPatience = absl::Minutes(2);
    ASSIGN_OR_RETURN(const absl::Duration each, rank.TimeOneCall());
    usual = CallsThatFit(usual, each, kPatience);
  }
  const int timed = chosen(harness.iterations().timed, usual.timed);
  const int verified = chosen(harness.iterations().verified, usual.verified);
  const int samples = std::clamp(timed / 4, 1, 10);
  const int calls = (timed + samples - 1) / samples;
  TimedOperation operation = {
      .warm_ups = (chosen(harness.iterations().warm_up, calls) + calls - 1) / calls,
      .samples = samples,
      .calls_per_sample = calls,
      .queue_ahead = true,
      .output = {.bytes = rank.output()},
      .call = [&] { return rank.Call(); },
      .verify = [&] { return rank.Verify(verified); },
  };
  // In place, each timed call takes the previous result as its input, so a fresh call is verified.
  if (collective.in_place) operation.redo = [&] { return rank.CallAfresh(); };
  return harness.Measure(operation);
}

// Just past a power of two, where the last elements are easily lost.
void AddAwkwardCounts(std::vector<Collective>& collectives) {
  for (size_t element = 0; element < kElementNames.size(); ++element) {
    for (size_t op = 0; op < kOperatorNames.size(); ++op) {
      Collective collective = {.element = static_cast<Element>(element),
                               .op = static_cast<Operator>(op)};
      if (collective.element >= Element::kFloat8E4M3 && collective.op == Operator::kAverage) {
        continue;
      }
      for (const uint64_t count : {kMiB + 1, kMiB + 8}) {
        collective.bytes = count * collective.ElementBytes();
        collectives.push_back(collective);
      }
    }
  }
}

}  // namespace

Benchmark CollectiveBenchmark(const Collective& collective) {
  const v1::CatalogueEntry entry = Describe(collective);
  const v1::Benchmark& benchmark = entry.benchmark();
  return {.name = benchmark.name(),
          .description = entry.description(),
          .unit = benchmark.unit(),
          .noise = {.host_bound = benchmark.bound() == v1::BOUND_HOST,
                    .tolerance = benchmark.tolerance(),
                    .paired_tolerance = entry.paired_tolerance()},
          .scope = Scope::kCollective,
          .component = benchmark.component(),
          .revision = benchmark.revision(),
          .preload = &Harness::BeginJoiningAlone,
          .run = [collective](Harness& harness) { return Measure(harness, collective); }};
}

std::vector<Benchmark> CollectiveBenchmarks() {
  constexpr std::array<uint64_t, 10> kSizes = {8,          kKiB,       32 * kKiB, 256 * kKiB,
                                               kMiB,       4 * kMiB,   16 * kMiB, 64 * kMiB,
                                               256 * kMiB, 1024 * kMiB};
  std::vector<Collective> collectives;
  for (size_t number = 0; number < kPatternNames.size(); ++number) {
    const auto pattern = static_cast<Pattern>(number);
    for (const uint64_t bytes : kSizes) collectives.push_back({.pattern = pattern, .bytes = bytes});
    for (const uint64_t bytes : {kMiB, 256 * kMiB}) {
      const Collective in_place = {.pattern = pattern, .bytes = bytes, .in_place = true};
      if (in_place.CanBeInPlace()) collectives.push_back(in_place);
    }
    if (pattern == Pattern::kAllReduce) {
      AddAwkwardCounts(collectives);
    } else {
      collectives.push_back({.pattern = pattern, .bytes = (kMiB + 8) * sizeof(float)});
    }
  }
  std::vector<Benchmark> benchmarks(collectives.size());
  std::ranges::transform(collectives, benchmarks.begin(), CollectiveBenchmark);
  return benchmarks;
}

}  // namespace gpugate
