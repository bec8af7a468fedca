gpugate_library(gpugate_report
  SOURCES report/json.cc report/results_csv.cc report/results_text.cc report/table.cc
          report/values.cc report/verdict_text.cc
  LINKS gpugate_common)

gpugate_program(gpugate
  SOURCES client.cc command.cc live_gate.cc main.cc private_fleet.cc progress.cc
          commands/baseline.cc commands/bench.cc commands/cancel.cc commands/check.cc
          commands/gate.cc commands/nodes.cc commands/results.cc commands/run.cc commands/runs.cc
  LINKS gpugate_agent gpugate_coordinator gpugate_program_support gpugate_report)
