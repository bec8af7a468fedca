add_subdirectory(portable)

# The .cu files hold only kernels and their launchers: nvcc parses them once per architecture.
gpugate_library(gpugate_device_code PLAIN
  SOURCES benchmarks/array_kernels.cu benchmarks/attention_reference_kernel.cu
          benchmarks/fma_kernel.cu benchmarks/latency_kernels.cu benchmarks/memory_kernels.cu
          benchmarks/pattern_kernels.cu collectives/contribution_kernels.cu cuda/hold_kernel.cu
          cuda/stamp_kernel.cu data/random_kernels.cu products/checksum_kernels.cu
  LINKS CUDA::cudart_static)

gpugate_library(gpugate_kernels
  SOURCES benchmarks/arrays.cc benchmarks/collectives.cc benchmarks/compiled.cc
          benchmarks/convolution.cc benchmarks/driver_calls.cc benchmarks/fma.cc benchmarks/gemm.cc
          benchmarks/host.cc benchmarks/launch.cc benchmarks/math_libraries.cc benchmarks/memory.cc
          benchmarks/offload.cc benchmarks/patterns.cc benchmarks/startup.cc benchmarks/streams.cc
          benchmarks/transfer.cc catalogue.cc ceilings.cc collectives/transports.cc
          cuda/cycle_counter.cc cuda/device.cc cuda/handles.cc cuda/lanes.cc data/random_data.cc
          data/tensor.cc harness.cc libraries/cublaslt.cc libraries/cudnn.cc libraries/cufft.cc
          libraries/cusparselt.cc libraries/cutensor.cc libraries/driver.cc libraries/nccl.cc
          libraries/nvml.cc libraries/nvml_watch.cc libraries/nvrtc.cc libraries/shared_library.cc
          portable/program.cc probe.cc products/problem.cc session.cc
  LINKS gpugate_common gpugate_device_code gpugate_embedded ${CMAKE_DL_LIBS})
target_include_directories(gpugate_kernels SYSTEM PUBLIC ${NCCL_INCLUDE_DIR}
                           PRIVATE ${CUDNN_INCLUDE_DIR} ${CUTENSOR_INCLUDE_DIR})
# In a batch, gcc takes these for headers, and objects to members of file-local types.
set_source_files_properties(libraries/cudnn.cc libraries/cusparselt.cc libraries/cutensor.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

gpugate_program(gpugate-runner SOURCES runner_main.cc LINKS gpugate_kernels)
gpugate_hide_build_environment(gpugate-runner)
