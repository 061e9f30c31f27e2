# For the demo's node: replicas, annotations, and a pod that is too large.
apiVersion: apps/v1
kind: Deployment
metadata: {name: front, namespace: web}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - {name: main, resources: {requests: {cpu: 500m}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: pinned
  namespace: ml
  annotations: {berth.dev/align: numa}
spec:
  containers:
    - {name: main, resources: {limits: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 1, example.com/rdma: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: large, namespace: ml}
spec:
  containers:
    - {name: main, resources: {limits: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 16}}}
