# All that `gpugate rollout` does to a cluster. Bind it to whoever runs rollouts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpugate-rollout
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, update]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list, update]}
  - {apiGroups: [nvidia.com], resources: [nvidiadrivers, gpuclusters], verbs: [list]}
