#!/usr/bin/env bash
# Builds the lab's kernels, initrds and disk into DIR. Needs root, for mmdebstrap and file owners.
# usage: image.sh DIR KUBERNETES_PREFIX
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
out=$1
tools=$2
work=$(mktemp -d "$out.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

# Debian 13, because Debian 12's containerd predates NRI.
packages=systemd,systemd-sysv,udev,dbus,kmod,containerd,runc,iproute2,iptables,linux-image-amd64
packages+=,procps,numactl,login,jq,curl,prometheus,promtool,libhwloc15,irqbalance
mmdebstrap --variant=minbase --include="$packages" trixie "$root"

cp -r "$here/guest/." "$root/"
install "$tools/bin/kubelet" "$tools/bin/grpcurl" "$root/usr/local/bin/"
echo labnode >"$root/etc/hostname"
echo '127.0.0.1 localhost labnode' >"$root/etc/hosts"
echo 'lab /lab 9p trans=virtio,version=9p2000.L,msize=512000 0 0' >"$root/etc/fstab"
: >"$root/etc/resolv.conf"
mkdir -p "$root/lab" "$root/etc/kubernetes/manifests"
chroot "$root" systemctl enable lab-quota.service lab-runner.service
chroot "$root" systemctl disable prometheus.service irqbalance.service

# One static busybox is both the workload and the sandbox image.
mkdir -p "$work/layer/bin" "$work/image"
cp "$(command -v busybox)" "$work/layer/bin/"
for applet in sh sleep true cat dd; do ln -s busybox "$work/layer/bin/$applet"; done
tar -C "$work/layer" -cf "$work/image/layer.tar" .
jq -n --arg layer "sha256:$(sha256sum <"$work/image/layer.tar" | cut -d' ' -f1)" \
  '{architecture: "amd64", os: "linux", config: {Cmd: ["/bin/sleep", "2147483647"]},
    rootfs: {type: "layers", diff_ids: [$layer]}}' >"$work/image/config.json"
jq -n '[{Config: "config.json", RepoTags: ["lab.local/busybox:1"], Layers: ["layer.tar"]}]' \
  >"$work/image/manifest.json"
tar -C "$work/image" -cf "$root/opt/busybox.tar" config.json manifest.json layer.tar

mkdir "$work/out"
cp "$root"/boot/vmlinuz-* "$work/out/kernel-debian13"
cp "$root"/boot/initrd.img-* "$work/out/initrd-debian13"

# Debian 13's kernel lacks cgroup v1's cpuset controller, so the node cgroup1 boots Debian 12's.
mmdebstrap --variant=extract --include=linux-image-amd64 bookworm "$work/old"
release=$(ls "$work/old/lib/modules")
mv "$work/old/lib/modules/$release" "$root/usr/lib/modules/"
cp "$work/old/boot/config-$release" "$root/boot/"
cp "$work/old/boot/vmlinuz-$release" "$work/out/kernel-debian12"
chroot "$root" depmod "$release"
chroot "$root" mkinitramfs -o /initrd-old "$release"
mv "$root/initrd-old" "$work/out/initrd-debian12"

mke2fs -q -t ext4 -d "$root" "$work/out/disk.img" 4G
chmod -R a+rX "$work/out"
chown -R --reference="$(dirname "$out")" "$work/out"
mv "$work/out" "$out"
