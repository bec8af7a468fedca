# Everything that needs no coordinator.
gpugate_library(gpugate_node
  SOURCES child_process.cc environment.cc runner_process.cc spool.cc survey.cc trial_driver.cc
          worker.cc
  LINKS gpugate_common)

gpugate_library(gpugate_agent SOURCES agent.cc LINKS gpugate_node gpugate_grpc)

gpugate_program(gpugate-agent SOURCES main.cc LINKS gpugate_agent gpugate_program_support)
