# Gathers the shared libraries that PROGRAMS and OPENBLAS need into DESTINATION, as links or as
# copies (MODE), and makes it the only folder that the programs search.
cmake_minimum_required(VERSION 3.28...4.4)

# DT_RPATH, not DT_RUNPATH: a stack's own libstdc++ or protobuf must not replace gpugate's.
function(search_only folder)
  execute_process(COMMAND ${PATCHELF} --force-rpath --set-rpath ${folder} ${PROGRAMS}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

cmake_path(GET OPENBLAS PARENT_PATH environment)
search_only(${environment})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAMS} LIBRARIES ${OPENBLAS}
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so"
     RESOLVED_DEPENDENCIES_VAR libraries)

file(MAKE_DIRECTORY ${DESTINATION})
file(LOCK ${DESTINATION}/.lock)
foreach(library IN LISTS libraries OPENBLAS)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} source)
  if(MODE STREQUAL LINK)
    file(CREATE_LINK ${source} ${DESTINATION}/${name} SYMBOLIC)
  else()
    file(COPY_FILE ${source} ${DESTINATION}/${name})
    execute_process(COMMAND ${CMAKE_STRIP} --strip-unneeded ${DESTINATION}/${name}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
file(LOCK ${DESTINATION}/.lock RELEASE)
if(NOT MODE STREQUAL LINK)
  file(REMOVE ${DESTINATION}/.lock)
endif()

search_only("$ORIGIN/../lib/gpugate")
