# Everything that building and testing gpugate needs. The scripts install it on first use.
name: gpugate
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build tools. The old sysroot keeps the binaries running on glibc 2.28 and later.
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1
  - ccache=4
  - pkg-config
  - patchelf
  # Libraries
  - libgrpc=1.83
  - libprotobuf=7.35
  - libabseil=20260526
  - prometheus-cpp=1.3
  - libsqlite=3
  - cli11=2
  - cpp-httplib
  - icu
  - inja=3
  - libboost-devel=1
  - libcurl=8
  - libopenblas=0.3
  - libpq=18
  - nlohmann_json=3
  - openssl=3
  - pugixml=1
  - re2
  - yaml-cpp=0.8
  - zlib
  - zstd
  - gtest=1.17
  - gmock=1.17
  # CUDA. The runtime is linked statically; the rest supplies headers only.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-driver-dev
  - cuda-nvml-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcudnn-dev=9
  - libcufft-dev
  - cutensor=2
  - nccl=2
