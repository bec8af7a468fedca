// The part of Store that takes in results from files.

#include <algorithm>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "boost/hash2/sha2.hpp"
#include "common/results.h"
#include "coordinator/store/store.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace gpugate {
namespace {

// Of what was measured, whatever the run was numbered in its file.
std::string Digest(const v1::Results& run) {
  boost::hash2::sha2_256 hash;
  for (v1::Trial trial : run.trials()) {
    trial.clear_run();
    std::string bytes;
    {
      google::protobuf::io::StringOutputStream stream(&bytes);
      google::protobuf::io::CodedOutputStream coded(&stream);
      coded.SetSerializationDeterministic(true);
      if (!trial.SerializeToCodedStream(&coded)) continue;
    }
    hash.update(bytes.data(), bytes.size());
  }
  return "import:" + to_string(hash.result());
}

}  // namespace

absl::StatusOr<v1::ImportRunsResponse> Store::ImportRuns(const v1::ImportRunsRequest& request,
                                                         absl::Time now) {
  const absl::MutexLock lock(mutex_);
  v1::ImportRunsResponse response;
  RETURN_IF_ERROR(database_.Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) -> absl::Status {
    for (const v1::Results& run : request.runs()) {
      ASSIGN_OR_RETURN(*response.add_runs(), ImportRun(run, now));
    }
    return absl::OkStatus();
  }));
  return response;
}

absl::StatusOr<v1::ImportedRun> Store::ImportRun(const v1::Results& run, absl::Time now) {
  const std::string key = Digest(run);
  ASSIGN_OR_RETURN(int id, database_.QueryInt("SELECT id FROM runs WHERE run_key = ?", {key}));
  v1::ImportedRun imported;
  imported.set_id(id);
  if (id != 0) return imported;

  std::map<std::string, std::vector<const v1::Trial*>> trials_by_node;
  v1::RunSpec spec;
  spec.set_suite(kImportedSuite);
  spec.set_stack(run.trials(0).stack().name());
  for (const v1::Trial& trial : run.trials()) {
    auto& trials = trials_by_node[trial.node()];
    trials.push_back(&trial);
    spec.set_trials(std::max(spec.trials(), static_cast<int>(trials.size())));
  }
  ASSIGN_OR_RETURN(id, InsertRun(spec, key, now));
  for (const auto& [name, trials] : trials_by_node) {
    v1::Node node;
    node.set_name(name);
    RETURN_IF_ERROR(
        database_.Execute("INSERT INTO nodes VALUES (?, ?) ON CONFLICT DO NOTHING", {name, &node}));
    RETURN_IF_ERROR(database_.Execute("INSERT INTO tasks (run, node, state) VALUES (?, ?, ?)",
                                      {id, name, v1::RUN_STATE_DONE}));
    int number = 0;
    for (const v1::Trial* source : trials) {
      v1::Trial trial = *source;
      trial.set_run(id);
      trial.set_number(++number);
      RETURN_IF_ERROR(InsertTrial(trial, spec.trials()).status());
    }
  }
  imported.set_id(id);
  imported.set_added(true);
  return imported;
}

}  // namespace gpugate
