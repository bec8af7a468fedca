apiVersion: 1
providers:
  - name: gpugate
    folder: gpugate
    type: file
    options:
      path: /etc/gpugate/dashboards
