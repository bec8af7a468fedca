gpugate_folder(readers LINKS gpugate_common_model re2::re2)
gpugate_folder(reports LINKS gpugate_common_model)
