#ifndef GPUGATE_TESTS_SUPPORT_STORED_FLEET_H_
#define GPUGATE_TESTS_SUPPORT_STORED_FLEET_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "common/base/timestamps.h"
#include "coordinator/metrics/exporter.h"
#include "tests/support/test_database.h"

namespace gpugate {

// A real store and registry, filled without agents. Its clock moves only when told.
class StoredFleet {
 public:
  explicit StoredFleet(const std::filesystem::path& folder)
      : store(OpenStore(folder).value()), registry(Registry::Open(*store, clocks).value()) {}

  static absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::filesystem::path& folder) {
    const std::optional<PostgresAddress> server = FreshTestServer();
    return server ? Store::Open(*server) : Store::Open(folder / kDatabaseFile);
  }

  std::unique_ptr<Exporter> NewExporter(bool everything = false) const {
    return std::make_unique<Exporter>(
        *store, *registry, Exporter::Options{.export_everything = everything, .clocks = clocks});
  }

  void Attach(const std::string& node, const v1::Inventory& inventory) const {
    v1::Hello hello;
    hello.set_node(node);
    hello.set_agent_id(node);
    *hello.mutable_inventory() = inventory;
    CHECK_OK(registry->Attach(hello, link));
  }

  int CreateRun(const std::vector<std::string>& nodes, int trials,
                const std::string& suite = "quick") const {
    v1::RunSpec spec;
    spec.set_suite(suite);
    spec.set_trials(trials);
    std::vector<v1::Task> tasks(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      tasks[i].set_node(nodes[i]);
      tasks[i].set_state(v1::RUN_STATE_QUEUED);
    }
    return store->CreateRun(spec, tasks, actor()).value();
  }

  void Report(int run, const std::string& node, int number, const v1::Trial& measured) const {
    v1::TrialReport report;
    report.set_run_key(store->GetTask(run, node).value().value_or(Store::TaskRecord()).run_key);
    v1::Trial& trial = *report.mutable_trial() = measured;
    trial.set_run(run);
    trial.set_node(node);
    trial.set_number(number);
    *trial.mutable_start_time() = ToTimestamp(now);
    CHECK_EQ(store->AddTrial(node, report, now).value().rejection, "");
  }

  void Accept(int run) const {
    v1::AcceptBaselineRequest request;
    request.set_run(run);
    request.set_name("default");
    std::vector<std::string> nodes;
    for (const v1::Run found = store->GetRun(run).value(); const v1::Task& task : found.tasks())
      nodes.push_back(task.node());
    CHECK(!store->AcceptBaseline(request, nodes, actor()).value().empty());
  }

  Actor actor() const { return {.name = "test", .time = now}; }

  struct Link : AgentLink {
    void Send(v1::AttachResponse /*message*/) override {}
    void Close(const absl::Status& /*reason*/) override {}
    bool IsKeptWaiting() const override { return false; }
  };

  absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  const Clocks clocks = {.wall = [this] { return now; }};
  const std::shared_ptr<Link> link = std::make_shared<Link>();
  const std::unique_ptr<Store> store;
  const std::unique_ptr<Registry> registry;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_STORED_FLEET_H_
