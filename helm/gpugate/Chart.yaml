apiVersion: v2
name: gpugate
description: Is this driver, CUDA or library upgrade safe to roll out?
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [gpu, nvidia, cuda, nccl, benchmark]
annotations:
  licenses: Apache-2.0
