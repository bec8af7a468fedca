# What scripts/test-real-systems needs from conda-forge. It installs them on first use.
name: gpugate-real-systems
channels:
  - conda-forge
  - nodefaults
dependencies:
  - buildah
  - crun
  - netavark
  - kubernetes-node=1.34
