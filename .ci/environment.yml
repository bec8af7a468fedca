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
