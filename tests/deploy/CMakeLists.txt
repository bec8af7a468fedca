# These drive real servers, and wait on them more than they compute, so they are written in Python.
foreach(name archive chart daemons daily gpu_operator http large_fleet pages postgres
             rollout_chaos site_commands stacks webhooks workloads)
  add_test(NAME Deploy.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND sh -c "exec \"\${GPUGATE_TEST_TOOLS:?run scripts/test}/python\" -B ${name}_test.py -v")
  set_tests_properties(Deploy.${name} PROPERTIES TIMEOUT 900 COST 60
    ENVIRONMENT "GPUGATE_BUILD=${PROJECT_BINARY_DIR};GPUGATE_CPACK=${CMAKE_CPACK_COMMAND};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
