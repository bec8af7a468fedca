#include "agent/daemon/worker.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "agent/daemon/availability.h"
#include "agent/daemon/labels.h"
#include "agent/daemon/stack_under_test.h"
#include "agent/trials/benchmark_filter.h"
#include "agent/trials/busy.h"
#include "agent/trials/paired_driver.h"
#include "agent/trials/runner_queries.h"
#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/results.h"
#include "common/model/run_settings.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

using google::protobuf::util::MessageDifferencer;

constexpr absl::Duration kLabelsInterval = absl::Seconds(2);

absl::StatusOr<std::string> LoadOrCreateId(const std::filesystem::path& file) {
  if (const std::string id = ReadFile(file).value_or(""); !id.empty()) return Printable(id);
  std::string id = RandomId();
  RETURN_IF_ERROR(WriteFileDurably(file, id));
  return id;
}

// A copy of the state folder has the same stored id. It cannot also have the same lock file in the
// same boot, since only one agent can hold that.
absl::StatusOr<std::string> IdentifyAgent(const std::filesystem::path& state_dir,
                                          const UniqueFd& lock) {
  ASSIGN_OR_RETURN(const std::string stored, LoadOrCreateId(state_dir / "agent-id"));
  struct stat file = {};
  if (fstat(lock.get(), &file) != 0)
    return absl::ErrnoToStatus(errno, "cannot read " + state_dir.string());
  return Digest(absl::StrCat(stored, " ", file.st_dev, " ", file.st_ino, " ",
                             ReadFile("/proc/sys/kernel/random/boot_id").value_or("")));
}

// With them, a workload could pass itself off as the agent.
std::vector<std::string> SecretPathsOf(const AgentOptions& options) {
  std::vector<std::string> paths = {options.coordinator.token_file, options.coordinator.key_file};
  std::erase(paths, "");
  for (std::string& path : paths) path = std::filesystem::absolute(path);
  return paths;
}

// Returns a driver for the assignment's stack, and a second for its `against` stack, if it has one.
absl::StatusOr<std::vector<TrialDriver>> PrepareDrivers(const v1::Assignment& assignment,
                                                        const v1::Inventory& inventory,
                                                        const AgentOptions& options) {
  ASSIGN_OR_RETURN(v1::Catalogue catalogue, ReadCatalogue(options.runner));
  AddToCatalogue(options.config.workloads, catalogue);
  TrialPlan plan = {.node = options.node,
                    .gpus = assignment.gpus_per_node(),
                    .iterations = assignment.iterations(),
                    .gives_way = !options.share_gpus,
                    .workloads = options.config.workloads,
                    .secret_paths = SecretPathsOf(options),
                    .asks_doctor = options.asks_doctor};
  ASSIGN_OR_RETURN(const v1::Catalogue suite,
                   SelectSuite(catalogue, {assignment.suite().begin(), assignment.suite().end()}));
  ASSIGN_OR_RETURN(plan.benchmarks, SelectBenchmarks(suite, {assignment.benchmarks().begin(),
                                                             assignment.benchmarks().end()}));
  for (const auto& [name, value] : assignment.settings()) {
    RETURN_IF_ERROR(CheckRunSetting(name, value));
    plan.settings[name] = value;
  }
  std::vector<TrialDriver> drivers;
  for (const std::string& stack : {assignment.stack(), assignment.against()}) {
    if (stack.empty() && !drivers.empty()) continue;
    ASSIGN_OR_RETURN(TrialDriver driver, PrepareTrials(inventory, stack, options.runner, plan));
    drivers.push_back(std::move(driver));
  }
  return drivers;
}

// Two stacks share the numbers in the order ABBA.
bool IsOfSecondStack(int number) { return number % 4 >= 2; }

// Makes the trial `number`, and with two stacks the other one of its pair.
absl::StatusOr<std::vector<v1::Trial>> MakeTrials(int number, std::vector<TrialDriver>& drivers,
                                                  PairedDriver& paired) {
  std::vector<v1::Trial> trials(1);
  if (drivers.size() == 1) {
    ASSIGN_OR_RETURN(trials.front(), drivers.front().RunTrial());
  } else {
    ASSIGN_OR_RETURN(trials, paired.RunPair());
    if (number % 2 == 0) --number;
    if (IsOfSecondStack(number)) std::ranges::reverse(trials);
  }
  for (v1::Trial& trial : trials) trial.set_number(number++);
  return trials;
}

void LogFailures(const v1::Trial& trial) {
  for (const v1::Measurement& measurement : trial.measurements()) {
    LOG_IF(WARNING, IsFailure(measurement.status()))
        << measurement.benchmark().name() << ": " << measurement.message();
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(const AgentOptions& options) {
  RETURN_IF_ERROR(CheckName("node", options.node));
  ASSIGN_OR_RETURN(const v1::Labels labels, LoadLabels(options.labels, options.labels_file));
  ASSIGN_OR_RETURN(UniqueFd lock, LockStateFolder(options.state_dir, "agent"));
  ASSIGN_OR_RETURN(Spool spool, Spool::Open(options.state_dir / "spool"));
  RETURN_IF_ERROR(ReadCatalogue(options.runner).status());

  v1::Hello hello;
  hello.set_node(options.node);
  hello.set_agent_version(options.version);
  hello.set_once(options.once);
  *hello.mutable_labels() = labels.labels();
  ASSIGN_OR_RETURN(*hello.mutable_agent_id(), IdentifyAgent(options.state_dir, lock));
  ASSIGN_OR_RETURN(*hello.mutable_inventory(), ExamineNode(options.runner, options.config.stacks));
  if (options.require_gpu && hello.inventory().gpus().empty()) {
    const std::string& cause = hello.inventory().cuda_error();
    return absl::FailedPreconditionError("--require-gpu is set, and no GPU can be seen" +
                                         (cause.empty() ? "" : ": " + cause));
  }
  return absl::WrapUnique(new Worker(options, std::move(lock), std::move(spool), std::move(hello)));
}

Worker::Worker(AgentOptions options, UniqueFd lock, Spool spool, v1::Hello hello)
    : options_(std::move(options)),
      state_lock_(std::move(lock)),
      inventory_(hello.inventory()),
      spool_(std::move(spool)),
      hello_(std::move(hello)) {
  options_.runner.cancelled = [this] { return cancelled_.load(); };
  thread_ = std::thread(&Worker::Loop, this);
}

Worker::~Worker() {
  {
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    cancelled_ = true;
  }
  thread_.join();
}

void Worker::OnConnected() {
  const absl::MutexLock lock(mutex_);
  // The coordinator gave up on the group when it lost this node.
  if (assignment_ && !assignment_->group_key().empty()) cancelled_ = true;
  is_connected_ = true;
  outbox_.clear();
  *outbox_.emplace_back().mutable_hello() = hello_;
  for (v1::TrialReport& report : spool_.Pending()) {
    *outbox_.emplace_back().mutable_trial() = std::move(report);
  }
  said_ready_ = false;
  SayIfReady();
}

void Worker::OnDisconnected() {
  const absl::MutexLock lock(mutex_);
  is_connected_ = false;
}

void Worker::Handle(const v1::AttachResponse& message) {
  const absl::MutexLock lock(mutex_);
  if (message.has_assignment() && !assignment_) {
    // An assignment that arrives during another is ignored. The coordinator offers it again after
    // the next Ready.
    assignment_ = message.assignment();
    said_ready_ = false;
  } else if (message.has_receipt()) {
    LOG_IF(WARNING, !message.receipt().rejection().empty())
        << "the coordinator rejected a trial: " << message.receipt().rejection();
    spool_.Remove(message.receipt());
    SayIfReady();
  } else if (message.has_cancellation() && assignment_ &&
             assignment_->run_key() == message.cancellation().run_key()) {
    cancelled_ = true;
  } else if (message.has_group_start() && assignment_ &&
             assignment_->group_key() == message.group_start().group_key()) {
    group_start_ = message.group_start();
  }
}

std::optional<v1::AttachRequest> Worker::NextMessage(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !outbox_.empty() || !is_connected_;
  };
  if (!mutex_.AwaitWithTimeout(absl::Condition(&has_news), timeout) || !is_connected_)
    return std::nullopt;
  v1::AttachRequest message = std::move(outbox_.front());
  outbox_.pop_front();
  return message;
}

void Worker::Loop() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || assignment_.has_value();
  };
  absl::Time next_inventory = SteadyNow() + options_.inventory_interval;
  while (true) {
    std::optional<v1::Assignment> assignment;
    {
      const absl::MutexLock lock(mutex_);
      mutex_.AwaitWithTimeout(absl::Condition(&has_news),
                              std::min(next_inventory - SteadyNow(), kLabelsInterval));
      if (stopping_) return;
      assignment = assignment_;
    }
    RefreshLabels();
    if (assignment) {
      Conclude(*assignment, Do(*assignment));
    } else if (SteadyNow() >= next_inventory) {
      const absl::Status status = RefreshInventory();
      LOG_IF(ERROR, !status.ok() && !absl::IsCancelled(status)) << status.message();
      next_inventory = SteadyNow() + options_.inventory_interval;
    }
  }
}

absl::Status Worker::Do(const v1::Assignment& assignment) {
  RETURN_IF_ERROR(CheckFree());
  LOG(INFO) << "run " << assignment.run() << ": " << Counted(assignment.trials_size(), "trial");
  RETURN_IF_ERROR(RefreshInventory());
  ASSIGN_OR_RETURN(std::vector<TrialDriver> drivers,
                   PrepareDrivers(assignment, inventory_, options_));
  if (!assignment.group_key().empty() && !assignment.trials().empty())
    return DoInGroup(assignment,
                     IsOfSecondStack(assignment.trials(0)) ? drivers.back() : drivers.front());
  PairedDriver paired(drivers.front(), drivers.back());
  std::set<int> missing(assignment.trials().begin(), assignment.trials().end());
  while (!missing.empty()) {
    ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, MakeTrials(*missing.begin(), drivers, paired));
    // A job that is running now may have shared the GPUs during the trial, which is then discarded.
    if (assignment.give_way() || !options_.free_command.empty()) {
      RETURN_IF_ERROR(CheckFree());
    }
    for (v1::Trial& trial : trials) {
      if (missing.erase(trial.number()) == 0) continue;
      v1::TrialReport report;
      report.set_run_key(assignment.run_key());
      trial.set_run(assignment.run());
      *report.mutable_trial() = std::move(trial);
      Report(report);
    }
  }
  return absl::OkStatus();
}

absl::Status Worker::DoInGroup(const v1::Assignment& assignment, TrialDriver& driver) {
  const absl::Cleanup leave = [&] { driver.LeaveGroup(); };
  ASSIGN_OR_RETURN(v1::GroupReady ready, driver.PrepareGroup(assignment.leads()));
  ready.set_group_key(assignment.group_key());
  ASSIGN_OR_RETURN(const v1::GroupStart start, AwaitStart(std::move(ready)));
  v1::GroupReport report;
  report.set_group_key(assignment.group_key());
  ASSIGN_OR_RETURN(*report.mutable_trial(), driver.RunInGroup(start));
  LogFailures(report.trial());
  const absl::MutexLock lock(mutex_);
  *outbox_.emplace_back().mutable_group_report() = std::move(report);
  const auto released = [this] { return cancelled_.load(); };
  mutex_.Await(absl::Condition(&released));
  return absl::OkStatus();
}

absl::StatusOr<v1::GroupStart> Worker::AwaitStart(v1::GroupReady ready) {
  const absl::MutexLock lock(mutex_);
  *outbox_.emplace_back().mutable_group_ready() = std::move(ready);
  const auto has_answer = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return cancelled_ || group_start_.has_value();
  };
  mutex_.Await(absl::Condition(&has_answer));
  if (!group_start_) return absl::CancelledError("interrupted");
  return *group_start_;
}

void Worker::Conclude(const v1::Assignment& assignment, const absl::Status& status) {
  const absl::MutexLock lock(mutex_);
  if (stopping_) return;
  if (!status.ok() && !absl::IsCancelled(status)) {
    LOG(WARNING) << "run " << assignment.run() << ": " << status.message();
    v1::Refusal& refusal = *outbox_.emplace_back().mutable_refusal();
    refusal.set_run(assignment.run());
    refusal.set_run_key(assignment.run_key());
    refusal.set_reason(Printable(status.message()));
    refusal.set_busy(IsBusy(status));
  }
  assignment_.reset();
  group_start_.reset();
  cancelled_ = false;
  SayIfReady();
}

absl::Status Worker::CheckFree() const {
  ASSIGN_OR_RETURN(const std::string reason, WhyNodeIsBusy(options_, inventory_));
  return reason.empty() ? absl::OkStatus() : Busy(reason);
}

absl::Status Worker::RefreshInventory() {
  if (options_.examine_once) return absl::OkStatus();
  ASSIGN_OR_RETURN(inventory_, ExamineNode(options_.runner, options_.config.stacks));
  const absl::MutexLock lock(mutex_);
  if (!MessageDifferencer::Equals(inventory_, hello_.inventory())) {
    *hello_.mutable_inventory() = inventory_;
    *outbox_.emplace_back().mutable_inventory() = inventory_;
  }
  return absl::OkStatus();
}

void Worker::RefreshLabels() {
  if (options_.labels_file.empty()) return;
  const absl::StatusOr<v1::Labels> labels = LoadLabels(options_.labels, options_.labels_file);
  if (!labels.ok()) {
    LOG_EVERY_N_SEC(WARNING, 60) << labels.status().message() << "; keeping the old labels";
    return;
  }
  const absl::MutexLock lock(mutex_);
  v1::Labels known;
  *known.mutable_labels() = hello_.labels();
  if (MessageDifferencer::Equals(*labels, known)) return;
  *hello_.mutable_labels() = labels->labels();
  *outbox_.emplace_back().mutable_labels() = *labels;
}

void Worker::Report(const v1::TrialReport& report) {
  LogFailures(report.trial());
  const absl::MutexLock lock(mutex_);
  const absl::Status spooled = spool_.Add(report);
  LOG_IF(WARNING, !spooled.ok()) << spooled.message() << "; keeping the trial in memory";
  *outbox_.emplace_back().mutable_trial() = report;
}

void Worker::SayIfReady() {
  if (assignment_ || !spool_.empty() || std::exchange(said_ready_, true)) return;
  outbox_.emplace_back().mutable_ready();
}

}  // namespace gpugate
