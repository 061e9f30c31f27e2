apiVersion: v2
name: berth
description: A node agent that shows, checks and places CPUs, memory and devices
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [numa, gpu, topology, nri]
