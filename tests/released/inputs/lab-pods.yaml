# For the recorded nodes: a shared pod, a pinned one with devices, and one that is too large.
apiVersion: v1
kind: Pod
metadata: {name: shared, namespace: web}
spec:
  containers:
    - {name: main, resources: {requests: {cpu: 100m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pinned, namespace: ml}
spec:
  containers:
    - {name: main, resources: {limits: {cpu: 3, memory: 128Mi, example.com/gpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: large, namespace: ml}
spec:
  containers:
    - {name: main, resources: {limits: {cpu: 64, memory: 128Mi}}}
