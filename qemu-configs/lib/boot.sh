# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What vm-run and guest-run share: a throwaway VM that runs one command.
#
# It has no disk and no network. Its root is this system's, read-only under a
# tmpfs. A job folder carries the command in and the exit status out.

lib=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
top=${lib%/*/*}
cache_home=${XDG_CACHE_HOME:-$HOME/.cache}
build=${VGPU_BUILD:-$top/build}
emulator='qemu-system-x86_64'
qemu_args=()
PATH=$PATH:/usr/sbin:/sbin

# As env and timeout have it, so that it is not taken for the command's status.
die() {
	echo "${0##*/}: $*" >&2
	exit 125
}

misused() {
	echo "${0##*/}: $* (see '${0##*/} --help')" >&2
	exit 2
}

# Takes the option at the head of "$@" and its value.
boot_option() {
	case $1 in
	--kernel | --memory | --cpus) [ $# -ge 2 ] || misused "$1 needs a value" ;;
	*) misused "there is no option '$1'" ;;
	esac
	case $1 in
	--kernel) series=$2 ;;
	--memory) memory=$2 ;;
	--cpus) cpus=$2 ;;
	esac
}

boot_need() {
	local tool

	for tool; do
		command -v "$tool" >/dev/null ||
			die "$tool is not installed; run 'scripts/setup vm'"
	done
}

boot_find_kernel() {
	boot_need "$emulator"
	kernel=$cache_home/vgpu/kernels/$series
	[ -e "$kernel/release" ] ||
		die "there is no kernel '$series' in ${kernel%/*}; 'scripts/setup vm' fetches 6.1, and 'scripts/setup check' 6.12 and 7"
	release=$(<"$kernel/release")
}

boot_pack_initramfs() {
	local root=$job/initramfs number=10 verb path module

	boot_need busybox cpio modprobe
	mkdir -p "$root"/{bin,modules}
	cp "$(command -v busybox)" "$root/bin/"
	cp "$lib/initramfs-init" "$root/init"
	modprobe -d "$kernel/root" -S "$release" --show-depends -a \
		virtio_pci virtio_console 9pnet_virtio 9p overlay |
		awk '!seen[$2]++' | while read -r verb path _; do
		[ "$verb" = insmod ] || continue
		module=$root/modules/$((number++)).ko
		case $path in
		*.xz) xz -dc "$path" >"$module" ;;
		*) cp "$path" "$module" ;;
		esac
	done
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$initramfs.$$"
	mv "$initramfs.$$" "$initramfs"
}

boot_find_initramfs() {
	initramfs=$kernel/initramfs-$(cat "$lib"/{initramfs-init,boot.sh} | cksum | cut -d' ' -f1)
	[ -e "$initramfs" ] || boot_pack_initramfs
}

# The remaining arguments are the command.
boot_write_job() {
	local role=$1 name

	shift
	ln -s "$lib/init" "$job/init"
	{
		printf '%s=%q\n' role "$role" directory "$PWD"
		printf 'export %s=%q\n' XDG_CACHE_HOME "$cache_home" \
			VGPU_BUILD "$build" VGPU_KERNEL "$series" \
			VGPU_GUEST_KERNEL "${guests:-$series}"
		for name in TERM NO_COLOR "${!VGPU_TEST_@}"; do
			[ ! -v "$name" ] || printf 'export %s=%q\n' "$name" "${!name}"
		done
		printf 'command=(%s)\n' "$(printf '%q ' "$@")"
	} >"$job/settings"
	: >"$job/stdout"
	: >"$job/stderr"
	: >"$job/console"
}

boot_has_kvm() {
	[ -r /dev/kvm ] && [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo
}

# $1 says what needs it.
boot_take_current_qemu() {
	[ -e "$cache_home/vgpu/qemu/packages" ] ||
		die "$1 needs a newer QEMU; run 'scripts/setup vm'"
	emulator=$lib/qemu
}

# Whenever an emulated CPU restores its FPU, QEMU rewrites a word of CPU 0's
# state, in a race with CPU 0. That word also holds AMD-V's flags, so sooner or
# later a guest on CPU 0 crashes, or its host does.
boot_leave_first_cpu() {
	local count

	count=$(getconf _NPROCESSORS_ONLN)
	((count == 1)) || taskset -pc "1-$((count - 1))" $BASHPID >/dev/null
}

# A kernel warning panics, and a panic ends QEMU with no exit status written.
boot_qemu() {
	# With ERMS, memcpy() takes an instruction that is emulated a byte at a time.
	local at=${job//,/,,} accel=(-accel "tcg,thread=multi" -cpu "max,-erms,-fsrm")
	local append="console=ttyS0 quiet mitigations=off no_timer_check"

	append+=" panic_on_warn=1 oops=panic panic=-1 cryptomgr.notests"
	# The tests read the log afterwards, and a thousand vGPUs overflow it.
	[[ $kernel != *debug* ]] || append+=" log_buf_len=4M"
	# Each blind scan of all 256 buses takes a nested guest seconds.
	append+=" pci=noearly,lastbus=0"
	if boot_has_kvm; then
		accel=(-accel kvm -cpu host)
		if grep -q 'QEMU TCG' /proc/cpuinfo; then
			# KVM then gets XSAVE's sizes wrong, and Linux warns.
			accel[3]+=,-xsave
			# The emulator can garble a guest's flags after a CMPXCHG16B.
			accel[3]+=,-cx16
			boot_leave_first_cpu
		fi
	fi
	exec setpriv --pdeathsig KILL "$emulator" \
		-nodefaults -no-user-config -display none -no-reboot \
		-M q35,sata=off,smbus=off "${accel[@]}" -smp "$cpus" -m "$memory" \
		-kernel "$kernel/vmlinux" -initrd "$initramfs" -append "$append" \
		-chardev "file,id=console,path=$at/console" -serial chardev:console \
		-virtfs local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap \
		-virtfs "local,path=$at,mount_tag=job,security_model=none,multidevs=remap" \
		-device virtio-serial-pci,max_ports=4 \
		-chardev stdio,id=stdin,signal=off \
		-chardev "file,id=stdout,path=$at/stdout" \
		-chardev "file,id=stderr,path=$at/stderr" \
		-device virtserialport,nr=1,chardev=stdin \
		-device virtserialport,nr=2,chardev=stdout \
		-device virtserialport,nr=3,chardev=stderr \
		"$@"
}

boot_clean_up() {
	local running

	mapfile -t running < <(jobs -rp)
	[ ${#running[@]} = 0 ] || kill "${running[@]}" 2>/dev/null || true
	wait
	rm -rf "$job"
}

# Boots as role $1 with "${qemu_args[@]}", and exits with the command's status.
boot() {
	local qemu out err ended=0

	# QEMU 7.2's emulated CPUs miss changes to code, so Linux locks up.
	boot_has_kvm || boot_take_current_qemu "without KVM a VM"
	job=$(mktemp -d -t vgpu-vm.XXXXXX)
	trap boot_clean_up EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM
	boot_find_initramfs
	boot_write_job "$@"

	# QEMU would change a terminal's modes, and drop what a full pipe refuses.
	mkfifo "$job/stdin"
	setpriv --pdeathsig KILL cat <&0 >"$job/stdin" 2>/dev/null &
	boot_qemu "${qemu_args[@]}" <"$job/stdin" >/dev/null &
	qemu=$!
	tail -c +1 -f -s 0.1 --pid $qemu "$job/stdout" &
	out=$!
	tail -c +1 -f -s 0.1 --pid $qemu "$job/stderr" >&2 &
	err=$!
	wait $qemu 2>/dev/null || ended=$?
	wait $out $err || true

	[ ! -s "$job/status" ] || exit "$(<"$job/status")"
	tail -n 150 "$job/console" | tr -d '\r' >&2
	! grep -q 'Kernel panic' "$job/console" ||
		die "the VM's kernel warned or crashed; its console is above"
	((ended <= 128)) ||
		die "the VM stopped before its job was done: QEMU got SIG$(kill -l $ended)"
	die "the VM stopped before its job was done"
}
