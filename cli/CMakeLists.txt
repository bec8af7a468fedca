gpugate_library(gpugate_report
  SOURCES report/findings_text.cc report/inventory_text.cc report/json.cc report/nodes_text.cc
          report/results_csv.cc report/results_text.cc report/table.cc report/values.cc
          report/verdict_text.cc
  LINKS gpugate_common)

gpugate_program(gpugate
  SOURCES client.cc command.cc live_gate.cc local_node.cc main.cc private_fleet.cc progress.cc
          commands/baseline.cc commands/bench.cc commands/cancel.cc commands/check.cc
          commands/doctor.cc commands/gate.cc commands/inventory.cc commands/nodes.cc
          commands/results.cc commands/run.cc commands/runs.cc
  LINKS gpugate_agent gpugate_coordinator gpugate_program_support gpugate_report)
