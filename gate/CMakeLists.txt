gpugate_folder(. LINKS gpugate_common_model)
