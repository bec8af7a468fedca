gpugate_test(import_test SOURCES nccl_log_test.cc LINKS gpugate_import)
