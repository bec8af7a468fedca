#include "formats/reports/results_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/median.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "common/model/results.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

constexpr size_t kMostResultRows = 30;

std::string PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  if (measurement.gpus_size() == 2 && trial.ranks_size() != 2) {
    return absl::StrCat(trial.node(), " ", ShortUuid(measurement.gpus(0)), "+",
                        ShortUuid(measurement.gpus(1)));
  }
  if (measurement.gpus_size() != 1) {
    std::set<std::string> nodes = {trial.node()};
    for (const v1::Rank& rank : trial.ranks()) nodes.insert(rank.node());
    return nodes.size() == 2 ? absl::StrJoin(nodes, "+") : FormatSome(nodes);
  }
  return absl::StrCat(trial.node(), " ", ShortUuid(measurement.gpus(0)));
}

// Nodes that are alike share a line.
std::string MachinesText(std::span<const v1::Trial> trials) {
  std::map<Table::Row, std::set<std::string>> nodes_by_description;
  for (const v1::Trial& trial : trials) {
    const v1::Stack& stack = trial.stack();
    nodes_by_description[{"GPUs: " + FormatGpus(trial.gpus()),
                          FormatFacts(stack.versions(), " ", ", "),
                          FormatFacts(stack.settings(), "=", " ")}]
        .insert(trial.node());
  }
  Table table({});
  for (const auto& [description, nodes] : nodes_by_description) {
    Table::Row row = description;
    row.insert(row.begin(), FormatSome(nodes));
    table.Add(row);
  }
  return table.Text("", kMostResultRows);
}

struct Summary {
  std::string model;
  int gpus = 0;
  v1::Benchmark benchmark;
  double limit = 0;
  std::map<std::string, std::vector<double>> medians_by_place;
};

// With one rank there is no bus.
std::string BandwidthText(const Summary& summary, double seconds) {
  const std::optional<Collective> collective = ParseCollective(summary.benchmark.name());
  if (!collective || summary.gpus < 2 || summary.benchmark.unit() != "s") return "";
  return absl::StrCat(FormatValue(AlgorithmBandwidth(*collective, summary.gpus, seconds), "B/s"),
                      ", ", FormatValue(BusBandwidth(*collective, summary.gpus, seconds), "B/s"));
}

Table::Row SummaryRow(const Summary& summary) {
  std::vector<double> trials;
  std::multimap<double, std::string> places;
  for (const auto& [place, medians] : summary.medians_by_place) {
    trials.insert(trials.end(), medians.begin(), medians.end());
    places.emplace(Median(medians), place);
  }
  const std::string& unit = summary.benchmark.unit();
  const auto [lowest, highest] = std::ranges::minmax(trials);
  const bool higher_is_better = summary.benchmark.better() == v1::BETTER_HIGHER;
  const auto& [worst, where] = higher_is_better ? *places.begin() : *places.rbegin();
  return {summary.benchmark.name(),
          FormatValue(Median(trials), unit),
          summary.limit > 0 ? absl::StrFormat("%.1f%%", 100 * Median(trials) / summary.limit) : "",
          BandwidthText(summary, Median(trials)),
          trials.size() > 1 ? FormatValue(lowest, unit) + " to " + FormatValue(highest, unit) : "",
          summary.model,
          places.size() > 1 ? FormatValue(worst, unit) + " on " + where : ""};
}

std::string ValuesText(std::span<const v1::Trial> trials) {
  std::vector<Summary> summaries;  // In the order in which they ran.
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (const v1::Trial& trial : trials) {
    for (const v1::Measurement& measurement : trial.measurements()) {
      if (measurement.samples().empty()) continue;
      const std::string model = ModelOf(measurement, trial);
      const auto [position, is_new] =
          positions.try_emplace({model, measurement.benchmark().name()}, summaries.size());
      if (is_new)
        summaries.push_back({.model = model,
                             .gpus = measurement.gpus_size(),
                             .benchmark = measurement.benchmark(),
                             .limit = measurement.limit()});
      summaries[position->second].medians_by_place[PlaceOf(measurement, trial)].push_back(
          Median(measurement.samples()));
    }
  }
  Table table(
      {"BENCHMARK", "MEDIAN", "OF LIMIT", "ALGBW, BUSBW", "RANGE OF TRIALS", "ON", "SLOWEST"});
  for (const Summary& summary : summaries) table.Add(SummaryRow(summary));
  return table.empty() ? "" : "\n" + table.Text();
}

// Of each soak's last trial, when the GPU was warmest.
std::string SoakText(std::span<const v1::Trial> trials) {
  std::map<std::pair<std::string, std::string>, Table::Row> rows;
  for (const v1::Trial& trial : trials) {
    for (const v1::Measurement& measurement : trial.measurements()) {
      const v1::Conditions& conditions = measurement.conditions();
      if (conditions.timeline().empty() || measurement.samples().empty()) continue;
      const v1::Benchmark& benchmark = measurement.benchmark();
      const v1::Reading& first = conditions.timeline(0);
      const v1::Reading& last = *conditions.timeline().rbegin();
      const std::string place = PlaceOf(measurement, trial);
      rows[{place, benchmark.name()}] = {
          benchmark.name(),
          place,
          absl::StrCat(last.seconds(), " s"),
          FormatValue(measurement.samples(0), benchmark.unit()) + " -> " +
              FormatValue(*measurement.samples().rbegin(), benchmark.unit()),
          absl::StrCat(conditions.sm_clock_mhz(), " MHz"),
          absl::StrCat(conditions.power_watts(), " W"),
          absl::StrCat(first.temperature_celsius(), " -> ", last.temperature_celsius(), " C"),
          absl::StrJoin(conditions.throttle_reasons(), ", ")};
    }
  }
  Table table({"LOAD", "ON", "FOR", "RATE", "CLOCK", "POWER", "TEMPERATURE", "HELD BY"});
  for (const auto& [key, row] : rows) table.Add(row);
  return table.empty() ? "" : "\n" + table.Text("", kMostResultRows);
}

// Results with one cause share a line.
std::string TroubleText(std::span<const v1::Trial> trials) {
  struct Affected {
    std::set<std::string> benchmarks;
    std::set<std::string> places;
  };
  std::map<std::pair<v1::Status, std::string>, Affected, std::greater<>> causes;
  for (const v1::Trial& trial : trials) {
    for (const v1::Measurement& measurement : trial.measurements()) {
      if (measurement.status() == v1::STATUS_OK) continue;
      Affected& affected = causes[{measurement.status(), measurement.message()}];
      affected.benchmarks.insert(measurement.benchmark().name());
      affected.places.insert(PlaceOf(measurement, trial));
    }
  }
  Table table({"NOT MEASURED", "BENCHMARK", "ON", "CAUSE"});
  for (const auto& [cause, affected] : causes) {
    table.Add({StatusName(cause.first), FormatSome(affected.benchmarks),
               FormatSome(affected.places), cause.second});
  }
  return table.empty() ? "" : "\n" + table.Text("", kMostResultRows);
}

std::string TransportsText(std::span<const v1::Trial> trials) {
  std::map<std::string, std::set<std::string>> nodes_by_transports;
  for (const v1::Trial& trial : trials) {
    for (const v1::Rank& rank : trial.ranks()) {
      if (!rank.transports().empty())
        nodes_by_transports[absl::StrJoin(rank.transports(), ", ")].insert(rank.node());
    }
  }
  Table table({"ON", "NCCL TRANSPORTS"});
  for (const auto& [transports, nodes] : nodes_by_transports)
    table.Add({FormatSome(nodes), transports});
  return table.empty() ? "" : "\n" + table.Text("", kMostResultRows);
}

std::string DoctorText(std::span<const v1::Trial> trials) {
  std::map<std::string, std::set<std::string>> nodes_by_error;
  for (const v1::Trial& trial : trials) {
    for (const v1::Finding& error : trial.doctor_errors())
      nodes_by_error[error.summary()].insert(trial.node());
  }
  Table table({"ON", "GPUGATE DOCTOR FINDS"});
  for (const auto& [error, nodes] : nodes_by_error) table.Add({FormatSome(nodes), error});
  return table.empty() ? "" : "\n" + table.Text("", kMostResultRows);
}

}  // namespace

std::string ResultsText(std::span<const v1::Trial> trials) {
  if (trials.empty()) return "No results.\n";
  const std::string notice = NoGpuNotice(trials);
  return absl::StrCat(MachinesText(trials), ValuesText(trials), SoakText(trials),
                      TransportsText(trials), TroubleText(trials), DoctorText(trials),
                      notice.empty() ? "" : "\n", notice);
}

std::string NoGpuNotice(std::span<const v1::Trial> trials) {
  bool has_gpu = false;
  for (const v1::Trial& trial : trials) {
    has_gpu |= !trial.gpus().empty();
    for (const v1::Measurement& measurement : trial.measurements()) {
      // A workload's other results are filed under the GPUs whether or not it used them.
      const bool is_of_gpu =
          !measurement.gpus().empty() && (!IsWorkload(measurement.benchmark()) ||
                                          measurement.benchmark().name().ends_with("/gpu_memory"));
      if (is_of_gpu &&
          (measurement.status() == v1::STATUS_OK || measurement.status() == v1::STATUS_WRONG))
        return "";
    }
  }
  if (has_gpu || trials.empty()) return "No GPU was measured.\n";
  return "No GPU was measured: no working NVIDIA GPU was found.\n";
}

}  // namespace gpugate
