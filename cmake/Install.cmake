# With GPUGATE_BUNDLE_LIBRARIES, the installed tree runs from any folder and needs only glibc.

set(programs gpugate gpugate-coordinator gpugate-agent gpugate-runner)
add_custom_target(programs DEPENDS ${programs})

install(FILES LICENSE README.md DESTINATION share/doc/gpugate)
install(DIRECTORY docs DESTINATION share/doc/gpugate)

if(NOT GPUGATE_BUNDLE_LIBRARIES)
  install(TARGETS ${programs})
  return()
endif()

foreach(program IN LISTS programs)
  install(PROGRAMS $<TARGET_FILE:${program}> DESTINATION bin)
endforeach()
install(CODE "
  set(PROGRAMS ${programs})
  list(TRANSFORM PROGRAMS PREPEND \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/\")
  set(DESTINATION \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/gpugate\")
  set(MODE COPY)
  set(OPENBLAS \"${OPENBLAS_LIBRARY}\")
  set(PATCHELF \"${PATCHELF}\")
  set(CMAKE_STRIP \"${CMAKE_STRIP}\")
  execute_process(COMMAND \${CMAKE_STRIP} \${PROGRAMS} COMMAND_ERROR_IS_FATAL ANY)
  include(\"${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake\")")
