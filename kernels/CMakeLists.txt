# gpugate_folder, with the folder's .cu files too. Those hold only kernels and their launchers,
# because nvcc parses them once per architecture.
function(gpugate_cuda_folder folder)
  gpugate_folder(${folder} ${ARGN})
  file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.cu)
  target_sources(gpugate_kernels_${folder} PRIVATE ${kernels})
  set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                    SKIP_PRECOMPILE_HEADERS ON)
endfunction()

gpugate_cuda_folder(cuda LINKS gpugate_common_model gpugate_kernels_libraries CUDA::cudart_static)
gpugate_cuda_folder(data LINKS gpugate_kernels_cuda)
gpugate_cuda_folder(collectives LINKS gpugate_kernels_data)
# In a batch, gcc takes these two for headers, and objects to members of file-local types.
gpugate_folder(libraries ALONE cusparselt.cc cutensor.cc
               LINKS gpugate_kernels_collectives ${CMAKE_DL_LIBS})
target_include_directories(gpugate_kernels_libraries SYSTEM PUBLIC ${NCCL_INCLUDE_DIR}
                           ${CUDNN_INCLUDE_DIR} PRIVATE ${CUTENSOR_INCLUDE_DIR})
add_subdirectory(compiled)
gpugate_cuda_folder(products LINKS gpugate_kernels_runner)
gpugate_cuda_folder(attention LINKS gpugate_kernels_runner)
gpugate_cuda_folder(benchmarks
  LINKS gpugate_kernels_attention gpugate_kernels_compiled gpugate_kernels_products)
# Benchmarks call the runner's harness, and its session calls them.
gpugate_folder(runner LINKS gpugate_kernels_benchmarks)

gpugate_program(gpugate-runner SOURCES runner/main.cc LINKS gpugate_kernels_runner)
gpugate_hide_build_environment(gpugate-runner)
