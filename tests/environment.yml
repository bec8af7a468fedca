# The real servers and tools that the tests run against. scripts/test installs them on first use.
name: gpugate-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - prometheus=2
  - kubernetes-helm=4
  - kubernetes-client=1.34
  - kubernetes-server=1.34
  - etcd=3
  - postgresql=18
  - python=3.13
  - pyyaml=6
