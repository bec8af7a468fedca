#include "tests/fuzz/parsers.h"

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "absl/log/check.h"
#include "agent/doctor/doctor.h"
#include "agent/inventory/inventory.h"
#include "common/base/files.h"
#include "common/model/collective_names.h"
#include "common/model/policy_file.h"
#include "common/model/results.h"
#include "common/model/selectors.h"
#include "common/model/suite_file.h"
#include "common/model/suites.h"
#include "coordinator/schedules/cron.h"
#include "formats/readers/benchmark_split.h"
#include "formats/readers/nccl_results.h"
#include "formats/readers/result_formats.h"
#include "formats/readers/results_csv.h"
#include "gpugate/v1/fleet.pb.h"
#include "utf8_validity.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

const fs::path& Scratch() {
  static const TemporaryFolder folder = TemporaryFolder::Create().value();
  return folder.path();
}

// In place, so that every link to the file has it.
fs::path Save(const std::string& input) {
  std::ofstream(Scratch() / "input", std::ios::binary) << input;
  return Scratch() / "input";
}

// Protobuf does not read back a string that is not UTF-8.
template <typename Message>
void CheckSendable(const Message& message) {
  CHECK(Message().ParseFromString(message.SerializeAsString()));
}

bool ParseResults(const std::string& input, const auto& read) {
  // As ReadTextFile has made sure.
  if (!utf8_range::IsStructurallyValid(input) || input.find('\0') != std::string::npos)
    return false;
  Vocabulary vocabulary;
  ResultRows rows(vocabulary);
  rows.StartFile();
  if (const absl::Status status = read(rows); !status.ok()) {
    CHECK(status.message().starts_with("input:")) << status;
    return false;
  }
  CHECK_GT(rows.size(), 0U);
  if (!SplitBenchmarks(std::array{&rows}, {}).ok()) return false;
  rows.ForEachTrial([](const v1::Trial& trial, size_t /*file*/) {
    CheckSendable(trial);
    for (const v1::Measurement& measurement : trial.measurements())
      CHECK(IsWellFormed(measurement)) << measurement;
  });
  return true;
}

bool ParseCsv(const std::string& input) {
  return ParseResults(input,
                      [&](ResultRows& rows) { return ReadResultsCsv(input, "input", {}, rows); });
}

bool ParseLog(const std::string& input) {
  return ParseResults(input,
                      [&](ResultRows& rows) { return ReadNcclLog(input, "input", {}, rows); });
}

// The format is told from the text, so each of these parsers differs only in its corpus.
bool ParseAnyResults(const std::string& input) {
  return ParseResults(input,
                      [&](ResultRows& rows) { return ReadResultsText(input, "input", {}, rows); });
}

// A machine on which every file that the inventory reads is the input.
Site MachineOfOneFile() {
  const fs::path root = Scratch() / "root";
  const auto link = [&](const fs::path& folder, std::initializer_list<const char*> files) {
    for (const char* file : files) {
      fs::create_directories((root / folder / file).parent_path());
      fs::create_hard_link(Scratch() / "input", root / folder / file);
    }
  };
  link("etc", {"ld.so.cache", "ld.so.conf", "os-release"});
  link("proc", {"cmdline", "modules", "mounts", "driver/nvidia/version",
                "driver/nvidia/gpus/0000:01:00.0/information"});
  link("var/lib", {"dpkg/status", "rpm/rpmdb.sqlite"});
  link("usr", {"bin/python3", "include/cudnn_version.h", "include/nccl.h", "lib/libcuda.so.1",
               "lib/libcudnn.so.9", "lib/libnccl.so.2"});
  link("usr/local/cuda",
       {"bin/nvcc", "include/crt/host_config.h", "include/cuda.h", "version.json", "version.txt"});
  link("usr/lib/python3/dist-packages",
       {"nvidia/nccl/lib/libnccl.so.2", "nvidia_nccl_cu12-2.21.5.dist-info/RECORD",
        "torch-2.4.0.dist-info/RECORD", "torch/lib/libtorch_cuda.so", "torch/version.py"});
  return {.root = Root(root)};
}

bool ParseVersionFiles(const std::string& input) {
  Save(input);
  static const Site site = MachineOfOneFile();
  v1::Inventory inventory = ReadInventory(site);
  Diagnose(inventory);
  CheckSendable(inventory);
  return !inventory.driver().kernel_module().value().empty();
}

bool ParseSelectors(const std::string& input) {
  v1::Node node;
  node.set_name("gpu-1");
  (*node.mutable_labels())["rack"] = "a";
  v1::Stack& stack = *node.mutable_inventory()->mutable_default_stack();
  (*stack.mutable_versions())["driver"] = "580.65.06";

  const absl::StatusOr<NodeSelector> nodes = NodeSelector::Parse(input);
  const absl::StatusOr<TrialSelector> trials = TrialSelector::Parse(input);
  if (nodes.ok()) std::ignore = nodes->Matches(node);
  if (trials.ok() && trials->Matches({.run = 7, .stack = &stack}))
    CHECK_EQ(trials->OnlyRun().value_or(7), 7);
  return nodes.ok() || trials.ok();
}

bool ParseCron(const std::string& input) {
  const absl::StatusOr<Cron> cron = Cron::Parse(input);
  if (!cron.ok()) return false;
  const absl::Time start = absl::FromUnixSeconds(1'700'000'000);
  const absl::Time next = cron->Next(start, absl::UTCTimeZone());
  CHECK_GT(next, start);
  CHECK_LT(next, absl::InfiniteFuture());
  CHECK_EQ(cron->Next(next - absl::Seconds(1), absl::UTCTimeZone()), next);
  return true;
}

bool ParseSuite(const std::string& input) {
  const absl::StatusOr<Suite> suite = FindSuite(Save(input));
  if (!suite.ok()) return false;
  v1::RunSpec spec;
  suite->PutInto(spec);
  CheckSendable(spec);
  CHECK_OK(SuitePatternsOf(spec));
  return true;
}

bool ParsePolicy(const std::string& input) {
  std::string file = Save(input);
  static const PolicyFlags flags = [&] {
    PolicyFlags parsed;
    std::string flag = "--policy";
    std::array<char*, 3> words = {flag.data(), flag.data(), file.data()};
    CHECK(!ParseFlags("", "", words.size(), words.data(), [&](Flags& f) { parsed.Declare(f); }));
    return parsed;
  }();
  const absl::StatusOr<v1::Policy> policy = flags.Load();
  if (!policy.ok()) {
    CHECK(policy.status().message().starts_with(file)) << policy.status();
    return false;
  }
  CheckSendable(*policy);
  const auto sound = [](double number) { return std::isfinite(number) && number >= 0; };
  CHECK(sound(policy->min_coverage()) && policy->min_coverage() <= 1);
  CHECK(std::ranges::all_of(policy->tolerances(), sound, &v1::ToleranceRule::tolerance));
  CHECK(std::ranges::all_of(policy->floors(), sound, &v1::Floor::value));
  return true;
}

bool ParseCollectiveName(const std::string& input) {
  const std::optional<Collective> collective = ParseCollective(input);
  if (!collective) return false;
  CHECK_EQ(Describe(*collective).benchmark().name(), input);
  for (const int ranks : {1, 3, 8}) CHECK_GT(collective->Count(ranks), 0U);
  return true;
}

constexpr auto kParsers = std::to_array<FuzzedParser>({
    {"collective_name", ParseCollectiveName},
    {"cron", ParseCron},
    {"csv", ParseCsv},
    {"json_results", ParseAnyResults},
    {"nccl_log", ParseLog},
    {"nvbandwidth_log", ParseAnyResults},
    {"policy", ParsePolicy},
    {"selectors", ParseSelectors},
    {"suite", ParseSuite},
    {"version_files", ParseVersionFiles},
});

const FuzzedParser* chosen = nullptr;

}  // namespace

std::span<const FuzzedParser> FuzzedParsers() { return kParsers; }

// libFuzzer leaves flags with two dashes alone.
// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's own signature.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  for (const std::string_view word : std::span(*words, *count)) {
    for (const FuzzedParser& parser : kParsers) {
      if (word == absl::StrCat("--parser=", parser.name)) chosen = &parser;
    }
  }
  QCHECK(chosen != nullptr) << "give --parser=NAME, a folder of tests/fuzz/corpus";
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->parse({data, data + size});
  return 0;
}

}  // namespace gpugate
