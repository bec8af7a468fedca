find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

add_library(replay_script STATIC replay/script.proto)
protobuf_generate(TARGET replay_script LANGUAGE cpp IMPORT_DIRS .
                  PROTOC_OUT_DIR ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(replay_script SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(replay_script PUBLIC protobuf::libprotobuf)
set_target_properties(replay_script PROPERTIES COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD OFF)

gpugate_library(recordings SOURCES support/recording.cc LINKS gpugate_common_model)
target_compile_definitions(recordings PUBLIC GPUGATE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

gpugate_library(gate_simulation SOURCES support/fleet_history.cc support/gate_simulation.cc
                        support/reboot_cases.cc support/rebooted_fleet.cc
                LINKS gpugate_gate recordings)
gpugate_program(gate-accuracy SOURCES benchmarks/gate_accuracy.cc LINKS gate_simulation)
gpugate_program(fleet-accuracy SOURCES benchmarks/fleet_accuracy.cc LINKS gate_simulation)
gpugate_program(fill-fleet SOURCES benchmarks/fill_fleet.cc
                LINKS gate_simulation gpugate_coordinator_metrics)

gpugate_library(rollout_simulation SOURCES support/rollout_simulation.cc
                LINKS gate_simulation gpugate_coordinator_rollouts)
gpugate_program(rollout-accuracy SOURCES benchmarks/rollout_accuracy.cc LINKS rollout_simulation)

gpugate_program(replay-runner SOURCES replay/replay_runner.cc LINKS recordings replay_script)

# Optimised, since the pretend fleet shares the cores with the coordinator that is being timed.
gpugate_program(load SOURCES benchmarks/load.cc benchmarks/load_agents.cc
                LINKS gpugate_common_rpc test_support)
add_dependencies(load programs replay-runner)

# Tests are compiled far more often than they are run at length.
add_compile_options(-O0)
gpugate_precompile(precompiled_for_tests
                   HEADERS gmock/gmock.h gpugate/v1/coordinator_service.pb.h gtest/gtest.h
                   LINKS GTest::gmock gpugate_proto)

gpugate_library(test_support
  SOURCES support/programs.cc support/replay.cc support/testing.cc support/tree.cc
  LINKS gpugate_agent_doctor recordings replay_script GTest::gmock GTest::gtest_main)
target_compile_definitions(test_support PUBLIC
  GPUGATE_BIN="${PROJECT_BINARY_DIR}/bin" GPUGATE_REPLAY_RUNNER="$<TARGET_FILE:replay-runner>")

gpugate_program(exporter-benchmark SOURCES benchmarks/exporter_benchmark.cc
                LINKS gpugate_coordinator_metrics recordings GTest::gmock)

# gpugate_test(NAME [LABEL label] [FOLDER folder] [SOURCES ...] LINKS ...). A FOLDER stands for every
# source in it and below it.
function(gpugate_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;LABEL" "SOURCES;LINKS")
  if(arg_FOLDER)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS ${arg_FOLDER}/*.cc)
  endif()
  gpugate_program(${name} SOURCES ${arg_SOURCES} LINKS test_support ${arg_LINKS})
  add_dependencies(${name} programs replay-runner)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300 LABELS "${arg_LABEL}")
endfunction()

# gpugate_python_test(NAME SCRIPT), for tests that mostly drive the programs.
function(gpugate_python_test name script)
  add_test(NAME ${name}
           COMMAND sh -c "exec \"\${GPUGATE_TEST_TOOLS:?run scripts/test}/python\" -B \"$@\"" -
                   ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 COST 60
                       ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support)
endfunction()

gpugate_python_test(Layout layout_test.py)
gpugate_python_test(Released released/released_test.py)

gpugate_test(common_test FOLDER common LINKS gpugate_common_rpc)
gpugate_test(gate_test FOLDER gate LINKS gate_simulation)
gpugate_test(formats_test FOLDER formats LINKS gpugate_formats_readers gpugate_formats_reports)
gpugate_test(agent_test FOLDER agent LINKS gpugate_agent_daemon)
gpugate_test(coordinator_test FOLDER coordinator LINKS gpugate_coordinator_api rollout_simulation)
# The same tests on the other database, but for those that simulate whole fleets.
add_test(NAME CoordinatorOnPostgres
         COMMAND sh -c "exec \"\${GPUGATE_TEST_TOOLS:?run scripts/test}/python\" -B \"$@\"" -
                 ${CMAKE_CURRENT_SOURCE_DIR}/support/postgres.py $<TARGET_FILE:coordinator_test>
                 --gtest_brief=1 --gtest_filter=-*Accuracy*:WithheldEvidenceTest.*)
set_tests_properties(CoordinatorOnPostgres PROPERTIES TIMEOUT 900 COST 60)
gpugate_test(cli_test FOLDER cli LINKS gpugate_common_rpc re2::re2)

add_library(pretend_cudnn MODULE data/pretend_cudnn.cc)
set_target_properties(pretend_cudnn PROPERTIES OUTPUT_NAME cudnn SUFFIX .so.9)
target_link_options(pretend_cudnn PRIVATE LINKER:--build-id)

add_library(volta_only MODULE data/volta_only.cu)
set_target_properties(volta_only PROPERTIES CUDA_ARCHITECTURES 70-real)
target_link_libraries(volta_only PRIVATE gpugate_options)
add_dependencies(agent_test volta_only)
target_compile_definitions(agent_test PRIVATE
  GPUGATE_VOLTA_ONLY="$<TARGET_FILE:volta_only>" GPUGATE_BUILD_PREFIX="${CMAKE_PREFIX_PATH}"
  GPUGATE_NVCC="${CMAKE_CUDA_COMPILER}" GPUGATE_NVCC_VERSION="${CMAKE_CUDA_COMPILER_VERSION}"
  GPUGATE_GCC="${CMAKE_CXX_COMPILER}" GPUGATE_GCC_VERSION="${CMAKE_CXX_COMPILER_VERSION}")

gpugate_test(runner_test
  SOURCES kernels/collective_test.cc kernels/cycle_counter_test.cc kernels/nvml_test.cc
          kernels/recovery_test.cc kernels/reference_test.cc
  LINKS gpugate_kernels_runner)

target_compile_definitions(runner_test PRIVATE GPUGATE_NVCC="${CMAKE_CUDA_COMPILER}")

gpugate_test(gpu_test LABEL gpu SOURCES kernels/gpu_test.cc LINKS gpugate_kernels_runner)
gpugate_hide_build_environment(gpu_test)

add_subdirectory(deploy)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(monitoring)
