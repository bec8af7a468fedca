set(parsers gpugate_agent_daemon gpugate_coordinator_access gpugate_coordinator_schedules
            gpugate_formats_readers)

if(GPUGATE_SANITIZER STREQUAL "fuzz")
  gpugate_program(fuzz-parser SOURCES parsers.cc LINKS ${parsers} GTest::gmock -fsanitize=fuzzer)
endif()

gpugate_test(fuzz_corpus_test SOURCES corpus_test.cc parsers.cc LINKS ${parsers})
target_compile_definitions(fuzz_corpus_test PRIVATE
  GPUGATE_FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

add_library(tsan_mutex OBJECT EXCLUDE_FROM_ALL sanitizers/tsan_mutex.cc)
set_target_properties(tsan_mutex PROPERTIES UNITY_BUILD OFF)
target_link_libraries(tsan_mutex PUBLIC absl::synchronization ${CMAKE_DL_LIBS})
if(GPUGATE_SANITIZER STREQUAL "tsan")
  target_link_libraries(agent_test PRIVATE tsan_mutex)
  target_link_libraries(coordinator_test PRIVATE tsan_mutex)
endif()
