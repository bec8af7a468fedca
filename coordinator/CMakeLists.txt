gpugate_library(gpugate_gate
  SOURCES gate/cohort_judgement.cc gate/coverage.cc gate/explain.cc gate/judge.cc gate/pairing.cc
          gate/policy.cc gate/side.cc gate/stack_changes.cc gate/statistics.cc
  LINKS gpugate_common)
target_include_directories(gpugate_gate SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

# Everything that knows nothing of gRPC.
gpugate_library(gpugate_fleet
  SOURCES coordinator.cc exporter/exporter.cc gatekeeper.cc history.cc run_selection.cc
          scheduler/registry.cc scheduler/scheduler.cc selectors.cc
          store/baselines.cc store/database.cc store/imports.cc store/schema.cc store/store.cc
  LINKS gpugate_gate SQLite3::SQLite3 prometheus-cpp::core absl::clock_interface)
target_include_directories(gpugate_fleet SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

gpugate_library(gpugate_coordinator
  SOURCES rpc/agent_service.cc rpc/coordinator_service.cc rpc/work_queue.cc server.cc
  LINKS gpugate_fleet gpugate_grpc gpugate_program_support gRPC::grpc++_reflection prometheus-cpp::pull)

gpugate_program(gpugate-coordinator SOURCES main.cc
                LINKS gpugate_coordinator gpugate_program_support)
