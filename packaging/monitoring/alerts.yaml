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

      - alert: BerthDown
        expr: up{job="berth"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot be scraped.
          runbook: docs/monitoring.md#berthdown

      - alert: BerthNotReady
        expr: berth_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} has no fresh list of pods.
          runbook: docs/monitoring.md#berthnotready

      # Other sources depend on the kubelet's, whose loss is BerthNotReady.
      - alert: BerthSourceDown
        expr: berth_source_up == 0 unless ignoring (source) berth_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot read its source {{ $labels.source }}.
          runbook: docs/monitoring.md#berthsourcedown

      - alert: BerthConfigRejected
        expr: berth_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} has rejected its new config.
          runbook: docs/monitoring.md#berthconfigrejected

      - alert: BerthPublishFailing
        expr: berth_publish_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth on {{ or $labels.node $labels.instance }} cannot publish ({{ $labels.what }}).
          runbook: docs/monitoring.md#berthpublishfailing

      - alert: BerthGpuUnhealthy
        expr: berth_gpu_healthy == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.pci_address }} of {{ or $labels.node $labels.instance }} is unhealthy.
          runbook: docs/monitoring.md#berthgpuunhealthy
