#include "tests/benchmarks/load_agents.h"

#include <deque>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "agent/daemon/backoff.h"
#include "common/base/steady_time.h"
#include "common/rpc/channel.h"
#include "common/rpc/liveness.h"
#include "gpugate/v1/agent_service.grpc.pb.h"
#include "tests/support/recording.h"

namespace gpugate {
namespace {

constexpr int kGpus = 8;
// A real node takes ten seconds over a trial, and these take no time. More at once would only
// queue.
constexpr int kMostReporting = 1000;

std::string Uuid(int node, int gpu) {
  return absl::StrFormat("GPU-%08x-%04x-4000-8000-000000000000", node, gpu);
}

// What a real trial has, and a recording lacks.
void AddDetails(v1::Measurement& measurement, int variation) {
  const std::string& name = measurement.benchmark().name();
  v1::Conditions& conditions = *measurement.mutable_conditions();
  conditions.set_sm_clock_mhz(1980);
  conditions.set_memory_clock_mhz(3201);
  conditions.set_pcie_width(16);
  if (name.starts_with("launch/") || name.starts_with("driver/")) {
    for (int i = 0; i < measurement.samples_size(); ++i)
      conditions.add_host_paces(1e-4F *
                                (1 + (static_cast<float>((variation + i) * 7919 % 1009) / 1e5F)));
  }
  conditions.set_temperature_celsius(35 + (variation * 7 % 20));
  conditions.set_power_watts(120 + (variation * 37 % 400));
  if (!name.starts_with("gemm/") && !name.starts_with("conv/") && !name.starts_with("attention/") &&
      !name.starts_with("fft/"))
    return;
  measurement.mutable_fingerprint()->set_digest(std::hash<std::string>()(name));
  measurement.mutable_fingerprint()->set_error(0.001F);
}

// Each recorded benchmark of a GPU on every GPU, and collectives on all of them together. The GPUs
// are named by their numbers.
std::vector<v1::Trial> WholeNodeTrials(const std::string& recording) {
  const std::vector<v1::Trial> recorded = LoadRecording(recording);
  std::vector<v1::Trial> trials(recorded.size());
  for (size_t i = 0; i < trials.size(); ++i) {
    for (int gpu = 0; gpu < kGpus; ++gpu) {
      trials[i].add_gpus()->set_model("NVIDIA H100 80GB HBM3");
      for (const v1::Measurement& measurement :
           recorded[(i + gpu) % recorded.size()].measurements()) {
        const bool is_collective = measurement.benchmark().name().starts_with("nccl/");
        if (gpu > 0 && (is_collective || measurement.gpus().empty())) continue;
        v1::Measurement& copy = *trials[i].add_measurements() = measurement;
        if (copy.gpus().empty()) continue;
        copy.clear_gpus();
        for (int each = gpu; each < (is_collective ? kGpus : gpu + 1); ++each)
          copy.add_gpus(std::string(1, static_cast<char>(each)));
        AddDetails(copy, trials[i].measurements_size());
      }
    }
  }
  return trials;
}

// About the size of that of a node with a toolkit and two Python environments.
v1::AttachRequest HelloOf(int node, int driver) {
  v1::AttachRequest message;
  v1::Hello& hello = *message.mutable_hello();
  hello.set_node(absl::StrFormat("gpu-%05d", node));
  hello.set_agent_id(hello.node());
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    v1::Gpu& added = *hello.mutable_inventory()->add_gpus();
    added.set_uuid(Uuid(node, gpu));
    added.set_model("NVIDIA H100 80GB HBM3");
  }
  v1::Stack& usual = *hello.mutable_inventory()->mutable_default_stack();
  usual.set_name("default");
  (*usual.mutable_versions())["driver"] = std::to_string(driver);
  for (int stack = 0; stack < 4; ++stack) {
    v1::InstalledStack& installed = *hello.mutable_inventory()->add_stacks();
    for (int library = 0; library < 16; ++library)
      installed.add_libraries()->set_path(std::string(250, 'x'));
  }
  return message;
}

}  // namespace

class LoadAgents::Stream : public grpc::ClientBidiReactor<v1::AttachRequest, v1::AttachResponse> {
 public:
  Stream(LoadAgents& all, int node)
      : all_(all),
        node_(node),
        stub_(v1::AgentService::NewStub(OpenChannel(all.endpoint_, all.secrets_))) {
    PresentToken(all.secrets_, context_);
    stub_->async()->Attach(&context_, this);
    AddHold();
    Send(HelloOf(node, all.driver_));
    SayReady();
    StartRead(&incoming_);
    StartCall();
  }

  bool done() const { return done_; }
  void Cancel() { context_.TryCancel(); }

  void Send(const v1::AttachRequest& message) {
    Send(std::make_shared<v1::AttachRequest>(message));
  }

  void Send(std::shared_ptr<v1::AttachRequest> message) {
    const absl::MutexLock lock(mutex_);
    if (closed_) return;
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) StartWrite(outgoing_.front().get());
  }

  void BeginReportingIfThereIsRoom() {
    if (all_.reporting_ >= kMostReporting || !has_work_.exchange(false)) return;
    ++all_.reporting_;
    is_reporting_ = true;
    SendNextTrial();
  }

  void EndReporting() {
    if (is_reporting_.exchange(false)) --all_.reporting_;
  }

  void OnWriteDone(bool ok) override {
    const absl::MutexLock lock(mutex_);
    outgoing_.pop_front();
    if (ok && !outgoing_.empty()) StartWrite(outgoing_.front().get());
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      mutex_.lock();
      closed_ = true;
      mutex_.unlock();
      RemoveHold();
      return;
    }
    if (!std::exchange(registered_, true)) ++all_.registered_;
    if (incoming_.has_receipt()) ++all_.receipts_;
    if (incoming_.has_assignment()) {
      work_ = incoming_.assignment();
      has_work_ = true;
    }
    if (incoming_.has_receipt()) SendNextTrial();
    StartRead(&incoming_);
  }

  void OnDone(const grpc::Status& /*status*/) override {
    if (registered_) --all_.registered_;
    done_ = true;
  }

 private:
  void SayReady() {
    v1::AttachRequest message;
    message.mutable_ready();
    Send(message);
  }

  void SendNextTrial() {
    if (work_.trials().empty()) {
      EndReporting();
      SayReady();
      return;
    }
    const int number = *work_.trials().rbegin();
    work_.mutable_trials()->RemoveLast();
    const auto arena = std::make_shared<google::protobuf::Arena>();
    auto& message = *google::protobuf::Arena::Create<v1::AttachRequest>(arena.get());
    message.mutable_trial()->set_run_key(work_.run_key());
    v1::Trial& trial = *message.mutable_trial()->mutable_trial() =
        all_.trials_[(node_ + (8 * work_.run()) + number) % all_.trials_.size()];
    trial.set_run(work_.run());
    trial.set_number(number);
    trial.set_node(absl::StrFormat("gpu-%05d", node_));
    trial.mutable_start_time()->set_seconds(absl::ToUnixSeconds(absl::Now()));
    trial.mutable_stack()->set_name("default");
    (*trial.mutable_stack()->mutable_versions())["driver"] = std::to_string(all_.driver_);
    for (int gpu = 0; gpu < kGpus; ++gpu) trial.mutable_gpus(gpu)->set_uuid(Uuid(node_, gpu));
    for (v1::Measurement& measurement : *trial.mutable_measurements()) {
      for (std::string& gpu : *measurement.mutable_gpus()) gpu = trial.gpus(gpu[0]).uuid();
      if (all_.slowdown_ > 0 && measurement.benchmark().name().starts_with("gemm/"))
        SlowDown(measurement, all_.slowdown_);
    }
    Send(std::shared_ptr<v1::AttachRequest>(arena, &message));
  }

  LoadAgents& all_;
  const int node_;
  const std::unique_ptr<v1::AgentService::Stub> stub_;
  grpc::ClientContext context_;
  v1::AttachResponse incoming_;
  v1::Assignment work_;
  bool registered_ = false;
  std::atomic<bool> done_ = false;
  std::atomic<bool> has_work_ = false;
  std::atomic<bool> is_reporting_ = false;
  absl::Mutex mutex_;
  std::deque<std::shared_ptr<v1::AttachRequest>> outgoing_;
  bool closed_ = false;
};

struct LoadAgents::Agent {
  int node = 0;
  std::unique_ptr<Stream> stream;
  absl::Time started;
  absl::Time next;  // To connect, or to beat.
  Backoff backoff;
};

LoadAgents::LoadAgents(Endpoint endpoint, int count, const std::string& recording)
    : endpoint_(std::move(endpoint)),
      secrets_(LoadSecrets(endpoint_).value()),
      trials_(WholeNodeTrials(recording)),
      agents_(count) {
  for (int node = 0; node < count; ++node) agents_[node].node = node;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const absl::Time now = SteadyNow();
      for (Agent& agent : agents_) Tend(agent, now);
      absl::SleepFor(absl::Milliseconds(100));
    }
  });
}

LoadAgents::~LoadAgents() {
  thread_ = {};
  for (const Agent& agent : agents_) {
    if (agent.stream != nullptr) agent.stream->Cancel();
  }
  for (const Agent& agent : agents_) {
    while (agent.stream != nullptr && !agent.stream->done()) absl::SleepFor(absl::Milliseconds(1));
  }
}

void LoadAgents::Tend(Agent& agent, absl::Time now) {
  if (agent.stream != nullptr && agent.stream->done()) {
    agent.stream->EndReporting();
    agent.stream.reset();
    agent.next = now + agent.backoff.After(now - agent.started);
  }
  if (agent.stream != nullptr) agent.stream->BeginReportingIfThereIsRoom();
  if (now < agent.next) return;
  if (agent.stream == nullptr && !is_listening_) {
    agent.next = now + agent.backoff.After(absl::ZeroDuration());
    return;
  }
  agent.next = now + kHeartbeatInterval;
  if (agent.stream == nullptr) {
    agent.stream = std::make_unique<Stream>(*this, agent.node);
    agent.started = now;
    return;
  }
  v1::AttachRequest beat;
  beat.mutable_heartbeat();
  agent.stream->Send(beat);
}

}  // namespace gpugate
