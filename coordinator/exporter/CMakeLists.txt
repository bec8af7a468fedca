gpugate_library(gpugate_exporter
  SOURCES exporter.cc node_series.cc result_series.cc summary.cc
  LINKS gpugate_store prometheus-cpp::core)
