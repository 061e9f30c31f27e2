# Cases for `promtool test rules`. Samples are a minute apart. A target with `node` is the chart's,
# and one with only `instance` runs under systemd.
rule_files:
  - ../../packaging/monitoring/alerts.yaml
evaluation_interval: 1m

tests:
  - name: an error pages, about a container or about the node
    interval: 1m
    input_series:
      - series: berth_findings{node="a", instance="old", severity="error", kind="cpuset_drift", namespace="ml", pod="trainer", container="main"}
        values: 1x5 stale
      - series: berth_findings{instance="b:9478", severity="error", kind="cpu_unknown"}
        values: 1x5 stale
    alert_rule_test:
      - {alertname: BerthErrorFinding, eval_time: 1m, exp_alerts: []}
      - alertname: BerthErrorFinding
        eval_time: 2m
        exp_alerts:
          - &drift
            exp_labels: {severity: critical, node: a, kind: cpuset_drift, namespace: ml, pod: trainer, container: main}
            exp_annotations:
              summary: a has cpuset_drift in ml/trainer/main.
              runbook: docs/monitoring.md#bertherrorfinding
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#bertherrorfinding
              description: A pod's CPUs, memory or devices are not what it was promised. Run berth check on the node for the cause and the remedy.
          - &unknown
            exp_labels: {severity: critical, instance: "b:9478", kind: cpu_unknown}
            exp_annotations:
              summary: b:9478 has cpu_unknown.
              runbook: docs/monitoring.md#bertherrorfinding
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#bertherrorfinding
              description: A pod's CPUs, memory or devices are not what it was promised. Run berth check on the node for the cause and the remedy.
      - {alertname: BerthErrorFinding, eval_time: 12m, exp_alerts: []}

  - name: an upgrade neither ends nor doubles the alert of a finding
    interval: 1m
    input_series:
      # The old and the new pod overlap in one, and leave a gap in the others.
      - series: berth_findings{node="a", instance="old", severity="error", kind="cpuset_drift", namespace="ml", pod="trainer", container="main"}
        values: 1x22 stale
      - series: berth_findings{node="a", instance="new", severity="error", kind="cpuset_drift", namespace="ml", pod="trainer", container="main"}
        values: _x20 1x10
      - series: berth_findings{instance="b:9478", severity="error", kind="cpu_unknown"}
        values: 1x20 stale _ _ 1x10
      - series: berth_findings{node="a", instance="old", severity="warning", kind="numa_misaligned", namespace="ml", pod="finetune"}
        values: 1x20 stale
      - series: berth_findings{node="a", instance="new", severity="warning", kind="numa_misaligned", namespace="ml", pod="finetune"}
        values: _x24 1x10
    alert_rule_test:
      - {alertname: BerthErrorFinding, eval_time: 22m, exp_alerts: [*drift, *unknown]}
      - {alertname: BerthErrorFinding, eval_time: 25m, exp_alerts: [*drift, *unknown]}
      - alertname: BerthWarningFinding
        eval_time: 22m
        exp_alerts:
          - &misaligned
            exp_labels: {severity: warning, node: a, kind: numa_misaligned, namespace: ml, pod: finetune}
            exp_annotations:
              summary: a has numa_misaligned in ml/finetune.
              runbook: docs/monitoring.md#berthwarningfinding
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthwarningfinding
              description: A pod is placed badly or the node is at risk. Run berth check on the node for the cause and the remedy.
      - {alertname: BerthWarningFinding, eval_time: 30m, exp_alerts: [*misaligned]}

  - name: a warning does not page, and an info does not alert
    interval: 1m
    input_series:
      - series: berth_findings{node="a", instance="old", severity="warning", kind="numa_misaligned", namespace="ml", pod="finetune"}
        values: 1x30
      - series: berth_findings{instance="b:9478", severity="warning", kind="device_lost"}
        values: 1x30
      - series: berth_findings{node="a", instance="old", severity="info", kind="device_numa_unknown"}
        values: 1x30
      - series: berth_findings{instance="b:9478", severity="info", kind="device_numa_unknown"}
        values: 1x30
    alert_rule_test:
      - {alertname: BerthErrorFinding, eval_time: 30m, exp_alerts: []}
      - {alertname: BerthWarningFinding, eval_time: 14m, exp_alerts: []}
      - alertname: BerthWarningFinding
        eval_time: 15m
        exp_alerts:
          - *misaligned
          - exp_labels: {severity: warning, instance: "b:9478", kind: device_lost}
            exp_annotations:
              summary: b:9478 has device_lost.
              runbook: docs/monitoring.md#berthwarningfinding
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthwarningfinding
              description: A pod is placed badly or the node is at risk. Run berth check on the node for the cause and the remedy.

  - name: the job loses its last target
    interval: 1m
    input_series:
      - {series: 'up{job="berth", instance="b:9478"}', values: 1x19 stale}
      - {series: 'up{job="other", instance="b:9100"}', values: 1x40}
    alert_rule_test:
      - {alertname: BerthAbsent, eval_time: 34m, exp_alerts: []}
      - alertname: BerthAbsent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations:
              summary: Prometheus has no target in the job berth.
              runbook: docs/monitoring.md#berthabsent
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthabsent
              description: No node is being checked. Look at the scrape job's name and at the PodMonitor's labels.

  - name: an agent is down, but not one that was upgraded or whose node rebooted
    interval: 1m
    input_series:
      - {series: 'up{job="berth", node="a", instance="old"}', values: 0x20}
      - {series: 'up{job="berth", instance="b:9478"}', values: 0x20}
      - {series: 'up{job="berth", node="upgraded", instance="old"}', values: 1x10 0 stale}
      - {series: 'up{job="berth", node="upgraded", instance="new"}', values: _x12 0x3 1x5}
      - {series: 'up{job="berth", instance="rebooted:9478"}', values: 1x3 0x12 1x5}
      - {series: 'up{job="berth", instance="well:9478"}', values: 1x20}
      - {series: 'up{job="other", instance="b:9100"}', values: 0x20}
    alert_rule_test:
      - {alertname: BerthDown, eval_time: 14m, exp_alerts: []}
      - alertname: BerthDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, node: a, instance: old}
            exp_annotations:
              summary: Berth on a cannot be scraped.
              runbook: docs/monitoring.md#berthdown
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthdown
              description: The node's findings raise no alert, and if Berth enforces there, new containers start unpinned.
          - exp_labels: {severity: warning, job: berth, instance: "b:9478"}
            exp_annotations:
              summary: Berth on b:9478 cannot be scraped.
              runbook: docs/monitoring.md#berthdown
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthdown
              description: The node's findings raise no alert, and if Berth enforces there, new containers start unpinned.

  - name: a lost kubelet gives one alert, and one that restarts gives none
    interval: 1m
    input_series:
      - {series: 'berth_ready{node="a", instance="old"}', values: 0x20}
      - {series: 'berth_source_up{node="a", instance="old", source="kubelet"}', values: 0x20}
      - {series: 'berth_ready{instance="b:9478"}', values: 0x20}
      - {series: 'berth_source_up{instance="b:9478", source="kubelet"}', values: 0x20}
      - {series: 'berth_ready{instance="restarted:9478"}', values: 1x12 0x3 1x5}
      - {series: 'berth_source_up{instance="restarted:9478", source="kubelet"}', values: 1x12 0x3 1x5}
      - {series: 'berth_ready{instance="well:9478"}', values: 1x20}
    alert_rule_test:
      - {alertname: BerthNotReady, eval_time: 14m, exp_alerts: []}
      - {alertname: BerthSourceDown, eval_time: 15m, exp_alerts: []}
      - alertname: BerthNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, instance: old}
            exp_annotations:
              summary: Berth on a has no fresh list of pods.
              runbook: docs/monitoring.md#berthnotready
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthnotready
              description: The kubelet does not answer Berth, so the node's findings raise no alert.
          - exp_labels: {severity: warning, instance: "b:9478"}
            exp_annotations:
              summary: Berth on b:9478 has no fresh list of pods.
              runbook: docs/monitoring.md#berthnotready
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthnotready
              description: The kubelet does not answer Berth, so the node's findings raise no alert.

  - name: a source is down, but not one that was switched off
    interval: 1m
    input_series:
      - {series: 'berth_ready{node="a", instance="old"}', values: 1x20}
      - {series: 'berth_source_up{node="a", instance="old", source="runtime"}', values: 0x20}
      - {series: 'berth_source_up{node="a", instance="old", source="kubelet"}', values: 1x20}
      - {series: 'berth_source_up{node="a", instance="old", source="nvml"}', values: 0x12 stale}
      - {series: 'berth_ready{instance="b:9478"}', values: 1x20}
      - {series: 'berth_source_up{instance="b:9478", source="nvml"}', values: 0x20}
      - {series: 'berth_ready{instance="other:9478"}', values: 0x20}
    alert_rule_test:
      - {alertname: BerthSourceDown, eval_time: 14m, exp_alerts: []}
      - alertname: BerthSourceDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, instance: old, source: runtime}
            exp_annotations:
              summary: Berth on a cannot read its source runtime.
              runbook: docs/monitoring.md#berthsourcedown
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthsourcedown
              description: The checks that need this source are not running. Run berth status on the node for the error.
          - exp_labels: {severity: warning, instance: "b:9478", source: nvml}
            exp_annotations:
              summary: Berth on b:9478 cannot read its source nvml.
              runbook: docs/monitoring.md#berthsourcedown
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthsourcedown
              description: The checks that need this source are not running. Run berth status on the node for the error.

  - name: a config is rejected, and then mended
    interval: 1m
    input_series:
      - {series: 'berth_config_last_reload_successful{node="a", instance="old"}', values: 0x5 1x10}
      - {series: 'berth_config_last_reload_successful{instance="b:9478"}', values: 0x5 1x10}
    alert_rule_test:
      - {alertname: BerthConfigRejected, eval_time: 4m, exp_alerts: []}
      - alertname: BerthConfigRejected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, instance: old}
            exp_annotations:
              summary: Berth on a has rejected its new config.
              runbook: docs/monitoring.md#berthconfigrejected
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthconfigrejected
              description: The agent runs on its last good config, and would not start again. Its log names each mistake.
          - exp_labels: {severity: warning, instance: "b:9478"}
            exp_annotations:
              summary: Berth on b:9478 has rejected its new config.
              runbook: docs/monitoring.md#berthconfigrejected
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthconfigrejected
              description: The agent runs on its last good config, and would not start again. Its log names each mistake.
      - {alertname: BerthConfigRejected, eval_time: 6m, exp_alerts: []}

  - name: publishing fails for longer than an API server takes to restart
    interval: 1m
    input_series:
      - {series: 'berth_publish_up{node="a", instance="old", what="topology"}', values: 0x20}
      - {series: 'berth_publish_up{node="a", instance="old", what="labels"}', values: 1x10 0x5 1x5}
      - {series: 'berth_publish_up{node="a", instance="old", what="node"}', values: 1x20}
      - {series: 'berth_publish_up{instance="b:9478", what="feature_file"}', values: 0x20}
    alert_rule_test:
      - {alertname: BerthPublishFailing, eval_time: 14m, exp_alerts: []}
      - alertname: BerthPublishFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, instance: old, what: topology}
            exp_annotations:
              summary: Berth on a cannot publish (topology).
              runbook: docs/monitoring.md#berthpublishfailing
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthpublishfailing
              description: What the cluster knows of this node is going stale. The agent's log names the error.
          - exp_labels: {severity: warning, instance: "b:9478", what: feature_file}
            exp_annotations:
              summary: Berth on b:9478 cannot publish (feature_file).
              runbook: docs/monitoring.md#berthpublishfailing
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthpublishfailing
              description: What the cluster knows of this node is going stale. The agent's log names the error.

  - name: a GPU is unhealthy, but not one whose driver is being replaced
    interval: 1m
    input_series:
      - {series: 'berth_gpu_healthy{node="a", instance="old", pci_address="0000:04:00.0"}', values: 0x10}
      - {series: 'berth_gpu_healthy{node="a", instance="old", pci_address="0000:05:00.0"}', values: 1x10}
      - {series: 'berth_gpu_healthy{instance="b:9478", pci_address="0000:04:00.0"}', values: 0x10}
      - {series: 'berth_gpu_healthy{instance="b:9478", pci_address="0000:05:00.0"}', values: 0 stale}
    alert_rule_test:
      - {alertname: BerthGpuUnhealthy, eval_time: 4m, exp_alerts: []}
      - alertname: BerthGpuUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, instance: old, pci_address: "0000:04:00.0"}
            exp_annotations:
              summary: GPU 0000:04:00.0 of a is unhealthy.
              runbook: docs/monitoring.md#berthgpuunhealthy
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthgpuunhealthy
              description: The driver reports a fault. Run berth whois --device on the node to find the pod that holds it.
          - exp_labels: {severity: warning, instance: "b:9478", pci_address: "0000:04:00.0"}
            exp_annotations:
              summary: GPU 0000:04:00.0 of b:9478 is unhealthy.
              runbook: docs/monitoring.md#berthgpuunhealthy
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthgpuunhealthy
              description: The driver reports a fault. Run berth whois --device on the node to find the pod that holds it.

  - name: BerthPlacementDegraded follows its counter, but not in a dry run
    interval: 1m
    input_series:
      - series: berth_enforcement_info{node="b", mode="dry-run", policy="closest", channel=""}
        values: 1x70
      - series: berth_placement_decisions_total{node="b", outcome="fell_back"}
        values: 0x10 1+1x30 31x30
      - series: berth_placement_decisions_total{node="a", outcome="timed_out"}
        values: 0x10 1+1x30 31x30
    alert_rule_test:
      - {alertname: BerthPlacementDegraded, eval_time: 9m, exp_alerts: []}
      - alertname: BerthPlacementDegraded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: Berth on a has not placed some containers as their policy says.
              runbook: docs/monitoring.md#berthplacementdegraded
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthplacementdegraded
              description: Containers have fallen back to the shared pool, been refused, or started unpinned. Run berth check and berth history on the node.
      - {alertname: BerthPlacementDegraded, eval_time: 65m, exp_alerts: []}

  - name: BerthUpdatesFailing follows its counter
    interval: 1m
    input_series:
      - series: berth_container_updates_total{node="a", result="failed"}
        values: 0x10 1+1x30 31x30
    alert_rule_test:
      - {alertname: BerthUpdatesFailing, eval_time: 9m, exp_alerts: []}
      - alertname: BerthUpdatesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The runtime on a keeps refusing the updates from Berth.
              runbook: docs/monitoring.md#berthupdatesfailing
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthupdatesfailing
              description: Running containers keep old cpusets, and may be on CPUs that others hold. The agent's log names the error.
      - {alertname: BerthUpdatesFailing, eval_time: 65m, exp_alerts: []}

  - name: BerthRuntimeStalled follows its counter
    interval: 1m
    input_series:
      - series: berth_nri_stalls_total{node="a"}
        values: 0x10 1+1x30 31x30
    alert_rule_test:
      - {alertname: BerthRuntimeStalled, eval_time: 9m, exp_alerts: []}
      - alertname: BerthRuntimeStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: Connecting to NRI has held up pod starts on a.
              runbook: docs/monitoring.md#berthruntimestalled
              runbook_url: file:///usr/share/doc/berth/docs/monitoring.md#berthruntimestalled
              description: The runtime started no pod while Berth waited for it. Switch watch_api on to prevent that.
      - {alertname: BerthRuntimeStalled, eval_time: 65m, exp_alerts: []}
