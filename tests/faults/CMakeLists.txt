add_library(fault_shim MODULE shim.cc)
target_link_libraries(fault_shim PRIVATE gpugate_options ${CMAKE_DL_LIBS})
# It runs before a sanitizer has started.
target_compile_options(fault_shim PRIVATE -fno-sanitize=all)

add_test(NAME FaultsTest
         COMMAND sh -c "\"$GPUGATE_TEST_TOOLS/python\" -B \"$@\"" -
                 ${CMAKE_CURRENT_SOURCE_DIR}/faults_test.py ${PROJECT_BINARY_DIR})
set_tests_properties(FaultsTest PROPERTIES TIMEOUT 600)
