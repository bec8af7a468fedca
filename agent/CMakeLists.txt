# Everything that needs no coordinator.
gpugate_library(gpugate_node
  SOURCES availability.cc child_process.cc config.cc environment.cc health.cc labels.cc lookout.cc
          runner_process.cc spool.cc stack_under_test.cc survey.cc trial_driver.cc worker.cc
          doctor/build_checks.cc doctor/check.cc doctor/deep.cc doctor/doctor.cc
          doctor/driver_checks.cc doctor/framework_checks.cc doctor/hardware_checks.cc
          doctor/library_checks.cc doctor/toolkit_checks.cc
          inventory/cuda_tables.cc inventory/elf.cc inventory/facts.cc inventory/frameworks.cc
          inventory/inventory.cc inventory/libraries.cc inventory/library_facts.cc
          inventory/loader.cc inventory/machine.cc inventory/packages.cc inventory/python.cc
          inventory/root.cc inventory/stacks.cc inventory/toolkits.cc inventory/version.cc
  LINKS gpugate_common gpugate_yaml re2::re2)

gpugate_library(gpugate_agent SOURCES agent.cc
                LINKS gpugate_node gpugate_grpc gpugate_program_support)

gpugate_program(gpugate-agent SOURCES main.cc LINKS gpugate_agent gpugate_program_support)
