// Stands in for gpugate-runner where there is no GPU. It plays recorded trials, and can hang, crash
// or miscompute on demand. It is never installed.

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/message_socket.h"
#include "common/patterns.h"
#include "google/protobuf/text_format.h"
#include "gpugate/runner/v1/runner.pb.h"
#include "replay/script.pb.h"
#include "tests/support/recording.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;
using replay::Event;

// The recordings have no collective and no host benchmark, so these borrow host-bound samples.
constexpr const char* kCollective = "nccl/all_reduce/1MiB";
constexpr const char* kHostBenchmark = "host/memory/copy";

std::string RecordedName(const std::string& benchmark) {
  if (benchmark == kCollective) return "launch/sync";
  return benchmark == kHostBenchmark ? "transfer/h2d/pinned" : benchmark;
}

class Replay {
 public:
  explicit Replay(const fs::path& script_file) : folder_(script_file.parent_path()) {
    CHECK(google::protobuf::TextFormat::ParseFromString(ReadFile(script_file).value(), &script_));
    trials_ = LoadRecording(script_.recording());
  }

  runner::v1::Response Answer(const runner::v1::Request& request) const {
    runner::v1::Response response;
    if (request.has_describe()) *response.mutable_catalogue() = Describe();
    if (request.has_probe()) *response.mutable_machine() = Probe();
    if (request.has_measure()) *response.mutable_result() = Measure(request.measure());
    if (request.has_create_group()) {
      response.mutable_result()->set_status(v1::STATUS_OK);
      response.mutable_result()->set_group_id("group");
    }
    return response;
  }

 private:
  static v1::Measurement Find(const v1::Trial& trial, const std::string& benchmark) {
    return *std::ranges::find(
        trial.measurements(), RecordedName(benchmark),
        [](const v1::Measurement& entry) { return entry.benchmark().name(); });
  }

  v1::Catalogue Describe() const {
    v1::Catalogue catalogue;
    const auto add = [&](const std::string& name, v1::Scope scope) {
      v1::CatalogueEntry& entry = *catalogue.add_entries();
      *entry.mutable_benchmark() = Find(trials_.front(), name).benchmark();
      entry.mutable_benchmark()->set_name(name);
      entry.set_scope(scope);
    };
    for (const v1::Measurement& measurement : trials_.front().measurements()) {
      const std::string& name = measurement.benchmark().name();
      add(name, name.starts_with("transfer/") ? v1::SCOPE_EACH_GPU_IN_TURN : v1::SCOPE_EACH_GPU);
    }
    add(kCollective, v1::SCOPE_COLLECTIVE);
    add(kHostBenchmark, v1::SCOPE_HOST);
    return catalogue;
  }

  runner::v1::Machine Probe() const {
    if (script_.probe_hangs()) pause();
    runner::v1::Machine machine;
    for (const std::string& uuid : script_.gpus()) {
      v1::Gpu& gpu = *machine.add_gpus();
      gpu.set_uuid(uuid);
      gpu.set_model(trials_.front().gpus(0).model());
      gpu.set_pci_bus_id(absl::StrCat("0000:0", machine.gpus_size(), ":00.0"));
      gpu.set_hidden(std::ranges::count(script_.hidden_gpus(), uuid) > 0);
    }
    if (!script_.driver().empty()) {
      (*machine.mutable_stack()->mutable_versions())["driver"] = script_.driver();
    }
    machine.set_cuda_error(script_.cuda_error());
    return machine;
  }

  // A counter that outlives the process: the length of a file.
  int Increment(const std::string& name) const {
    const fs::path file = folder_ / absl::StrReplaceAll(name, {{"/", "_"}});
    std::ofstream(file, std::ios::app) << '.';
    return static_cast<int>(fs::file_size(file));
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

  runner::v1::Result Measure(const runner::v1::Measure& request) const {
    const std::string& name = request.benchmark();
    const int attempt = Increment(absl::StrCat("attempts-", request.gpu(), "-", name));
    v1::Measurement played =
        Find(trials_[(script_.first_trial() + attempt - 1) % trials_.size()], name);
    runner::v1::Result result;
    result.set_status(v1::STATUS_OK);
    for (const Event& event : script_.events()) {
      if ((!event.gpu().empty() && !MatchesGlob(event.gpu(), request.gpu())) ||
          (!event.benchmark().empty() && !MatchesBenchmark(event.benchmark(), name)) ||
          (!event.attempts().empty() && std::ranges::count(event.attempts(), attempt) == 0)) {
        continue;
      }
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
        case Event::ANSWER_NAN:
          played.set_samples(0, std::nan(""));
          break;
        case Event::MEET:
          Meet(absl::StrCat("meeting-", name, "-", attempt), script_.gpus_size());
          break;
        default:
          SlowDown(played, event.slowdown());
      }
    }
    // Like real ranks, these wait for one that never comes.
    if (request.has_group()) Meet(absl::StrCat("group-", request.seed()), request.group().size());
    *result.mutable_samples() = played.samples();
    return result;
  }

  fs::path folder_;
  replay::Script script_;
  std::vector<v1::Trial> trials_;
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
    if (!gpugate::SendMessage(gpugate::kRunnerSocket, replay.Answer(request)).ok()) break;
  }
}
