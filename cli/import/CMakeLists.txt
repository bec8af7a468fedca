gpugate_library(gpugate_import
  SOURCES csv_records.cc numbers.cc result_files.cc result_rows.cc results_csv.cc text_file.cc
  LINKS gpugate_program_support)
