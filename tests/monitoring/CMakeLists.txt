foreach(name configuration upgrade)
  add_test(NAME Monitoring.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND sh -c "exec \"\${GPUGATE_TEST_TOOLS:?run scripts/test}/python\" -B ${name}_test.py")
  set_tests_properties(Monitoring.${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT "GPUGATE_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/deploy")
endforeach()
