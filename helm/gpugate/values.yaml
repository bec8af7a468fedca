# docs/kubernetes.md explains these. values.schema.json refuses any key that is not here.

image:
  # Where you pushed the images of helm/Containerfile, such as example.com/platform.
  registry: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They serve the stacks' images too.
  pullSecrets: []

# Unmodified images whose CUDA libraries every agent offers as named stacks.
#   - name: cuda-13.0
#     image: nvidia/cuda:13.0.1-cudnn-runtime-ubuntu24.04
#     paths: [/opt/nccl/lib]       # searched before the usual places
#     settings: {NCCL_ALGO: Ring}
stacks: []

# Your own programs, each in its own unmodified image. docs/workloads.md has the other keys.
#   - name: train
#     image: example.com/team/trainer:7
#     command: [python, train.py, --steps, "50"]
#     envFrom: [{secretRef: {name: hub-token}}]
#     volumes: [{mountPath: /data, persistentVolumeClaim: {claimName: data, readOnly: true}}]
#     resources: {limits: {memory: 64Gi}}
workloads: []

# As in the coordinator's schedules file.
#   - {name: nightly, cron: "0 3 * * *", suite: quick}
schedules: []

# As in a policy file. It applies to the verdicts of schedules.
policy: {}

rollout:
  # Let the coordinator drive rollouts through the GPU Operator. It then has the rights to change
  # every node and the ClusterPolicy, and to list every pod.
  enabled: false

pages:
  # Serve read-only pages and JSON on the coordinator's Service, behind its TLS and tokens.
  enabled: false
  port: 7422
  # Where browsers find them, such as https://gpugate.example.org. Dashboards and alerts link there.
  url: ""

# Who is told when a rollout stops or ends, and when a verdict changes. Each names a Secret with the
# key `url`, and with the key `secret` too if it is `signed`.
#   - {name: on-call, format: slack, existingSecret: slack-hook}
#   - {name: tickets, existingSecret: ticket-hook, signed: true}
#   - {name: inside, url: "https://hooks.internal/gpu", caSecret: internal-ca}  # no secret in the URL
webhooks: []

# Let OpenShift choose the pods' user. It is also on wherever Helm sees OpenShift's API.
openShift: false

tls:
  # A Secret with tls.crt and tls.key. Empty makes a certificate, once.
  existingSecret: ""
  # A Secret with ca.crt, for the agents. Empty means existingSecret, which GPU nodes can then read.
  caSecret: ""
  # More names and addresses for the certificate that the chart makes.
  extraHosts: []
  days: 3650

tokens:
  # A Secret whose key `tokens` is the coordinator's tokens file. Empty makes three tokens, once.
  existingSecret: ""
  # With it: Secrets whose key `token` is an agent's token, and a viewer's for `helm test`.
  agentSecret: ""
  viewerSecret: ""
  # Without it: more tokens, by their hashes.
  #   - {name: ci, role: operator, sha256: 9f86d081...}
  extra: []

coordinator:
  repository: gpugate-coordinator
  # More than one needs a database.
  replicas: 1
  # PostgreSQL, in place of the SQLite file in the volume below.
  database:
    # Such as postgresql://gpugate@db.example.org/gpugate, with no password.
    url: ""
    # A Secret with the key `password`.
    passwordSecret: ""
  # Empty leaves the coordinator's default, for both of these.
  retention: ""
  keepSamples: ""
  extraArgs: []
  persistence:
    size: 10Gi
    # The cluster's default if empty.
    storageClass: ""
  service:
    type: ClusterIP
    port: 7420
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  # Besides these, the coordinator tolerates gpugate/rollout.
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

agent:
  repository: gpugate-agent
  # Agents run where this label is "true". From 26.7, the GPU Operator turns this one off while it
  # changes a node's driver. Empty runs them on every node of nodeSelector.
  gpuNodeLabel: nvidia.com/gpu.deploy.client
  # Empty where NVIDIA's runtime is the default one. `nri` and `dra` do not use it.
  runtimeClassName: nvidia
  # Get the GPUs from the GPU Operator's NRI plugin.
  nri: false
  # Get the GPUs from NVIDIA's DRA driver, where the GPU Operator has a GPUCluster. The namespace
  # needs the label resource.kubernetes.io/admin-access=true.
  dra: false
  # Offer the node's Kubernetes labels to --nodes. It takes the right to get nodes.
  nodeLabels: true
  # Wait while a pod has GPUs on the node. It takes the right to list pods.
  yieldToPods: true
  # For NCCL across nodes. It needs the Pod Security level `privileged`.
  hostNetwork: false
  # What to ask of an RDMA device plugin, such as {rdma/hca: 1}.
  rdmaResources: {}
  sharedMemory: 2Gi
  # A folder on each node, owned by user 65532, that keeps the spool when the pod goes. It needs the
  # Pod Security level `privileged`.
  spoolHostPath: ""
  healthPort: 7422
  # Such as {NCCL_SOCKET_IFNAME: eth0}.
  env: {}
  extraArgs: []
  # A CPU limit would throttle the host-bound benchmarks.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  # Besides these, agents tolerate gpugate/rollout.
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

# For the Prometheus Operator, and for Grafana's sidecar.
serviceMonitor:
  enabled: false
  interval: 60s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may call the coordinator, besides the chart's own pods.
  clients: []
  # Those that may read its metrics. Empty means any pod.
  scrapers: []
  # Egress rules for a coordinator with rollouts, webhooks or a database. Empty means DNS, and to
  # anywhere, TCP ports 443 and 6443 for the first two and the database's port.
  egress: []
