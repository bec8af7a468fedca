# With GPUGATE_BUNDLE_LIBRARIES, the installed tree runs from any folder and needs only glibc.

set(programs gpugate gpugate-coordinator gpugate-agent gpugate-runner gpugate-workload)
add_custom_target(programs DEPENDS ${programs})

install(FILES LICENSE README.md THIRD_PARTY.md DESTINATION share/doc/gpugate)
install(PROGRAMS $<TARGET_FILE:gpugate-audit> DESTINATION lib/gpugate)
install(DIRECTORY docs DESTINATION share/doc/gpugate)
# Side by side, as the chart's link to the dashboards needs.
install(DIRECTORY dashboards examples helm packaging/ci packaging/rollout packaging/slurm
                  packaging/systemd
        DESTINATION share/gpugate USE_SOURCE_PERMISSIONS)
install(FILES packaging/completions/gpugate.bash
        DESTINATION share/bash-completion/completions RENAME gpugate)
install(FILES packaging/completions/_gpugate DESTINATION share/zsh/site-functions)
install(FILES packaging/completions/gpugate.fish DESTINATION share/fish/vendor_completions.d)

if(GPUGATE_BUNDLE_LIBRARIES)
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
else()
  install(TARGETS ${programs})
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME gpugate-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
# Whoever unpacks it as root must not hand the programs to the builder's user id. From CMake 4.3.
set(CPACK_ARCHIVE_UID 0)
set(CPACK_ARCHIVE_GID 0)
include(CPack)
