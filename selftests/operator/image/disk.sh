# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What build and build-cloud share: a Debian 12 in $root, which becomes $out/disk.

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
out=$1
root=$out/root
PATH=$PATH:/usr/sbin:/sbin
trap 'rm -rf --one-file-system "$root"' EXIT

# Takes the kernel's release, the packages, and more options for mmdebstrap.
disk_bootstrap() {
	# Debian 12's archives, from where this machine's apt gets them.
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Created-By: Packages' 'Origin: Debian' 'Component: main' |
		grep -E ' bookworm(-security|-updates)? ' | sort -u >"$out/sources.list"
	apt-config dump Acquire::http Acquire::https >"$out/apt.conf"

	INITRD=No mmdebstrap --mode=root --variant=apt --aptopt="$out/apt.conf" \
		--include="$2" \
		--customize-hook="copy-in $here/customize $here/pack-initramfs $here/system-init /tmp" \
		--chrooted-customize-hook="/tmp/customize $1" "${@:3}" \
		bookworm "$root" "$out/sources.list"
	rm "$out"/{apt.conf,sources.list} "$root/etc/apt/apt.conf.d/99mmdebstrap"
	rm -f "$root"/etc/apt/sources.list{,.d/*}
}

# Takes the kernel to boot.
disk_pack() {
	cp "$1" "$out/vmlinux"
	cp "$root/var/lib/libvirt/images/system-initramfs" "$out"
	mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/disk" 8G
	chown --reference="$out" "$out"/{disk,system-initramfs,vmlinux}
}
