gpugate_library(gpugate_gate
  SOURCES gate/cohort_judgement.cc gate/coverage.cc gate/explain.cc gate/judge.cc gate/pairing.cc
          gate/policy.cc gate/side.cc gate/stack_changes.cc gate/statistics.cc gate/transports.cc
  LINKS gpugate_common)
target_include_directories(gpugate_gate SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

# What the coordinator knows.
gpugate_library(gpugate_store
  SOURCES run_selection.cc scheduler/registry.cc selectors.cc
          store/baselines.cc store/database.cc store/imports.cc store/nodes.cc store/restore.cc
          store/runs.cc store/schedules.cc store/schema.cc store/store.cc store/trials.cc
          store/upkeep.cc
  LINKS gpugate_gate SQLite3::SQLite3)

add_subdirectory(exporter)

# Everything else that knows nothing of gRPC.
gpugate_library(gpugate_fleet
  SOURCES backups.cc coordinator.cc gatekeeper.cc history.cc operations.cc queries.cc
          schedule_file.cc scheduled_gate.cc
          access/access.cc access/certificates.cc access/tokens.cc
          scheduler/cron.cc scheduler/group_trial.cc scheduler/groups.cc scheduler/links.cc
          scheduler/scheduler.cc scheduler/team.cc scheduler/timetable.cc
  LINKS gpugate_exporter gpugate_store gpugate_yaml OpenSSL::Crypto)

gpugate_library(gpugate_coordinator
  SOURCES rpc/agent_service.cc rpc/coordinator_service.cc rpc/work_queue.cc server.cc
  LINKS gpugate_fleet gpugate_grpc gpugate_program_support gRPC::grpc++_reflection
        prometheus-cpp::pull)

gpugate_program(gpugate-coordinator SOURCES main.cc LINKS gpugate_coordinator gpugate_policy_file)
