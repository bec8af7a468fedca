# The .cu files hold only kernels and their launchers: nvcc parses them once per architecture.
gpugate_library(gpugate_device_code PLAIN
  SOURCES benchmarks/fma_kernel.cu benchmarks/gemm_reference_kernels.cu
          benchmarks/latency_kernels.cu benchmarks/memory_kernels.cu
          collectives/contribution_kernels.cu cuda/hold_kernel.cu data/random_kernels.cu
  LINKS CUDA::cudart_static)

gpugate_library(gpugate_kernels
  SOURCES benchmarks/collectives.cc benchmarks/fma.cc benchmarks/gemm.cc benchmarks/gemm_problem.cc
          benchmarks/host.cc benchmarks/launch.cc benchmarks/memory.cc benchmarks/startup.cc
          benchmarks/streams.cc benchmarks/transfer.cc collectives/transports.cc
          catalogue.cc cuda/device.cc cuda/handles.cc data/random_data.cc harness.cc
          libraries/cublaslt.cc libraries/driver.cc libraries/nccl.cc libraries/nvml.cc
          libraries/shared_library.cc probe.cc session.cc
  LINKS gpugate_common gpugate_device_code ${CMAKE_DL_LIBS})
target_include_directories(gpugate_kernels SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})

gpugate_program(gpugate-runner SOURCES runner_main.cc LINKS gpugate_kernels)
gpugate_hide_build_environment(gpugate-runner)
