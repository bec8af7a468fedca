set(parsers gpugate_import gpugate_node gpugate_policy_file)

if(GPUGATE_SANITIZER STREQUAL "fuzz")
  # The rest of the coordinator would only lengthen the build.
  gpugate_program(fuzz-parser
    SOURCES parsers.cc ${PROJECT_SOURCE_DIR}/coordinator/scheduler/cron.cc
            ${PROJECT_SOURCE_DIR}/coordinator/selectors.cc
    LINKS ${parsers} GTest::gmock -fsanitize=fuzzer)
endif()

gpugate_test(fuzz_corpus_test SOURCES corpus_test.cc parsers.cc LINKS ${parsers} gpugate_fleet)
target_compile_definitions(fuzz_corpus_test PRIVATE
  GPUGATE_FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

add_library(tsan_mutex OBJECT EXCLUDE_FROM_ALL sanitizers/tsan_mutex.cc)
target_link_libraries(tsan_mutex PUBLIC absl::synchronization ${CMAKE_DL_LIBS})
if(GPUGATE_SANITIZER STREQUAL "tsan")
  target_link_libraries(unit_test PRIVATE tsan_mutex)
endif()
