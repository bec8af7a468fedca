#include "formats/reports/results_csv.h"

#include <array>
#include <charconv>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/results.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

// The shortest text that reads back as the same number.
std::string Exactly(double value) {
  std::array<char, 32> text = {};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

// What the gate needs of a trial beyond its measurements: versions, settings, slots, hidden GPUs
// and doctor errors. A trial that came from somebody's own file has none of that.
std::string ContextOf(v1::Trial trial) {
  if (!trial.has_start_time() && trial.ranks().empty() && trial.stack().versions().empty())
    return "";
  trial.clear_measurements();
  trial.clear_run();
  trial.clear_node();
  trial.clear_number();
  return CompactJson(trial);
}

// One object, so that a fingerprint needs no column of its own.
std::string ConditionsCell(const v1::Measurement& measurement) {
  std::string cell = measurement.has_conditions() ? CompactJson(measurement.conditions()) : "";
  if (!measurement.has_fingerprint()) return cell;
  return absl::StrCat(R"({"fingerprint":)", CompactJson(measurement.fingerprint()),
                      cell.size() > 2 ? "," + cell.substr(1) : "}");
}

}  // namespace

void ResultsCsvWriter::WriteHeader() {
  if (std::exchange(has_header_, true)) return;
  out_ << CsvLine({"node", "gpu", "model", "run", "trial", "stack", "benchmark", "revision",
                   "component", "unit", "better", "bound", "tolerance", "status", "message",
                   "value", "conditions", "context", "time"});
}

void ResultsCsvWriter::Write(const v1::Trial& trial) {
  WriteHeader();
  std::string context = ContextOf(trial);
  const std::string time =
      trial.has_start_time()
          ? absl::FormatTime("%FT%TZ", FromTimestamp(trial.start_time()), absl::UTCTimeZone())
          : "";
  for (const v1::Measurement& measurement : trial.measurements()) {
    const v1::Benchmark& benchmark = measurement.benchmark();
    std::string start = CsvLine({
        trial.node(),
        absl::StrJoin(measurement.gpus(), "+"),
        ModelOf(measurement, trial),
        trial.run() == 0 ? "" : absl::StrCat(trial.run()),
        absl::StrCat(trial.number()),
        trial.stack().name(),
        benchmark.name(),
        absl::StrCat(benchmark.revision()),
        benchmark.component(),
        benchmark.unit(),
        EnumWord(v1::Better_Name(benchmark.better()), "BETTER_"),
        EnumWord(v1::Bound_Name(benchmark.bound()), "BOUND_"),
        FormatTolerance(benchmark.tolerance()),
        StatusName(measurement.status()),
        measurement.message(),
    });
    start.back() = ',';
    std::string conditions = ConditionsCell(measurement);
    for (int i = 0; i < std::max(measurement.samples_size(), 1); ++i) {
      // The conditions and the context are long, and go only on the first row that they apply to.
      out_ << start
           << CsvLine({measurement.samples().empty() ? "" : Exactly(measurement.samples(i)),
                       std::exchange(conditions, ""), std::exchange(context, ""), time});
    }
  }
}

}  // namespace gpugate
