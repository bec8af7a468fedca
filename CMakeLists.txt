cmake_minimum_required(VERSION 3.28)
project(gpugate VERSION 0.1.0 LANGUAGES CXX)

option(GPUGATE_BUNDLE_LIBRARIES "Ship the shared libraries that gpugate needs beside it" OFF)
option(BUILD_TESTING "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Machine code for Volta to Blackwell. The PTX serves only later GPUs, whose drivers can read it.
set(CMAKE_CUDA_ARCHITECTURES "70-real;75-real;80-real;86-real;89-real;90;100-real;120-real"
    CACHE STRING "GPU architectures to build for")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)

# A dependency asks for this later. Unless it is set first, a second configuration rebuilds it all.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(inja 3.5 CONFIG REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(re2 CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS json)
find_package(CUDAToolkit REQUIRED)
# Only the header: the package's own target turns on zstd, and a resolver that needs libanl.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h REQUIRED)
find_path(CUTENSOR_INCLUDE_DIR cutensor.h REQUIRED)

include(cmake/Targets.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(kernels)
gpugate_precompile(precompiled_with_messages
                   HEADERS gpugate/v1/coordinator_service.pb.h LINKS gpugate_proto)
add_subdirectory(gate)
add_subdirectory(formats)
add_subdirectory(agent)
add_subdirectory(coordinator)
add_subdirectory(cli)

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
