gpugate_folder(trials LINKS gpugate_common_model)
gpugate_folder(inventory LINKS gpugate_agent_trials re2::re2)
gpugate_folder(doctor LINKS gpugate_agent_inventory)
gpugate_folder(daemon LINKS gpugate_agent_doctor gpugate_common_rpc)

gpugate_program(gpugate-agent SOURCES main.cc LINKS gpugate_agent_daemon)
