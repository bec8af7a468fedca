# The real servers and tools that the tests run against. scripts/test installs them on first use.
name: gpugate-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - prometheus
  - kubernetes-helm
  - kubernetes-client
  - kubernetes-server
  - etcd
