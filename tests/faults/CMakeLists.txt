add_library(fault_shim MODULE shim.cc)
target_link_libraries(fault_shim PRIVATE gpugate_options ${CMAKE_DL_LIBS})
# It runs before a sanitizer has started.
target_compile_options(fault_shim PRIVATE -fno-sanitize=all)

gpugate_python_test(Faults faults_test.py)
gpugate_python_test(Failover failover_test.py)
