gpugate_library(gpugate_exporter SOURCES exporter.cc LINKS gpugate_store prometheus-cpp::core)
