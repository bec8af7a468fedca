#include "cli/report/results_csv.h"

#include <array>
#include <charconv>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/report/table.h"
#include "cli/report/values.h"
#include "common/results.h"
#include "common/text.h"

namespace gpugate {
namespace {

// The shortest text that reads back as the same number.
std::string Exactly(double value) {
  std::array<char, 32> text = {};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

void WriteResultsCsv(std::span<const v1::Trial> trials, std::ostream& out) {
  out << CsvLine({"node", "gpu", "model", "run", "trial", "stack", "benchmark", "revision", "unit",
                  "better", "bound", "tolerance", "status", "message", "value"});
  for (const v1::Trial& trial : trials) {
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
          benchmark.unit(),
          EnumWord(v1::Better_Name(benchmark.better()), "BETTER_"),
          EnumWord(v1::Bound_Name(benchmark.bound()), "BOUND_"),
          FormatTolerance(benchmark.tolerance()),
          StatusName(measurement.status()),
          measurement.message(),
      });
      start.back() = ',';
      if (measurement.samples().empty()) out << start << '\n';
      for (const double sample : measurement.samples()) out << start << Exactly(sample) << '\n';
    }
  }
}

}  // namespace gpugate
