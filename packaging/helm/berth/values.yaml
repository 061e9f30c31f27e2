# docs/kubernetes.md lists the mounts, privileges and permissions that each feature brings.

nameOverride: "" # In the names of the chart's objects, in place of "berth".
fullnameOverride: ""
commonLabels: {} # For all objects, the pods too.

image:
  repository: berth
  tag: "" # By default, the chart's appVersion.
  digest: "" # sha256:..., in place of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets.

# observe, dry-run or enforce. The last two need policies.
mode: observe
# Give a drifted container back what the kubelet assigned to it.
repair: false
# Offer the CPUs as this extended resource, such as berth.dev/cpu, so that the kubelet aligns other
# vendors' devices with them. Read docs/steering.md first: it has a price.
cpuResource: ""

# These four are the config file, which reloads without a restart.
policies: []
devices: []
profiles: []
config: {} # Any other setting, by its key: {log_format: json}

kubelet:
  # kubeadm, k3s, rke2, k0s, microk8s, gke, eks, aks, bottlerocket, openshift or talos. It mounts
  # that distribution's kubelet config along with `files`, and gives `root` and runtime.socket its
  # paths, unless you change those.
  distribution: kubeadm
  root: /var/lib/kubelet
  # Mount the whole root, for its checkpoints and config.yaml, and not only pod-resources. It makes
  # plans exact, and is implied by dry-run, enforce and publish.topology.
  files: false
  # Folders of the root that are then covered up. Each must exist.
  hide: [pods, plugins]
  # Cover up the kubelet's credentials too. The folder pki is created where it is missing.
  hidePki: true
  # Other folders with its config or drop-ins, such as /etc/kubernetes/kubelet.conf.d.
  configDirs: []
  # The largest reply taken from it. The memory limit follows.
  maxReplyMiB: 64

dra:
  # For nodes whose devices come through DRA. It mounts the kubelet's root, as kubelet.files does,
  # and cdiDirs. Without it, claimed devices are resolved only by their names and by api.watch.
  enabled: false

# With `devices` or dra.enabled, the host's folders in which to look for CDI specs. Add /etc/cdi if
# yours are there. It is left out since a missing folder is created, which fails where /etc is
# read-only.
cdiDirs: [/var/run/cdi]

# Access to either of these two sockets is equivalent to root on the node.
runtime:
  # For pods' labels and annotations, and containers' exact states. Implied by dry-run, enforce and
  # repair. Without it, Berth finds containers by the links in /var/log/containers.
  enabled: false
  socket: /run/containerd/containerd.sock
nri:
  # Used only to enforce.
  enabled: true
  socket: /var/run/nri/nri.sock

publish:
  topology: false
  labels: false
  events: false
  # The labels as a file in featureDir, for Node Feature Discovery.
  featureFile: false
  featureDir: /etc/kubernetes/node-feature-discovery/features.d
# Match the policies' sections against the Node's labels. Implied by publish.topology and labels.
readNodeLabels: false

api:
  # Watch the Node, its Pods and their DRA objects. Switch it on to enforce on containerd: see
  # docs/runtimes.md.
  watch: false
  # With `watch`: explain in an Event on the pod why the kubelet has refused it.
  refusalEvents: true
  # An https URL, in place of the in-cluster address.
  server: ""
  # A Secret whose key `kubeconfig` is used in place of the chart's account.
  kubeconfigSecret: ""
  # Confine the account to its own node. That takes Kubernetes 1.30: on an older cluster, publishing
  # is refused until you switch this off.
  admissionPolicy: true

serviceAccount:
  # An account is made only if a feature needs one, or if it is given a name.
  create: true
  name: ""
  annotations: {}

fleet:
  # Create the roles that `kubectl berth` needs: to list Nodes, and to read from the agents' pods.
  role: false
  # Those to bind them to, such as {kind: Group, name: sre, apiGroup: rbac.authorization.k8s.io}.
  # Any implies `role`.
  subjects: []

noise:
  # Name the tasks that disturb exclusive CPUs. It needs the host's PIDs and /proc. Without it, Berth
  # still measures lost time and interrupts.
  nameTasks: false
  # "off", "dry-run" or "on": move interrupts off exclusive CPUs. With "on", /proc/irq is writable.
  steerInterrupts: "off"
  # While steering, mount the host's /run to reach irqbalance, whose folder is replaced when it
  # restarts. That exposes the runtime's socket too, so switch it off where no irqbalance runs.
  irqbalance: true

# Mount the host's /proc, for the kubelet's command line and `berth whois --pid`.
hostProcesses: false
# On cgroup v1, let pages follow when a running container's memory nodes change.
migratePages: false
nvml:
  # Makes the container privileged.
  enabled: false
  # The host's folder above the driver's library: /run/nvidia with the GPU operator.
  hostDir: /usr

# The host's folder for the sockets and the ledger.
stateDir: /var/lib/berth
port: 9478
hostNetwork: false
# Of host folders that have other pods' mounts below them. None is for hosts without shared mounts.
mountPropagation: HostToContainer
seLinuxOptions: {}

resources:
  requests:
    cpu: 10m # In millicores and below 1000m, so that Berth is never given CPUs of its own.
    memory: 32Mi
  # Unless set here, the memory limit is what the largest permitted reply needs.
  limits: {}

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Keep off Fargate and virtual-kubelet nodes, where the pods would stay Pending.
avoidVirtualNodes: true
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
maxUnavailable: 10%
podLabels: {}
podAnnotations: {}
# {type: OnDelete}, or a rollingUpdate in place of maxUnavailable. There is never a surge.
updateStrategy: {}
minReadySeconds: 0
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Before an upgrade changes anything, check the new config with the new image, in a Job.
checkConfig: true

networkPolicy:
  # Admit only these to the agents' port, and the API server's proxy, which `kubectl berth` uses.
  enabled: false
  # Peers, such as {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}.
  from: []
  # Where the API server's connections come from. By default, its own addresses, as Helm finds them.
  apiServerCidrs: []

podMonitor:
  enabled: false
  interval: 30s
  labels: {}
  relabelings: [] # After the chart's own.
  metricRelabelings: []

prometheusRule:
  enabled: false
  labels: {}
  # Where you publish docs/monitoring.md, for the alerts' runbook_url.
  runbookUrl: ""

dashboard:
  # A ConfigMap, for Grafana's sidecar.
  enabled: false
  labels: {grafana_dashboard: "1"}

uninstall:
  # For the whole fleet. Allow a second more for every five nodes, and give Helm as much --timeout.
  deadlineSeconds: 480
  # For the chart's Jobs, besides those above that name a key. Tolerating everything could
  # put it on a node that is down.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: nvidia.com/gpu, operator: Exists}
    - {key: amd.com/gpu, operator: Exists}
