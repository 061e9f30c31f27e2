# Two replicas, each with CPUs of its own and a GPU of the recorded nodes in tests/data/nodes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer, namespace: ml}
spec:
  replicas: 2
  selector: {matchLabels: {app: trainer}}
  template:
    metadata: {labels: {app: trainer}}
    spec:
      containers:
        - name: main
          image: trainer
          resources:
            limits: {cpu: 4, memory: 256Mi, example.com/gpu: 1}
