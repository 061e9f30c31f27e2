# Brings out the metrics that a default config has no series for.
export_labels: [app]
export_annotations: ['kubernetes\.io/config\.source']
# Its verdict does not depend on which pods are running.
profiles:
  - {name: too-many, count: 1024}
