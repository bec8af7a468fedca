gpugate_library(gpugate_report
  SOURCES report/findings_text.cc report/history_text.cc report/inventory_text.cc report/json.cc
          report/links_text.cc report/markup.cc report/nccl_table.cc
          report/nodes_text.cc report/plots.cc report/results_csv.cc
          report/results_text.cc report/table.cc report/values.cc report/verdict_html.cc
          report/verdict_junit.cc report/verdict_outline.cc report/verdict_text.cc
  LINKS gpugate_common)

add_subdirectory(import)

# What commands share.
gpugate_library(gpugate_cli
  SOURCES client.cc command.cc live_gate.cc progress.cc
  LINKS gpugate_grpc gpugate_policy_file gpugate_report)

gpugate_program(gpugate
  SOURCES local_node.cc main.cc private_fleet.cc run_flags.cc
          commands/audit.cc commands/backup.cc commands/credentials.cc commands/nccl.cc
          commands/schedule.cc
          commands/baseline.cc commands/bench.cc commands/cancel.cc commands/check.cc
          commands/compare.cc commands/convert.cc commands/doctor.cc commands/gate.cc
          commands/history.cc commands/import.cc commands/inventory.cc commands/nodes.cc
          commands/results.cc commands/run.cc commands/runs.cc commands/verdict.cc
  LINKS gpugate_agent gpugate_cli gpugate_coordinator gpugate_import)

add_subdirectory(rollout)
