# Alert rules for Prometheus 2.42 or later. Only findings of severity error page.
# A target is named by its `node` label if it has one, and otherwise by `instance`.
groups:
  # An upgrade gives the agent's pod a new address, and leaves a gap in its series. So `instance` is
  # dropped where `node` can stand for it, and the alerts outlast the gap: nobody is paged twice.
  - name: berth-findings
    rules:
      - alert: BerthErrorFinding
        expr: |
          max without (instance) (berth_findings{severity="error", node!=""})
            or berth_findings{severity="error", node=""}
        for: 2m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: &finding >-
            {{ or $labels.node $labels.instance }} has {{ $labels.kind }}
            {{- if $labels.pod }} in {{ $labels.namespace }}/{{ $labels.pod }}{{ end }}
            {{- if $labels.container }}/{{ $labels.container }}{{ end }}.
          runbook: docs/monitoring.md#bertherrorfinding
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#bertherrorfinding
          description: A pod's CPUs, memory or devices are not what it was promised. Run berth check on the node for the cause and the remedy.

      - alert: BerthWarningFinding
        expr: |
          max without (instance) (berth_findings{severity="warning", node!=""})
            or berth_findings{severity="warning", node=""}
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: *finding
          runbook: docs/monitoring.md#berthwarningfinding
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthwarningfinding
          description: A pod is placed badly or the node is at risk. Run berth check on the node for the cause and the remedy.

  - name: berth-agent
    rules:
      - alert: BerthAbsent
        expr: absent(up{job="berth"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no target in the job berth.
          runbook: docs/monitoring.md#berthabsent
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthabsent
          description: No node is being checked. Look at the scrape job's name and at the PodMonitor's labels.

      - alert: BerthDown
        expr: up{job="berth"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot be scraped.
          runbook: docs/monitoring.md#berthdown
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthdown
          description: The node's findings raise no alert, and if Berth enforces there, new containers start unpinned.

      - alert: BerthNotReady
        expr: berth_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} has no fresh list of pods.
          runbook: docs/monitoring.md#berthnotready
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthnotready
          description: The kubelet does not answer Berth, so the node's findings raise no alert.

      # Other sources depend on the kubelet's, whose loss is BerthNotReady.
      - alert: BerthSourceDown
        expr: berth_source_up == 0 unless ignoring (source) berth_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot read its source {{ $labels.source }}.
          runbook: docs/monitoring.md#berthsourcedown
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthsourcedown
          description: The checks that need this source are not running. Run berth status on the node for the error.

      - alert: BerthConfigRejected
        expr: berth_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} has rejected its new config.
          runbook: docs/monitoring.md#berthconfigrejected
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthconfigrejected
          description: The agent runs on its last good config, and would not start again. Its log names each mistake.

      - alert: BerthPublishFailing
        expr: berth_publish_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot publish ({{ $labels.what }}).
          runbook: docs/monitoring.md#berthpublishfailing
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthpublishfailing
          description: What the cluster knows of this node is going stale. The agent's log names the error.

      - alert: BerthGpuUnhealthy
        expr: berth_gpu_healthy == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.pci_address }} of {{ or $labels.node $labels.instance }} is unhealthy.
          runbook: docs/monitoring.md#berthgpuunhealthy
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthgpuunhealthy
          description: The driver reports a fault. Run berth whois --device on the node to find the pod that holds it.

  - name: berth-enforcement
    rules:
      - alert: BerthPlacementDegraded
        expr: |
          sum without (outcome) (increase(berth_placement_decisions_total{outcome!="placed"}[15m])) > 0
          unless ignoring (mode, policy, channel) berth_enforcement_info{mode="dry-run"}
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} has not placed some containers as their policy says.
          runbook: docs/monitoring.md#berthplacementdegraded
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthplacementdegraded
          description: Containers have fallen back to the shared pool, been refused, or started unpinned. Run berth check and berth history on the node.

      - alert: BerthUpdatesFailing
        expr: sum without (result) (increase(berth_container_updates_total{result="failed"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The runtime on {{ or $labels.node $labels.instance }} keeps refusing the updates from Berth.
          runbook: docs/monitoring.md#berthupdatesfailing
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthupdatesfailing
          description: Running containers keep old cpusets, and may be on CPUs that others hold. The agent's log names the error.

      - alert: BerthRuntimeStalled
        expr: increase(berth_nri_stalls_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Connecting to NRI has held up pod starts on {{ or $labels.node $labels.instance }}.
          runbook: docs/monitoring.md#berthruntimestalled
          runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthruntimestalled
          description: The runtime started no pod while Berth waited for it. Switch watch_api on to prevent that.
