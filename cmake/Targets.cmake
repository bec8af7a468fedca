# The settings that every target of the project shares.

add_library(gpugate_options INTERFACE)
target_include_directories(gpugate_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(gpugate_options INTERFACE ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(gpugate_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wnon-virtual-dtor
                            -Wno-missing-field-initializers>
  $<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets -Xcompiler=-Wall,-Wextra>)
target_link_options(gpugate_options INTERFACE LINKER:--as-needed)

# gpugate_library(NAME SOURCES ... LINKS ...)
function(gpugate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC gpugate_options ${arg_LINKS})
endfunction()

# gpugate_program(NAME SOURCES ... LINKS ...)
function(gpugate_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE gpugate_options ${arg_LINKS})
endfunction()

if(GPUGATE_BUNDLE_LIBRARIES)
  find_program(PATCHELF patchelf REQUIRED)
  find_library(OPENBLAS_LIBRARY libopenblas.so.0 REQUIRED)
endif()

# The build environment holds cuBLAS and NCCL for their headers, and its compiler puts it on every
# program's search path, where they would shadow the stack under test. This points a program at a
# folder of only the libraries that it needs.
function(gpugate_hide_build_environment target)
  if(GPUGATE_BUNDLE_LIBRARIES)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -DPROGRAMS=$<TARGET_FILE:${target}> -DMODE=LINK
              -DDESTINATION=${PROJECT_BINARY_DIR}/lib/gpugate -DOPENBLAS=${OPENBLAS_LIBRARY}
              -DPATCHELF=${PATCHELF} -DCMAKE_OBJDUMP=${CMAKE_OBJDUMP}
              -P ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
  endif()
endfunction()
