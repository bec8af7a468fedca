// Stands in for gpugate-runner where there is no GPU. It plays recorded trials, and can hang, crash
// or miscompute on demand. It is never installed.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/base/message_socket.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "common/model/collective_names.h"
#include "common/model/components.h"
#include "common/model/node_facts.h"
#include "common/model/patterns.h"
#include "google/protobuf/text_format.h"
#include "gpugate/runner/v1/runner.pb.h"
#include "replay/script.pb.h"
#include "tests/support/recording.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;
using replay::Event;

// The recordings have no collective, soak or host benchmark, so these borrow the samples of others.
constexpr std::array kCollectives = {"nccl/all_reduce/1MiB", "nccl/all_reduce/256MiB",
                                     "nccl/all_gather/1MiB"};
constexpr const char* kHostBenchmark = "host/memory/copy";
constexpr const char* kPairBenchmark = "peer/bandwidth";

std::string RecordedName(const std::string& benchmark) {
  if (const std::optional<Collective> collective = ParseCollective(benchmark)) {
    return Describe(*collective).benchmark().bound() == v1::BOUND_GPU ? "memory/copy"
                                                                      : "launch/sync";
  }
  if (benchmark == kPairBenchmark || benchmark == "soak/memory") return "memory/copy";
  if (benchmark.starts_with("soak/")) return "gemm/bf16/8192";
  return benchmark == kHostBenchmark ? "transfer/h2d/pinned" : benchmark;
}

// The ranks of a group, on whichever pretend machines, meet in the folder that its id names. Like
// real ones, they wait for a rank that never comes until their patience ends.
class Rendezvous {
 public:
  explicit Rendezvous(const runner::v1::Measure& request)
      : request_(request),
        deadline_(SteadyNow() + absl::Seconds(request.group().patience_seconds())) {}

  // The GPUs of every rank, or nothing if one did not come.
  std::optional<std::vector<std::string>> Meet(std::string_view occasion) const {
    const fs::path file =
        fs::path(request_.group().id()) / absl::StrCat(occasion, "-", request_.seed());
    std::ofstream(file, std::ios::app) << request_.gpu() + "\n";
    while (SteadyNow() < deadline_) {
      std::vector<std::string> gpus =
          absl::StrSplit(ReadFile(file).value_or(""), '\n', absl::SkipEmpty());
      if (std::ssize(gpus) == request_.group().size()) return gpus;
      absl::SleepFor(absl::Milliseconds(2));
    }
    return std::nullopt;
  }

 private:
  const runner::v1::Measure& request_;
  absl::Time deadline_;
};

runner::v1::Result LeftWaiting() {
  runner::v1::Result result;
  result.set_status(v1::STATUS_HUNG);
  result.set_message("the collective did not end in time");
  result.set_victim(true);
  return result;
}

class Replay {
 public:
  explicit Replay(const fs::path& script_file) : folder_(script_file.parent_path()) {
    CHECK(google::protobuf::TextFormat::ParseFromString(ReadFile(script_file).value(), &script_));
    trials_ = LoadRecording(script_.recording());
    for (const auto& [name, value] : CurrentEnvironment())
      surroundings_.push_back(absl::StrCat(name, "=", value));
    for (const std::string& library : script_.libraries()) Load(library);
  }

  runner::v1::Response Answer(const runner::v1::Request& request) const {
    runner::v1::Response response;
    if (request.has_describe()) *response.mutable_catalogue() = Catalogue();
    if (request.has_probe()) *response.mutable_machine() = Probe();
    if (request.has_measure()) {
      const runner::v1::Measure& measure = request.measure();
      CHECK(!measure.in_turns() || measure.upcoming().empty()) << "it would load out of turn";
      if (measure.in_turns()) TakeTurns(measure);
      *response.mutable_result() =
          measure.has_group() ? MeasureRank(measure) : Measure(measure, {});
      response.mutable_result()->mutable_loaded_files()->Assign(loaded_.begin(), loaded_.end());
    }
    if (request.has_create_group()) {
      response.mutable_result()->set_status(v1::STATUS_OK);
      response.mutable_result()->set_group_id(folder_.string());
    }
    if (request.has_look()) *response.mutable_readings() = Look(request.look().for_errors());
    if (request.has_check_occupancy()) {
      auto& busy = *response.mutable_occupancy()->mutable_busy();
      for (const std::string& gpu : script_.busy_gpus()) busy[gpu] = "another job is using it";
    }
    return response;
  }

 private:
  void Load(const std::string& library) {
    const std::string folders = CurrentEnvironment()["LD_LIBRARY_PATH"];
    for (const std::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
      if (!fs::exists(fs::path(folder) / library)) continue;
      surroundings_.push_back(loaded_.emplace_back(fs::canonical(fs::path(folder) / library)));
      return;
    }
  }

  static void AwaitTurn(bool to_time) {
    runner::v1::Response waiting;
    waiting.mutable_waiting()->set_to_time(to_time);
    runner::v1::Request turn;
    CHECK_OK(SendMessage(kRunnerSocket, waiting));
    CHECK_OK(ReceiveMessage(kRunnerSocket, absl::InfiniteFuture(), turn));
    CHECK(turn.has_turn());
  }

  // A real runner would merely measure the other stack's work too.
  void TakeTurns(const runner::v1::Measure& request) const {
    const fs::path busy = folder_ / absl::StrCat("timing-", request.gpu());
    for (int turn = 0; turn < 2; ++turn) {
      AwaitTurn(/*to_time=*/true);
      CHECK(fs::create_directory(busy)) << "two stacks are being timed at once";
      absl::SleepFor(absl::Microseconds(200));
      fs::remove(busy);
    }
    AwaitTurn(/*to_time=*/false);
    CHECK(!fs::exists(busy)) << "one stack verifies while the other is being timed";
  }

  static v1::Measurement Find(const v1::Trial& trial, const std::string& benchmark) {
    return *std::ranges::find(
        trial.measurements(), RecordedName(benchmark),
        [](const v1::Measurement& entry) { return entry.benchmark().name(); });
  }

  v1::Catalogue Catalogue() const {
    v1::Catalogue catalogue;
    const auto add = [&](const std::string& name, v1::Scope scope) {
      v1::CatalogueEntry& entry = *catalogue.add_entries();
      *entry.mutable_benchmark() = Find(trials_.front(), name).benchmark();
      entry.mutable_benchmark()->set_name(name);
      entry.set_scope(scope);
      entry.set_paired_tolerance(entry.benchmark().bound() == v1::BOUND_HOST ? 0.05 : 0.01);
      entry.set_opt_in(name.starts_with("soak/"));
    };
    for (const v1::Measurement& measurement : trials_.front().measurements()) {
      const std::string& name = measurement.benchmark().name();
      add(name, name.starts_with("transfer/") ? v1::SCOPE_EACH_GPU_IN_TURN : v1::SCOPE_EACH_GPU);
    }
    if (script_.pairs()) add(kPairBenchmark, v1::SCOPE_EACH_PAIR);
    for (const char* name : kCollectives) {
      *catalogue.add_entries() = Describe(ParseCollective(name).value_or(Collective()));
    }
    add(kHostBenchmark, v1::SCOPE_HOST);
    for (const char* name : {"soak/tensor", "soak/memory", "soak/pulse"})
      add(name, v1::SCOPE_EACH_GPU);
    return catalogue;
  }

  runner::v1::Machine Probe() const {
    if (script_.probe_hangs()) pause();
    runner::v1::Machine machine;
    for (const std::string& uuid : script_.gpus()) {
      v1::Gpu& gpu = *machine.add_gpus();
      gpu.set_uuid(uuid);
      gpu.set_model(script_.model().empty() ? trials_.front().gpus(0).model() : script_.model());
      gpu.set_pcie_link(script_.pcie_link());
      if (script_.has_nvlinks()) gpu.set_nvlinks(script_.nvlinks());
      if (script_.power_limit_watts() > 0) gpu.set_power_limit_watts(script_.power_limit_watts());
      gpu.set_pci_bus_id(absl::StrCat("0000:0", machine.gpus_size(), ":00.0"));
      gpu.set_hidden(std::ranges::count(script_.hidden_gpus(), uuid) > 0);
      if (std::ranges::count(script_.mig_gpus(), uuid) == 0) continue;
      for (const char* placement : {"1.0", "2.0"}) {
        v1::MigInstance& instance = *gpu.add_mig_instances();
        instance.set_uuid(absl::StrCat("MIG-", placement, "-", script_.mig_generation()));
        instance.set_profile("3g.71gb");
        instance.set_placement(placement);
      }
    }
    if (!script_.driver().empty()) {
      (*machine.mutable_stack()->mutable_versions())["driver"] = script_.driver();
    }
    if (!script_.nccl().empty())
      (*machine.mutable_stack()->mutable_versions())["nccl"] = script_.nccl();
    machine.set_cuda_error(script_.cuda_error());
    machine.set_exclusive(script_.exclusive());
    for (const std::string& file : loaded_) {
      const std::string component(ComponentOfFile(file));
      const std::string version = file.substr(file.rfind(".so.") + 4);
      machine.mutable_stack()->set_revision(kStackRevision);
      (*machine.mutable_stack()->mutable_versions())[component] = version;
      (*machine.mutable_stack()->mutable_paths())[component] = file;
      if (component == "libcuda" && version != script_.driver())
        machine.set_cuda_status(script_.compat_status());
    }
    return machine;
  }

  runner::v1::GpuReadings Look(bool for_errors) const {
    runner::v1::GpuReadings readings;
    for (const std::string& uuid : script_.gpus()) {
      runner::v1::GpuReading& gpu = (*readings.mutable_gpus())[uuid];
      const bool shared = fs::remove(folder_ / ("job-" + uuid)) || fs::exists(folder_ / "job");
      gpu.set_contexts(shared ? 1 + script_.gpus_size() : 0);
      *gpu.mutable_unreadable() = script_.unreadable();
      *gpu.mutable_warnings() = script_.warnings();
      if (for_errors && fs::remove(folder_ / ("ecc-" + uuid))) {
        (*gpu.mutable_errors())["ecc"] = "uncorrected ECC errors rose by 1";
      }
    }
    return readings;
  }

  // A counter that outlives the process: the length of a file.
  int Increment(const std::string& name) const {
    const fs::path file = folder_ / absl::StrReplaceAll(name, {{"/", "_"}});
    // Two runners may count at once.
    const UniqueFd counter(open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    CHECK(counter.get() >= 0 && write(counter.get(), ".", 1) == 1);
    return static_cast<int>(lseek(counter.get(), 0, SEEK_CUR));
  }

  void Meet(const std::string& name, int parties) const {
    Increment(name);
    const fs::path file = folder_ / absl::StrReplaceAll(name, {{"/", "_"}});
    while (std::cmp_less(fs::file_size(file), parties)) absl::SleepFor(absl::Milliseconds(1));
  }

  void Hang() const {
    WriteFileDurably(folder_ / "hung.pid", absl::StrCat(getpid())).IgnoreError();
    pause();
  }

  void MakeContext(const std::string& gpu) const {
    if (gpu.empty()) return;
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (gpu.starts_with("MIG-")) {
      CHECK(visible != nullptr && visible == gpu) << "CUDA would not see this instance";
    } else if (!script_.mig_gpus().empty()) {
      CHECK(visible != nullptr && absl::StrContains(visible, gpu))
          << "CUDA would see an instance in its place";
    }
    if (!script_.exclusive()) return;
    // The lock is this process's for as long as it lives, as a context is.
    const int file =
        open((folder_ / ("context-" + gpu)).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    CHECK(file >= 0 && lockf(file, F_TLOCK, 0) == 0) << "another process has a context on " << gpu;
  }

  runner::v1::Result MeasureRank(const runner::v1::Measure& request) const {
    const Rendezvous rendezvous(request);
    const std::optional<std::vector<std::string>> partners = rendezvous.Meet("joined");
    if (!partners) return LeftWaiting();
    runner::v1::Result result = Measure(request, *partners);
    *result.mutable_rank()->mutable_transports() = script_.transports();
    return rendezvous.Meet("ended") ? result : LeftWaiting();
  }

  bool Applies(const Event& event, const runner::v1::Measure& request, int attempt,
               const std::vector<std::string>& partners) const {
    const auto is_met = [this](const std::string& need) {
      return std::ranges::any_of(surroundings_,
                                 [&](const std::string& fact) { return MatchesGlob(need, fact); });
    };
    const auto is_awaited = [&](const std::string& name) {
      return MatchesBenchmark(event.upcoming(), name);
    };
    return std::ranges::all_of(event.needs(), is_met) &&
           (event.upcoming().empty() || std::ranges::any_of(request.upcoming(), is_awaited)) &&
           (event.action() != Event::RUN_OUT_OF_MEMORY || request.in_turns()) &&
           (event.gpu().empty() || MatchesGlob(event.gpu(), request.gpu())) &&
           (event.benchmark().empty() ||
            MatchesBenchmark(event.benchmark(), request.benchmark())) &&
           (event.attempts().empty() || std::ranges::count(event.attempts(), attempt) > 0) &&
           (event.partner().empty() || event.partner() == request.peer() ||
            std::ranges::count(partners, event.partner()) > 0);
  }

  runner::v1::Result Measure(const runner::v1::Measure& request,
                             const std::vector<std::string>& partners) const {
    const std::string& name = request.benchmark();
    MakeContext(request.gpu());
    MakeContext(request.peer());
    const int attempt = Increment(absl::StrCat("attempts-", request.gpu(), "-", name));
    // Two stacks that take turns meet the same host.
    const int moment = request.in_turns() ? (attempt + 1) / 2 : attempt;
    v1::Measurement played =
        Find(trials_[(script_.first_trial() + moment - 1) % trials_.size()], name);
    if (const auto collective = ParseCollective(name);
        collective && played.benchmark().unit() != "s") {
      for (double& sample : *played.mutable_samples())
        sample = 16 * static_cast<double>(collective->bytes) / sample;
      played.mutable_benchmark()->set_better(v1::BETTER_LOWER);
    }
    runner::v1::Result result;
    result.set_status(v1::STATUS_OK);
    if (name.starts_with("soak/"))
      result.mutable_conditions()->add_timeline()->set_seconds(request.iterations().soak_seconds());
    if (script_.pcie_width() > 0) result.mutable_conditions()->set_pcie_width(script_.pcie_width());
    if (script_.stamps()) result.set_message(RandomId());
    for (const Event& event : script_.events()) {
      if (!Applies(event, request, attempt, partners)) continue;
      switch (event.action()) {
        case Event::CRASH:
          std::cerr << "a replayed crash\n";
          kill(getpid(), SIGKILL);
          break;
        case Event::HANG:
          Hang();
          break;
        case Event::MISCOMPUTE:
          result.set_status(v1::STATUS_WRONG);
          result.set_message("element 7 is 1, not 2");
          break;
        case Event::SKIP:
          result.set_status(v1::STATUS_SKIPPED);
          result.set_message("the library is absent");
          break;
        case Event::RUN_OUT_OF_MEMORY:
        case Event::FAIL_TO_LOAD:
          result.set_status(v1::STATUS_ERROR);
          result.set_crowded(event.action() == Event::RUN_OUT_OF_MEMORY);
          result.set_message(result.crowded() ? "out of memory" : "the library will not load");
          break;
        case Event::ANSWER_NAN:
          played.set_samples(0, std::nan(""));
          break;
        case Event::ECC_ERROR:
          Increment("ecc-" + request.gpu());
          break;
        case Event::JOB_ARRIVES:
          Increment("job-" + request.gpu());
          break;
        case Event::SHRINK:
          result.set_smaller_size("512MiB");
          break;
        case Event::OVERHEAT:
          result.mutable_conditions()->add_throttle_reasons("thermal");
          break;
        case Event::MEET:
          Meet(absl::StrCat("meeting-", name, "-", attempt), script_.gpus_size());
          break;
        default:
          SlowDown(played, event.slowdown());
      }
    }
    *result.mutable_samples() = played.samples();
    return result;
  }

  fs::path folder_;
  replay::Script script_;
  std::vector<v1::Trial> trials_;
  std::vector<std::string> loaded_;
  std::vector<std::string> surroundings_;  // Those files, and the environment.
};

}  // namespace
}  // namespace gpugate

int main() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const char* script = std::getenv("GPUGATE_REPLAY");
  CHECK(script != nullptr) << "GPUGATE_REPLAY is not set";
  const gpugate::Replay replay(script);
  gpugate::runner::v1::Request request;
  while (gpugate::ReceiveMessage(gpugate::kRunnerSocket, absl::InfiniteFuture(), request).ok()) {
    if (request.has_preload_for_host()) continue;  // It has no answer.
    if (!gpugate::SendMessage(gpugate::kRunnerSocket, replay.Answer(request)).ok()) break;
  }
}
