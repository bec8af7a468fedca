// The steps that several of the store's changes share. Each runs inside a Store::Write.

#ifndef GPUGATE_COORDINATOR_STORE_STATEMENTS_H_
#define GPUGATE_COORDINATOR_STORE_STATEMENTS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/store/store.h"

namespace gpugate {

// The schema and a few statements know these by number.
static_assert(v1::RUN_STATE_QUEUED == 1 && v1::RUN_STATE_RUNNING == 2 && v1::RUN_STATE_DONE == 3);

// A schedule's own doings are left out: its runs and verdicts name it.
absl::Status Audit(Database& database, const Actor& actor, std::string_view action,
                   std::string_view detail);

// Returns its id.
absl::StatusOr<int> InsertRun(Database& database, const v1::RunSpec& spec, const std::string& key,
                              const Actor& actor);

absl::Status CountRound(Database& database, int run, const Store::RoundEnd& end);

// Notes that an imported run has a trial from that time.
absl::Status DateRun(Database& database, int run, int64_t unix_seconds);

// False if it was there already. Packing takes a while, so it is best done before the Write.
absl::StatusOr<bool> InsertTrial(Database& database, const v1::Trial& trial,
                                 const PackedTrial& packed);

// Adds to the row of `trials` that it belongs to.
absl::Status InsertSummary(Database& database, int run, const std::string& node, int number,
                           const PackedTrial& packed, bool is_packed);

// Tells the webhooks if `rollout`, which is about to replace the stored one, stops or ends.
absl::Status QueueRolloutEvent(Database& database, const v1::StoredRollout& rollout,
                               absl::Time now);

// Tells the webhooks if the verdict `id` changes what is known of any node of `outcomes`.
absl::Status QueueVerdictEvent(Database& database, int id, const v1::Verdict& verdict,
                               const std::map<std::string, v1::Outcome>& outcomes,
                               const std::string& schedule, absl::Time now);

// Collects the first column of each row.
template <typename Message>
auto ParseInto(std::vector<Message>& messages) {
  return [&messages](const Database::Row& row) { return row.Parse(0, messages.emplace_back()); };
}

inline auto IntInto(std::vector<int>& numbers) {
  return [&numbers](const Database::Row& row) {
    numbers.push_back(row.Int(0));
    return absl::OkStatus();
  };
}

inline auto TextInto(std::vector<std::string>& texts) {
  return [&texts](const Database::Row& row) {
    texts.push_back(row.Text(0));
    return absl::OkStatus();
  };
}

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_STATEMENTS_H_
