# Services beside batch jobs. The services' pools grow with their requests, and the jobs run on
# what is left, never on the same core.
policies:
  - policy: pools
    options: {headroom: 1.5}
    pools:
      web: {min_cpus: 4}
    rules:
      - name: daemons
        match: {namespace: kube-system}
        class: system_cores
      - name: databases
        match: {namespace: db, qos: Guaranteed}
        class: dedicated_cores
        align: numa
      - name: web
        match: {namespace: web}
        pool: web
      - name: batch
        match: {qos: BestEffort}
        class: reclaimed_cores
      - name: others
        # Any pod may give way, but none may take CPUs for itself.
        allow: {class: shared_cores|reclaimed_cores}
