#include "agent/workloads/supervisor.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <map>
#include <ranges>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/trials/workload_config.h"
#include "agent/workloads/library_audit.h"
#include "agent/workloads/metric_samples.h"
#include "agent/workloads/output_file.h"
#include "agent/workloads/program_run.h"
#include "common/base/child_process.h"
#include "common/base/printable_message.h"
#include "common/base/secrets.h"
#include "common/model/components.h"

namespace gpugate {
namespace {

using runner::v1::Response;
using runner::v1::Workload;
using runner::v1::WorkloadResult;

// A file that an earlier trial left must not pass for this one's, and a user's file is never
// removed.
class WrittenFiles {
 public:
  explicit WrittenFiles(const Workload& workload) {
    for (const std::string& file : workload.output_files()) stamps_[file] = StampOf(file);
    stamps_[workload.results_file()] = StampOf(workload.results_file());
  }

  absl::Status Check(const std::string& file) const {
    const std::string stamp = StampOf(file);
    if (!stamp.empty() && stamp != stamps_.at(file)) return absl::OkStatus();
    return absl::NotFoundError("it did not write " + file);
  }

 private:
  static std::string StampOf(const std::string& file) {
    struct stat status = {};
    if (stat(file.c_str(), &status) != 0) return "";
    return absl::StrCat(status.st_ino, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec);
  }

  std::map<std::string, std::string> stamps_;
};

absl::Status EnterEnvironment(const runner::v1::RunWorkload& request) {
  for (const auto* variables : {&request.workload().environment(), &request.environment()}) {
    for (const auto& [name, value] : *variables) setenv(name.c_str(), value.c_str(), /*replace=*/1);
  }
  const std::string& directory = request.workload().directory();
  if (directory.empty() || chdir(directory.c_str()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot enter " + directory);
}

void AddResult(const v1::Benchmark& benchmark, const absl::StatusOr<double>& value,
               WorkloadResult& result) {
  v1::Measurement& measurement = *result.add_measurements();
  *measurement.mutable_benchmark() = benchmark;
  measurement.set_status(value.ok() ? v1::STATUS_OK : v1::STATUS_ERROR);
  measurement.set_message(value.status().message());
  if (value.ok()) measurement.add_samples(*value);
}

void AddOutput(const Workload& workload, const std::string& file, const WrittenFiles& written,
               WorkloadResult& result) {
  v1::Benchmark size = WorkloadBenchmark(
      workload.name(), "output/" + std::filesystem::path(file).filename().string(), "B",
      v1::BETTER_LOWER);
  size.set_tolerance(1);  // Its contents are what is judged.
  const auto read = [&]() -> absl::StatusOr<double> {
    RETURN_IF_ERROR(written.Check(file));
    ASSIGN_OR_RETURN(v1::Output output, SummariseOutputFile(file));
    output.set_benchmark(size.name());
    *result.add_outputs() = std::move(output);
    std::error_code ignored;
    return static_cast<double>(std::filesystem::file_size(file, ignored));
  };
  AddResult(size, read(), result);
}

runner::v1::Result DescribeFailure(const ProgramEnd& end, absl::Duration timeout,
                                   const SecretMask& mask) {
  constexpr size_t kLongestLine = 300;
  runner::v1::Result result;
  result.set_status(WIFSIGNALED(end.status) ? v1::STATUS_CRASHED : v1::STATUS_ERROR);
  result.set_message("it " + DescribeExit(end.status));
  if (end.timed_out) {
    result.set_status(v1::STATUS_HUNG);
    result.set_message("it timed out after " + absl::FormatDuration(timeout));
  }
  if (end.last_lines.empty()) return result;
  // Masked before it is cut, so that no secret is cut in half and missed.
  absl::StrAppend(
      result.mutable_message(), "; its output ended: ",
      absl::StrJoin(end.last_lines, " | ", [&](std::string* out, const std::string& line) {
        out->append(mask.Apply(line).substr(0, kLongestLine));
      }));
  return result;
}

// Starting CUDA and a framework takes seconds, which vary by a tenth between one minute and the
// next. If the program times its own work, that is judged closely, and its wall time may move by a
// second.
void AllowForStartUp(const std::set<std::string>& loaded, WorkloadResult& result) {
  constexpr double kJitterSeconds = 1;
  const auto is_own_speed = [](const v1::Measurement& measurement) {
    const std::string& unit = measurement.benchmark().unit();
    return measurement.status() == v1::STATUS_OK && (unit == "s" || unit.ends_with("/s"));
  };
  if (std::ranges::count(loaded, "libcuda", ComponentOfFile) == 0 ||
      std::ranges::none_of(result.measurements() | std::views::drop(1), is_own_speed))
    return;
  v1::Measurement& wall_time = *result.mutable_measurements(0);
  const double jitter =
      std::round(100 * std::min(kJitterSeconds / wall_time.samples(0), 0.5)) / 100;
  wall_time.mutable_benchmark()->set_tolerance(std::max(wall_time.benchmark().tolerance(), jitter));
}

absl::StatusOr<Response> Run(const runner::v1::RunWorkload& request, int agent_socket) {
  const Workload& workload = request.workload();
  RETURN_IF_ERROR(CheckWorkload(workload));
  RETURN_IF_ERROR(EnterEnvironment(request));
  ASSIGN_OR_RETURN(const LibraryAudit audit,
                   LibraryAudit::Begin({request.libraries().begin(), request.libraries().end()}));
  const WrittenFiles written(workload);
  const ProgramOptions options = {
      .command = {workload.command().begin(), workload.command().end()},
      .timeout = absl::Seconds(workload.timeout_seconds()),
      .secret_paths = {request.secret_paths().begin(), request.secret_paths().end()},
      .agent_socket = agent_socket};
  MetricSamples samples(workload);
  ASSIGN_OR_RETURN(const ProgramEnd end,
                   RunAndWatch(options, [&](std::string_view line) { samples.ReadLine(line); }));
  const std::set<std::string> loaded = audit.LoadedFiles(end.mapped_files);
  const SecretMask mask(CurrentEnvironment(), options.command);

  Response response;
  if (end.timed_out || end.status != 0) {
    *response.mutable_result() = DescribeFailure(end, options.timeout, mask);
    response.mutable_result()->mutable_loaded_files()->Assign(loaded.begin(), loaded.end());
    return response;
  }
  WorkloadResult& result = *response.mutable_workload();
  AddResult(WallTimeOf(workload.name()), absl::ToDoubleSeconds(end.wall_time), result);
  AddResult(WorkloadBenchmark(workload.name(), "host_memory", "B", v1::BETTER_LOWER),
            std::max(1.0, static_cast<double>(end.peak_host_bytes)), result);
  if (const std::string& file = workload.results_file(); !file.empty()) {
    RETURN_IF_ERROR(written.Check(file));
    samples.ReadResultsFile(file);
  }
  samples.ReportTo(result);
  AllowForStartUp(loaded, result);
  for (const std::string& file : workload.output_files())
    AddOutput(workload, file, written, result);
  for (v1::Measurement& measurement : *result.mutable_measurements()) {
    if (!measurement.message().empty()) measurement.set_message(mask.Apply(measurement.message()));
  }
  for (std::string& note : *result.mutable_notes()) note = mask.Apply(note);
  result.mutable_loaded_files()->Assign(loaded.begin(), loaded.end());
  for (const auto& [component, version] : DescribeComponents(loaded))
    (*result.mutable_libraries())[component] = version;
  result.mutable_process_ids()->Assign(end.process_ids.begin(), end.process_ids.end());
  return response;
}

}  // namespace

Response Supervise(const runner::v1::RunWorkload& request, int agent_socket) {
  absl::StatusOr<Response> response = Run(request, agent_socket);
  if (!response.ok()) {
    const std::string cause(response.status().message());
    response.emplace().mutable_result()->set_status(v1::STATUS_ERROR);
    response->mutable_result()->set_message(cause);
  }
  MakePrintable(*response);
  return *std::move(response);
}

}  // namespace gpugate
