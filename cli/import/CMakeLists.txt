gpugate_library(gpugate_import
  SOURCES csv_records.cc nccl_log.cc nccl_results.cc numbers.cc result_files.cc result_rows.cc
          results_csv.cc text_file.cc
  LINKS gpugate_program_support re2::re2)
