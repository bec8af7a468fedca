#include "formats/reports/nccl_table.h"

#include <map>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "common/model/rank_results.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

constexpr std::string_view kNotChecked = "     N/A";

struct Totals {
  double bus_bandwidth = 0;
  int times = 0;
  int64_t wrong = 0;
};

std::string HeadingText(const NcclTableHeading& heading, const Collective& first,
                        const v1::Trial& trial) {
  std::string text = absl::StrFormat(
      "# Collective test starting: %s_perf\n"
      "# nThread 1 nGpus %d minBytes %d maxBytes %d step: %d(%s) warmup iters: %d iters: %d "
      "agg iters: 1 validation: %d graph: 0\n#\n# Using devices\n",
      NameOf(first.pattern), heading.gpus_per_node, heading.least_bytes, heading.most_bytes,
      heading.step, heading.step_is_factor ? "factor" : "bytes", heading.iterations.warm_up(),
      heading.iterations.timed(), heading.iterations.verified());
  std::map<std::string, int> devices;
  for (int i = 0; i < trial.ranks_size(); ++i) {
    const v1::Rank& rank = trial.ranks(i);
    absl::StrAppendFormat(&text, "#  Rank %2d Group  0 Pid %6d on %10s device %2d [%s] %s\n", i, 0,
                          Printable(rank.node()), devices[rank.node()]++, Printable(rank.gpu()),
                          Printable(rank.model()));
  }
  if (!first.CanBeInPlace())
    text += "# NCCL does not define this in place, so both halves of a row are one measurement.\n";
  return text +
         "#\n"
         "#                                                              out-of-place              "
         "         in-place\n"
         "#       size         count      type   redop    root     time   algbw   busbw  #wrong    "
         " time   algbw   busbw  #wrong\n"
         "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            "
         " (us)  (GB/s)  (GB/s)\n";
}

// A result that is wrong or skipped has no time.
std::string TimeColumns(const Collective& collective, const v1::Measurement& measurement,
                        Totals& totals) {
  const auto& samples = measurement.samples();
  double seconds = 0;
  double algorithm = 0;
  double bus = 0;
  if (!samples.empty()) {
    seconds = std::reduce(samples.begin(), samples.end()) / samples.size();
    algorithm = AlgorithmBandwidth(collective, measurement.gpus_size(), seconds) / 1e9;
    bus = BusBandwidth(collective, measurement.gpus_size(), seconds) / 1e9;
    totals.bus_bandwidth += bus;
    ++totals.times;
  }
  return absl::StrFormat("  %7.2f  %6.2f  %6.2f", seconds * 1e6, algorithm, bus);
}

std::string WrongColumn(const v1::Measurement& measurement, Totals& totals) {
  if (measurement.status() == v1::STATUS_SKIPPED) return std::string(kNotChecked);
  const int64_t wrong = measurement.status() == v1::STATUS_WRONG
                            ? std::max<int64_t>(measurement.wrong_elements(), 1)
                            : 0;
  totals.wrong += wrong;
  return absl::StrFormat("  %6d", wrong);
}

bool WasMeasured(const v1::Measurement* measurement) {
  return measurement != nullptr &&
         (measurement->status() == v1::STATUS_OK || measurement->status() == v1::STATUS_WRONG);
}

}  // namespace

std::string NcclTable(const NcclTableHeading& heading, std::span<const Collective> rows,
                      const v1::Trial& trial) {
  std::map<std::string, const v1::Measurement*> by_name;
  std::string remarks;
  std::set<std::string> said;
  bool broke = false;
  for (const v1::Measurement& measurement : trial.measurements()) {
    by_name[measurement.benchmark().name()] = &measurement;
    broke |= BreaksTheGroup(measurement.status());
    if (measurement.status() == v1::STATUS_OK || !said.insert(measurement.message()).second)
      continue;
    absl::StrAppend(
        &remarks, "# ",
        Printable(absl::StrCat(measurement.benchmark().name(), " ",
                               StatusName(measurement.status()), ": ", measurement.message())),
        "\n");
  }
  std::string text = HeadingText(heading, rows.front(), trial);
  Totals totals;
  for (const Collective& row : rows) {
    Collective in_place = row;
    in_place.in_place = row.CanBeInPlace();
    const v1::Measurement* first = by_name[NameOf(row)];
    const v1::Measurement* second = by_name[NameOf(in_place)];
    if (!WasMeasured(first) || second == nullptr || BreaksTheGroup(second->status())) continue;
    const int ranks = first->gpus_size();
    absl::StrAppendFormat(&text, "%12d  %12d  %8s  %6s  %6d", row.BytesMoved(ranks),
                          row.Count(ranks), NameOf(row.element),
                          row.Reduces() ? NameOf(row.op) : "none", row.HasRoot() ? row.root : -1);
    text += TimeColumns(row, *first, totals);
    text += WrongColumn(*first, totals);
    text += TimeColumns(row, *second, totals);
    text += row.CanBeInPlace() ? WrongColumn(*second, totals) : std::string(kNotChecked);
    text += '\n';
  }
  text += remarks;
  // Scripts take these lines to mean that the test ran to its end.
  if (broke) return text;
  return text + absl::StrFormat(
                    "# Out of bounds values : %d %s\n# Avg bus bandwidth    : %g\n#\n"
                    "# Collective test concluded: %s_perf\n",
                    totals.wrong, totals.wrong == 0 ? "OK" : "FAILED",
                    totals.times == 0 ? 0 : totals.bus_bandwidth / totals.times,
                    NameOf(rows.front().pattern));
}

}  // namespace gpugate
