#include "formats/readers/tool_run.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/units.h"
#include "formats/readers/invalid.h"
#include "formats/readers/notes.h"

namespace gpugate {
namespace {

constexpr size_t kLongestMessage = 500;
constexpr size_t kMostListed = 40;

}  // namespace

void ToolRun::StartProcess() {
  process_ = {};
  ++processes_;
  repetition_ = 0;
}

void ToolRun::Add(const Metric& metric, double value) {
  if (!status_.ok()) return;
  Describe(metric.unit);
  if (value > 0 && std::isnormal(value * factor_)) {
    AddRow(metric, {.value = value * factor_});
  } else if (value == 0 && benchmark_.better() == v1::BETTER_LOWER) {
    LeaveOut(metric.name, "the value is 0");
  } else {
    AddStatus(metric, v1::STATUS_ERROR,
              std::isnan(value) ? "the tool reported no number"
                                : absl::StrCat("the tool reported ", value));
  }
}

void ToolRun::AddStatus(const Metric& metric, v1::Status status, std::string_view message) {
  if (!status_.ok()) return;
  Describe(metric.unit);
  const std::string printable = Printable(message.substr(0, kLongestMessage));
  AddRow(metric, {.status = status, .message = printable});
}

void ToolRun::Describe(const std::string& written_unit) {
  if (written_unit == written_unit_) return;
  const Unit unit = ParseUnit(written_unit);
  written_unit_ = written_unit;
  factor_ = unit.factor;
  benchmark_.set_unit(unit.base);
  benchmark_.set_better(unit.better);
  benchmark_.set_bound(v1::BOUND_GPU);
  benchmark_.set_revision(1);
  SetDefaultTolerance(benchmark_);
}

void ToolRun::AddRow(const Metric& metric, ResultRows::Row row) {
  if (benchmark_.better() == v1::BETTER_UNSPECIFIED) {
    status_ = Invalid("\"", metric.name, "\" has the unknown unit \"", metric.unit, "\"");
    return;
  }
  if (metric.name != benchmark_.name()) {
    // People are careless with letter case, but a tool's "grep -i" and "grep -I" are two things.
    const std::string& other =
        names_.try_emplace(FoldedName(metric.name), metric.name).first->second;
    if (other != metric.name) {
      status_ = Invalid("\"", other, "\" and \"", metric.name,
                        "\" differ only in letter case, and gpugate would pool them; rename one");
      return;
    }
    benchmark_.set_name(metric.name);
  }
  // These tools give no UUIDs, so a GPU is HOST:DEVICE, as in a log of nccl-tests.
  std::vector<std::string> gpus;
  for (const int gpu : metric.gpus) {
    gpus.push_back(absl::StrCat(process_.node, process_.node.empty() ? "" : ":", gpu));
    const auto model = process_.models.find(gpu);
    row.model = model == process_.models.end() ? kUnknownGpu : model->second;
  }
  std::vector<OtherColumns::Cell> settings;
  settings.reserve(process_.settings.size());
  for (const auto& [name, value] : process_.settings) settings.push_back({name, value});
  const std::string trial = absl::StrCat(processes_, ".", repetition_);
  row.node = process_.node;
  row.gpus.assign(gpus.begin(), gpus.end());
  row.trial = trial;
  row.benchmark = &benchmark_;
  row.other_cells = settings;
  row.versions = process_.versions.empty() ? nullptr : &process_.versions;
  status_ = rows_.Add(row);
}

void ToolRun::LeaveOut(std::string_view name, std::string_view reason) {
  left_out_[std::string(reason)].emplace(name.substr(0, kLongestMessage));
}

void ToolRun::Finish() {
  for (const auto& [reason, names] : left_out_) {
    rows_.Note(absl::StrCat("left out, as ", reason, ": ",
                            ListOfSome({names.begin(), names.end()}, kMostListed)));
  }
}

}  // namespace gpugate
