# The settings that every target of the project shares.

add_library(gpugate_options INTERFACE)
target_include_directories(gpugate_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(gpugate_options INTERFACE ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(gpugate_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wnon-virtual-dtor
                            -Wno-missing-field-initializers>
  $<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets
                             -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>)
target_link_options(gpugate_options INTERFACE LINKER:--as-needed)

# Parsing these headers is half of the time that a file takes to compile, and to lint. Targets made
# after this call, in this folder and below, get them precompiled, with the headers that are named.
function(gpugate_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS")
  set(headers algorithm array chrono cmath deque filesystem functional iostream map memory optional
              set span string thread vector
              absl/log/log.h absl/status/status_macros.h absl/status/statusor.h
              absl/strings/str_cat.h absl/strings/str_format.h absl/strings/str_join.h
              absl/strings/str_split.h absl/synchronization/mutex.h absl/time/time.h
              google/protobuf/generated_enum_reflection.h google/protobuf/generated_message_bases.h
              google/protobuf/map_field.h google/protobuf/timestamp.pb.h ${arg_HEADERS})
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE gpugate_options protobuf::libprotobuf ${arg_LINKS})
  target_precompile_headers(${name} PRIVATE ${headers})
  set(GPUGATE_PRECOMPILED ${name} PARENT_SCOPE)
endfunction()

gpugate_precompile(precompiled)

# gpugate_library(NAME SOURCES ... LINKS ...)
function(gpugate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC gpugate_options ${arg_LINKS})
  target_precompile_headers(${name} REUSE_FROM ${GPUGATE_PRECOMPILED})
endfunction()

# gpugate_folder(FOLDER [ALONE file...] LINKS ...) makes the one library of a folder, from all of its
# sources but main.cc. That of agent/doctor is gpugate_agent_doctor. Files that are ALONE are left
# out of the batches, so that a program links their libraries only if it calls them.
function(gpugate_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ALONE;LINKS")
  get_filename_component(folder ${folder} ABSOLUTE)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  string(REPLACE / _ name gpugate/${path})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(REMOVE_ITEM sources ${folder}/main.cc)
  gpugate_library(${name} SOURCES ${sources} LINKS ${arg_LINKS})
  list(TRANSFORM arg_ALONE PREPEND ${folder}/)
  set_source_files_properties(${arg_ALONE} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# gpugate_embed(TARGET FUNCTION file...) builds the files into a target. FUNCTION(name) returns the
# bytes of one, by its name without the folder.
function(gpugate_embed target function)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded.cc)
  add_custom_command(OUTPUT ${source} DEPENDS ${ARGN} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DFUNCTION=${function} -DOUTPUT=${source} -P ${script})
  target_sources(${target} PRIVATE ${source})
endfunction()

# gpugate_program(NAME SOURCES ... LINKS ...)
function(gpugate_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE gpugate_options ${arg_LINKS})
  target_precompile_headers(${name} REUSE_FROM ${GPUGATE_PRECOMPILED})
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
