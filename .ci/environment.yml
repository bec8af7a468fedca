# The linters, apart from the build environment so that users never download them.
name: gpugate-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - clang-22
  - shellcheck=0.11
  - buf=1.66
  - ruff=0
  # clang includes one of its headers in every CUDA file.
  - libcurand-dev=10.3
  - cuda-version=12.9
