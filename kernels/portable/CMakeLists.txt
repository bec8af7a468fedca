# Each kernel goes into the runner as machine code, as PTX and as source.
set(targets -gencode=arch=compute_80,code=compute_80)
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(architecture MATCHES "^([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 80)
    list(APPEND targets -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
  endif()
endforeach()
set(nvcc ${CMAKE_CUDA_COMPILER} -std=c++17 -I${PROJECT_SOURCE_DIR})
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND nvcc -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()
if(CMAKE_COMPILE_WARNING_AS_ERROR)
  list(APPEND nvcc -Werror=all-warnings)
endif()

set(headers ${CMAKE_CURRENT_SOURCE_DIR}/shapes.h ${CMAKE_CURRENT_SOURCE_DIR}/tiles.h)
set(files ${headers})
foreach(kernel attention gemm scalar)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${kernel}.cu)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${kernel})
  add_custom_command(OUTPUT ${out}.ptx ${out}.fatbin DEPENDS ${source} ${headers} VERBATIM
    COMMAND ${nvcc} -ptx -arch=compute_80 ${source} -o ${out}.ptx
    COMMAND ${nvcc} -fatbin ${targets} ${source} -o ${out}.fatbin)
  list(APPEND files ${source} ${out}.ptx ${out}.fatbin)
endforeach()

gpugate_folder(. LINKS gpugate_kernels_libraries)
gpugate_embed(gpugate_kernels_portable EmbeddedFile ${files})
