gpugate_library(gpugate_rollout
  SOURCES engine.cc gpu_operator.cc ledger.cc plan.cc rollout.cc rollout_text.cc run_program.cc
          site_commands.cc kubernetes/in_cluster_api.cc kubernetes/kubectl.cc kubernetes/objects.cc
  LINKS gpugate_cli gpugate_node gpugate_rollout_proto OpenSSL::SSL)

target_sources(gpugate PRIVATE ../commands/kubernetes.cc ../commands/rollout.cc)
target_link_libraries(gpugate PRIVATE gpugate_rollout)
