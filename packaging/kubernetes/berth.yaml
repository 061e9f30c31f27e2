# The Helm chart with its defaults, for Kubernetes 1.30 or later: Berth only observes.
# Written by tests/fleet/chart_test.sh --update.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    {}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: berth
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: "berth"
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two agents cannot share a node's sockets and ledger.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: berth
        app.kubernetes.io/name: berth
    spec:
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      serviceAccountName: default
      terminationGracePeriodSeconds: 10
      containers:
        - name: berth
          image: "berth:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run, --config=/etc/berth/config.yaml]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: BERTH_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: BERTH_HOST_ROOT, value: "/host"}
            - {name: BERTH_KUBELET_MAX_REPLY, value: "64Mi"}
            - {name: BERTH_KUBELET_SOCKET, value: "/host/var/lib/kubelet/pod-resources/kubelet.sock"}
            - {name: BERTH_LISTEN, value: "[$(POD_IP)]:9478"}
            - {name: BERTH_MODE, value: "observe"}
            - {name: BERTH_NRI_SOCKET, value: "none"}
            - {name: BERTH_RUNTIME_SOCKET, value: "none"}
          ports:
            - {name: http, containerPort: 9478}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 576Mi
          securityContext:
            # The kubelet's socket is root's.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
            - {name: state, mountPath: /var/lib/berth}
            - name: driver-0ec99f
              mountPath: /host/proc/driver
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: irq-2d7eec
              mountPath: /host/proc/irq
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: stat-9c9e03
              mountPath: /host/proc/stat
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: boot-id-1c3cdf
              mountPath: /host/proc/sys/kernel/random/boot_id
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: sys-0bb7b4
              mountPath: /host/sys
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: cgroup-85bae2
              mountPath: /host/sys/fs/cgroup
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: pod-resources-d69bd5
              mountPath: /host/var/lib/kubelet/pod-resources
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: containers-dac0fb
              mountPath: /host/var/log/containers
              readOnly: true
              recursiveReadOnly: IfPossible
      volumes:
        - name: config
          configMap: {name: berth}
        - name: state
          hostPath: {path: /var/lib/berth, type: DirectoryOrCreate}
        - name: driver-0ec99f
          hostPath: {path: /proc/driver, type: Directory}
        - name: irq-2d7eec
          hostPath: {path: /proc/irq, type: Directory}
        - name: stat-9c9e03
          hostPath: {path: /proc/stat, type: File}
        - name: boot-id-1c3cdf
          hostPath: {path: /proc/sys/kernel/random/boot_id, type: File}
        - name: sys-0bb7b4
          hostPath: {path: /sys, type: Directory}
        - name: cgroup-85bae2
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: pod-resources-d69bd5
          hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}
        - name: containers-dac0fb
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
