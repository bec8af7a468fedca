#include "agent/trials/turns.h"

#include <algorithm>
#include <numeric>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"

namespace gpugate {
namespace {

using Call = RunnerProcess::Call;

// Some of a batch's runners, with what is next said to each.
struct Round {
  Batch* batch = nullptr;
  std::vector<size_t> indices;
  std::vector<Call> calls;
};

Round FirstRound(Batch& batch, bool in_turns) {
  Round round = {
      .batch = &batch, .indices = std::vector<size_t>(batch.calls.size()), .calls = batch.calls};
  std::iota(round.indices.begin(), round.indices.end(), 0);
  for (Call& call : round.calls) call.request.mutable_measure()->set_in_turns(in_turns);
  batch.responses.resize(batch.calls.size());
  return round;
}

std::vector<Round> RoundsOfWaiting(std::span<Batch> batches, bool to_time, uint32_t first_core) {
  std::vector<Round> rounds;
  for (Batch& batch : batches) {
    Round round = {.batch = &batch};
    for (size_t i = 0; i < batch.calls.size(); ++i) {
      const runner::v1::Response& response = batch.responses[i];
      if (!response.has_waiting() || response.waiting().to_time() != to_time) continue;
      round.indices.push_back(i);
      round.calls.push_back({.runner = batch.calls[i].runner});
      round.calls.back().request.mutable_turn()->set_core(first_core + i);
    }
    if (!round.calls.empty()) rounds.push_back(std::move(round));
  }
  return rounds;
}

void AbandonWaitingRanks(Batch& batch) {
  for (size_t i = 0; i < batch.calls.size(); ++i) {
    if (!batch.responses[i].has_waiting()) continue;
    batch.calls[i].runner->Kill();
    batch.responses[i].Clear();
  }
}

absl::Status PlayAtOnce(std::span<const Round> rounds) {
  for (const Round& round : rounds) RunnerProcess::SendAll(round.calls);
  for (const Round& round : rounds) {
    Batch& batch = *round.batch;
    ASSIGN_OR_RETURN(auto responses,
                     RunnerProcess::AwaitAll(round.calls, batch.coupling, batch.options));
    for (size_t i = 0; i < responses.size(); ++i)
      batch.responses[round.indices[i]] = std::move(responses[i]);
    if (batch.coupling == RunnerProcess::Coupling::kCollective &&
        std::ranges::any_of(batch.responses, StopsACollective)) {
      AbandonWaitingRanks(batch);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AskInTurns(std::span<Batch> batches) {
  std::vector<Round> untimed;
  for (Batch& batch : batches) untimed.push_back(FirstRound(batch, batches.size() > 1));
  absl::BitGen random;
  while (!untimed.empty()) {
    RETURN_IF_ERROR(PlayAtOnce(untimed));
    while (true) {
      std::vector<Round> timed =
          RoundsOfWaiting(batches, /*to_time=*/true, absl::Uniform<uint16_t>(random));
      if (timed.empty()) break;
      std::ranges::shuffle(timed, random);
      for (const Round& round : timed) RETURN_IF_ERROR(PlayAtOnce({&round, 1}));
    }
    untimed = RoundsOfWaiting(batches, /*to_time=*/false, /*first_core=*/0);
  }
  return absl::OkStatus();
}

}  // namespace gpugate
