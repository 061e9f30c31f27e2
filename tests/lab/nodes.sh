# shellcheck shell=bash
# The lab's kinds of node: the software that each has in place of the default's, and its scenarios.
# Sourced on the host by lab.sh. The guest's side is in node.sh's install_software.

OLD_KUBERNETES=1.31.4

all_nodes() { echo default containerd2 crun cgroup1 old-kubelet; }

# usage: scenarios_of NODE
# The others leave out what does not depend on their software, such as the packages.
scenarios_of() {
  local common=(list misplaced drift whois repair enforce enforce-quota enforce-terminating)
  case $1 in
    default) basename -s .sh tests/lab/{scenarios,cluster}/*.sh ;;
    containerd2) printf '%s\n' "${common[@]}" enforce-pod-resources runtime-restart ;;
    crun | cgroup1) printf '%s\n' "${common[@]}" enforce-pod-resources remote-memory ;;
    old-kubelet) printf '%s\n' "${common[@]}" kubelet-restart plan ;;
  esac
}

# usage: unpack_debian SUITE PACKAGES FOLDER FILE...   Puts those files of the packages in FOLDER.
unpack_debian() {
  local work=$3.root file
  as_root rm -rf "$work"
  # Testing's index expires within a week, and a mirror may lag by more. Its signature is still
  # checked, and the files go only into the lab's guest.
  as_root mmdebstrap --variant=extract --aptopt='Acquire::Check-Valid-Until "false"' --include="$2" "$1" "$work"
  for file in "${@:4}"; do
    # shellcheck disable=SC2086
    (cd "$work" && cp -L --parents $file "$3")
  done
  as_root rm -rf "$work"
}

# usage: software_of NODE   Prints a cached folder with the files that go over the guest's own.
software_of() {
  local folder=$LAB/software-$1
  if [ ! -d "$folder" ]; then
    rm -rf "$folder.new"
    mkdir -p "$folder.new"
    case $1 in
      containerd2) unpack_debian forky containerd "$folder.new" 'usr/bin/containerd*' usr/bin/ctr ;;
      crun) unpack_debian trixie crun "$folder.new" usr/bin/crun 'usr/lib/*/libyajl.so.2' ;;
      old-kubelet)
        micromamba create -q -y -p "$folder.env" -c conda-forge "kubernetes-node=$OLD_KUBERNETES"
        install -D "$folder.env/bin/kubelet" "$folder.new/usr/local/bin/kubelet"
        rm -rf "$folder.env"
        ;;
    esac >&2
    mv "$folder.new" "$folder"
  fi
  echo "$folder"
}
