// Names nvbandwidth's results, and reads its --json.

#include "formats/readers/nvbandwidth.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "formats/readers/json_formats.h"
#include "formats/readers/limits.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// "0: NVIDIA H100 (00000000:18:00): (gpu-17)", of which older releases write less.
constexpr LazyRE2 kListedDevice = {R"((\d{1,4}): (.*?)(?: \(\w+:\w+:\w+\))?(?:: \((.*)\))?)"};

ToolRun::Metric MetricOfTest(const std::string& test) {
  return {.name = "nvbandwidth/" + test.substr(0, kLongestName),
          .unit = absl::StrContains(test, "latency") ? "ns" : "GB/s"};
}

void AddJsonTestCase(JsonValue test_case, ToolRun& run) {
  const std::string test = test_case["name"].Text();
  BandwidthMatrix matrix;
  for (const JsonValue row : test_case["bandwidth_matrix"].Items()) {
    std::vector<std::string>& cells = matrix.emplace_back();
    for (const JsonValue cell : row.Items()) cells.push_back(cell.Text());
  }
  const std::string status = test_case["status"].Text();
  if (status == "Waived") {
    run.LeaveOut(test, "nvbandwidth waived them on this machine");
  } else if (matrix.empty() || test_case["error"].exists() || status == "Error") {
    AddBandwidthFailure(
        test, absl::StrCat("nvbandwidth's status is \"", status, "\" ", test_case["error"].Text()),
        run);
  } else if (absl::StrContains(test_case["bandwidth_description"].Text(), " Total ") &&
             matrix.size() == 3 * matrix.front().size()) {
    // The JSON stacks three tables that the text prints apart: each direction, then their total.
    const std::string verb = absl::StrContains(test, "_write") ? "_write" : "_read";
    auto row = matrix.begin();
    const auto rows = std::ssize(matrix.front());
    for (const std::string& part : {verb + "1", verb + "2", std::string("_total")}) {
      AddBandwidthMatrix(test + part, {row, row + rows}, run);
      row += rows;
    }
  } else {
    AddBandwidthMatrix(test, matrix, run);
  }
}

}  // namespace

// A column is a GPU. So is a row between devices; otherwise there is seldom more than one row.
void AddBandwidthMatrix(const std::string& test, const BandwidthMatrix& matrix, ToolRun& run) {
  const ToolRun::Metric whole = MetricOfTest(test);
  const bool between_gpus = absl::StrContains(test, "device_to_device");
  for (int row = 0; row < std::ssize(matrix); ++row) {
    for (int column = 0; column < std::ssize(matrix[row]); ++column) {
      if (matrix[row][column] == "N/A" || (between_gpus && row == column)) continue;
      ToolRun::Metric metric = whole;
      if (between_gpus) {
        // A pair of GPUs has no order, so the direction goes in the name.
        metric.gpus = {std::min(row, column), std::max(row, column)};
        if (row > column) metric.name += "/reverse";
      } else {
        metric.gpus = {column};
        if (row > 0) absl::StrAppend(&metric.name, "/row", row);
      }
      double value = 0;
      run.Add(metric, absl::SimpleAtod(matrix[row][column], &value) ? value : NAN);
    }
  }
}

void AddBandwidthFailure(const std::string& test, std::string_view message, ToolRun& run) {
  run.AddStatus(MetricOfTest(test.empty() ? "launch" : test), v1::STATUS_ERROR,
                absl::StripAsciiWhitespace(message));
}

bool IsNvbandwidthJson(JsonValue object) { return object["nvbandwidth"].is_object(); }

absl::Status ReadNvbandwidthJson(JsonValue object, ToolRun& run) {
  const JsonValue root = object["nvbandwidth"];
  ToolRun::Process& process = run.process();
  if (root["Driver Version"].exists())
    process.versions["driver"] = root["Driver Version"].Text().substr(0, 100);
  for (const JsonValue device : root["GPU Device list"].Items()) {
    int number = 0;
    if (std::string model;
        RE2::FullMatch(device.Text(), *kListedDevice, &number, &model, &process.node))
      process.models[number] = model;
  }
  for (const JsonValue test_case : root["testcases"].Items()) AddJsonTestCase(test_case, run);
  if (root["error"].exists()) AddBandwidthFailure("", root["error"].Text(), run);
  return run.status();
}

}  // namespace gpugate
