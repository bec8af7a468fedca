#include "agent/worker.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "agent/stack_under_test.h"
#include "agent/survey.h"
#include "common/files.h"
#include "common/names.h"
#include "common/results.h"
#include "common/text.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

absl::StatusOr<std::string> LoadOrCreateId(const std::filesystem::path& file) {
  if (const std::string id = ReadFile(file).value_or(""); !id.empty()) return Printable(id);
  std::string id = RandomId();
  RETURN_IF_ERROR(WriteFileDurably(file, id));
  return id;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(const AgentOptions& options) {
  RETURN_IF_ERROR(CheckName("node", options.node));
  ASSIGN_OR_RETURN(UniqueFd lock, LockStateFolder(options.state_dir, "agent"));
  ASSIGN_OR_RETURN(Spool spool, Spool::Open(options.state_dir / "spool"));
  RETURN_IF_ERROR(ReadCatalogue(options.runner).status());

  v1::Hello hello;
  hello.set_node(options.node);
  hello.set_agent_version(options.version);
  for (const auto& [key, value] : options.labels) {
    (*hello.mutable_labels())[Printable(key)] = Printable(value);
  }
  ASSIGN_OR_RETURN(*hello.mutable_agent_id(), LoadOrCreateId(options.state_dir / "agent-id"));
  ASSIGN_OR_RETURN(*hello.mutable_inventory(), ExamineNode(options.runner, options.stacks));
  return absl::WrapUnique(new Worker(options, std::move(lock), std::move(spool), std::move(hello)));
}

Worker::Worker(AgentOptions options, UniqueFd lock, Spool spool, v1::Hello hello)
    : options_(std::move(options)),
      state_lock_(std::move(lock)),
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
  outbox_.clear();
  *outbox_.emplace_back().mutable_hello() = hello_;
  for (v1::TrialReport& report : spool_.Pending()) {
    *outbox_.emplace_back().mutable_trial() = std::move(report);
  }
  SayIfReady();
}

void Worker::Handle(const v1::AttachResponse& message) {
  const absl::MutexLock lock(mutex_);
  if (message.has_assignment() && !assignment_) {
    // One that arrives while we are busy is offered again at the next Ready.
    assignment_ = message.assignment();
  } else if (message.has_receipt()) {
    LOG_IF(WARNING, !message.receipt().rejection().empty())
        << "the coordinator rejected a trial: " << message.receipt().rejection();
    spool_.Remove(message.receipt());
    SayIfReady();
  } else if (message.has_cancellation() && assignment_ &&
             assignment_->run_key() == message.cancellation().run_key()) {
    cancelled_ = true;
  }
}

std::optional<v1::AttachRequest> Worker::NextMessage(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  const auto has_mail = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !outbox_.empty(); };
  if (!mutex_.AwaitWithTimeout(absl::Condition(&has_mail), timeout)) return std::nullopt;
  v1::AttachRequest message = std::move(outbox_.front());
  outbox_.pop_front();
  return message;
}

void Worker::Loop() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || assignment_.has_value();
  };
  while (true) {
    std::optional<v1::Assignment> assignment;
    {
      const absl::MutexLock lock(mutex_);
      mutex_.AwaitWithTimeout(absl::Condition(&has_news), options_.inventory_interval);
      if (stopping_) return;
      assignment = assignment_;
    }
    const absl::StatusOr<v1::Inventory> inventory = RefreshInventory();
    const absl::Status status =
        assignment && inventory.ok() ? Do(*assignment, *inventory) : inventory.status();
    const bool failed = !status.ok() && !absl::IsCancelled(status);
    LOG_IF(ERROR, failed) << status.message();
    if (!assignment) continue;

    const absl::MutexLock lock(mutex_);
    if (stopping_) return;
    if (failed) {
      v1::Refusal& refusal = *outbox_.emplace_back().mutable_refusal();
      refusal.set_run(assignment->run());
      refusal.set_reason(Printable(status.message()));
    }
    assignment_.reset();
    cancelled_ = false;
    SayIfReady();
  }
}

absl::Status Worker::Do(const v1::Assignment& assignment, const v1::Inventory& inventory) {
  LOG(INFO) << "run " << assignment.run() << ": " << Counted(assignment.trials_size(), "trial");
  const RunnerOptions& runner = options_.runner;
  ASSIGN_OR_RETURN(const v1::Catalogue catalogue, ReadCatalogue(runner));
  ASSIGN_OR_RETURN(
      const v1::Catalogue benchmarks,
      SelectBenchmarks(
          SelectSuite(catalogue, {assignment.suite().begin(), assignment.suite().end()}),
          {assignment.benchmarks().begin(), assignment.benchmarks().end()}));
  std::vector<TrialDriver> drivers;
  for (const std::string& stack : {assignment.stack(), assignment.against()}) {
    if (stack.empty() && !drivers.empty()) continue;
    ASSIGN_OR_RETURN(TrialDriver driver, PrepareTrials(inventory, stack, runner, benchmarks));
    drivers.push_back(std::move(driver));
  }
  for (const int number : assignment.trials()) {
    // ABBA, so that a steady drift weighs on both stacks alike.
    TrialDriver& driver = number % 4 >= 2 ? drivers.back() : drivers.front();
    v1::TrialReport report;
    report.set_run_key(assignment.run_key());
    ASSIGN_OR_RETURN(*report.mutable_trial(), driver.RunTrial());
    report.mutable_trial()->set_run(assignment.run());
    report.mutable_trial()->set_node(options_.node);
    report.mutable_trial()->set_number(number);
    Report(report);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Inventory> Worker::RefreshInventory() {
  ASSIGN_OR_RETURN(v1::Inventory inventory, ExamineNode(options_.runner, options_.stacks));
  const absl::MutexLock lock(mutex_);
  if (!google::protobuf::util::MessageDifferencer::Equals(inventory, hello_.inventory())) {
    *hello_.mutable_inventory() = inventory;
    *outbox_.emplace_back().mutable_inventory() = inventory;
  }
  return inventory;
}

void Worker::Report(const v1::TrialReport& report) {
  for (const v1::Measurement& measurement : report.trial().measurements()) {
    LOG_IF(WARNING, IsFailure(measurement.status()))
        << measurement.benchmark().name() << ": " << measurement.message();
  }
  const absl::MutexLock lock(mutex_);
  const absl::Status spooled = spool_.Add(report);
  LOG_IF(WARNING, !spooled.ok()) << spooled.message() << "; keeping the trial in memory";
  *outbox_.emplace_back().mutable_trial() = report;
}

void Worker::SayIfReady() {
  if (!assignment_ && spool_.empty()) outbox_.emplace_back().mutable_ready();
}

}  // namespace gpugate
