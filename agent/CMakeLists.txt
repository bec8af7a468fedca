gpugate_folder(trials LINKS gpugate_common_model re2::re2)
gpugate_folder(inventory LINKS gpugate_agent_trials)
gpugate_folder(doctor LINKS gpugate_agent_inventory)
gpugate_folder(daemon LINKS gpugate_agent_doctor gpugate_common_rpc)
gpugate_folder(workloads LINKS gpugate_agent_inventory gpugate_formats_readers OpenSSL::Crypto)

gpugate_program(gpugate-agent SOURCES main.cc LINKS gpugate_agent_daemon)
gpugate_program(gpugate-workload SOURCES workloads/main.cc LINKS gpugate_agent_workloads)

# It is loaded into users' programs, so it takes no sanitizer and no library but C's.
add_library(gpugate-audit MODULE workloads/audit/audit.cc)
target_link_libraries(gpugate-audit PRIVATE gpugate_options)
target_compile_options(gpugate-audit PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(gpugate-audit PRIVATE -fno-sanitize=all)
set_target_properties(gpugate-audit PROPERTIES UNITY_BUILD OFF
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpugate)
if(GPUGATE_BUNDLE_LIBRARIES)
  add_custom_command(TARGET gpugate-audit POST_BUILD VERBATIM
                     COMMAND ${PATCHELF} --remove-rpath $<TARGET_FILE:gpugate-audit>)
endif()
add_dependencies(gpugate-workload gpugate-audit)
