# Messages and services are separate libraries, so that the runner never links gRPC.

add_library(gpugate_proto STATIC
  gpugate/packed/v1/packed.proto
  gpugate/runner/v1/runner.proto
  gpugate/v1/agent_service.proto
  gpugate/v1/analysis.proto
  gpugate/v1/catalogue.proto
  gpugate/v1/coordinator_service.proto
  gpugate/v1/finding.proto
  gpugate/v1/fleet.proto
  gpugate/v1/inventory.proto
  gpugate/v1/policy.proto
  gpugate/v1/reports.proto
  gpugate/v1/schedule.proto
  gpugate/v1/stack.proto
  gpugate/v1/trial.proto
  gpugate/v1/verdict.proto)
protobuf_generate(TARGET gpugate_proto LANGUAGE cpp IMPORT_DIRS .)
target_include_directories(gpugate_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpugate_proto PUBLIC protobuf::libprotobuf)

add_library(gpugate_grpc STATIC gpugate/v1/agent_service.proto gpugate/v1/coordinator_service.proto)
protobuf_generate(TARGET gpugate_grpc LANGUAGE grpc IMPORT_DIRS .
                  GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
                  PLUGIN protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
target_link_libraries(gpugate_grpc PUBLIC gpugate_proto gRPC::grpc++)

# Agents and runners know nothing of rollouts.
add_library(gpugate_rollout_proto STATIC
  gpugate/v1/event.proto gpugate/v1/rollout.proto gpugate/v1/rollout_service.proto)
protobuf_generate(TARGET gpugate_rollout_proto LANGUAGE cpp IMPORT_DIRS .)
target_link_libraries(gpugate_rollout_proto PUBLIC gpugate_proto)

add_library(gpugate_rollout_grpc STATIC gpugate/v1/rollout_service.proto)
protobuf_generate(TARGET gpugate_rollout_grpc LANGUAGE grpc IMPORT_DIRS .
                  GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
                  PLUGIN protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
target_link_libraries(gpugate_rollout_grpc PUBLIC gpugate_rollout_proto gRPC::grpc++)

foreach(library gpugate_proto gpugate_grpc gpugate_rollout_proto gpugate_rollout_grpc)
  set_target_properties(${library} PROPERTIES COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD OFF)
  target_link_libraries(${library} PRIVATE gpugate_options)
  target_compile_options(${library} PRIVATE -w)
  target_precompile_headers(${library} REUSE_FROM ${GPUGATE_PRECOMPILED})
endforeach()
