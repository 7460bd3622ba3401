# SPDX-License-Identifier: MIT
"""Real podman, and an image with nothing of ours in it, on both mediators."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import unittest
from pathlib import Path

import daemon
import fake_cuda
import kernel
import ktap
import processes
import suite

PEEK = suite.BUILD / "user/selftests/containers/peek"
ROAM = PEEK.with_name("roam")
COMPAT = "/usr/local/cuda-12.4/compat"
CDI = "cdi = /etc/cdi\n"
CONTEXT_MIB = fake_cuda.CONTEXT_BYTES >> 20
SMI = "#!/bin/busybox sh\necho pid, name; echo 4321, a neighbour\n"
# Under emulation, fake_mps.py starts too slowly for vgpud's patience.
MPS = """#!/run/busybox sh
pipe=$CUDA_MPS_PIPE_DIRECTORY/control
if [ "$1" = -f ]; then
    mkfifo "$pipe" && read -t 300 _ <>"$pipe"
    exec rm "$pipe"
fi
read command
[ -p "$pipe" ] && { [ "$command" != quit ] || echo >"$pipe"; }
"""


def setUpModule():
    """The image is busybox, peek, the C library and the ICD loader. As CUDA's
    do, it has a libcuda of its own first in the loader's cache."""
    global home
    home = Path(unittest.enterModuleContext(
        tempfile.TemporaryDirectory(dir="/run")))
    needed = subprocess.check_output(["ldd", PEEK], text=True)
    files = {path: path for path in re.findall(r"(/\S+) \(", needed)}
    files.update({"/bin/peek": PEEK, "/bin/busybox": "/run/busybox",
                  "/bin/roam": ROAM, "/fake/dev/nvidiactl": __file__,
                  f"{COMPAT}/libcuda.so.1": fake_cuda.FAKES / "libcuda.so.1"})
    for inside, source in files.items():
        target = Path(f"{home}/image{inside}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    (home / "image/etc").mkdir()
    (home / "image/etc/ld.so.conf").write_text(f"{COMPAT}\n")
    subprocess.run(["/sbin/ldconfig", "-r", home / "image"], check=True)
    # From the shared root it would take seconds to load, each time.
    shutil.copy(shutil.which("podman"), home)


def podman(*args):
    return [home / "podman", "--storage-driver", "vfs", "--cgroup-manager",
            "cgroupfs", "--events-backend", "none", "--runtime", "crun",
            "--root", home / "storage", *args]


def run(names, script, *options):
    return podman("run", "--rm", "--network", "none", *options,
                  *(f"--device=vgpu.io/gpu={name}" for name in names),
                  "--rootfs", home / "image", "/bin/busybox", "sh", "-c",
                  script)


class Containers(unittest.TestCase):
    def create(self, host, name, mib, *options, profile="time-1of16"):
        host.ok("create", profile, "--name", name, "--memory", f"{mib}M",
                *options)
        self.addCleanup(host.ok, "destroy", "--force", name)

    def output(self, command):
        result = subprocess.run(command, capture_output=True, text=True,
                                timeout=120)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def check_limits(self, api, expected):
        """In a child, without an environment, and in `podman exec`."""
        script = f"peek {api}; busybox env -i /bin/peek {api}; read end"
        with subprocess.Popen(run("ab", script, "-i", "--name", "box"),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as box:
            seen = [box.stdout.readline(), box.stdout.readline()]
            seen.append(self.output(podman("exec", "box", "/bin/peek", api)))
            box.communicate("\n", 120)
        self.assertEqual(seen, [f"{expected}\n"] * 3)

    def cuda_host(self, mediator, **files):
        for name, script in ("smi", SMI), ("mps", MPS):
            (home / name).write_text(script)
            (home / name).chmod(0o755)
        host = fake_cuda.daemon(smi=f"{home}/smi", mps_control=f"{home}/mps",
                                **files)
        host.env["FAKE_USE"] = f"{host.home}/use"
        host.configure(CDI + daemon.NO_RESERVE, mediator)
        return self.enterContext(host)

    def test_opencl_on_the_kernel_mediator(self):
        for name, mib in ("a", 32), ("b", 48), ("other", 64):
            self.create(daemon.Host(), name, mib)
        self.assertEqual(
            self.output(run("ab", "busybox env -i /bin/peek opencl")),
            "32 48 4\n")

    def test_opencl_on_the_userspace_mediator(self):
        host = daemon.Daemon(config=CDI)
        host.env["VGPU_DRIVER"] = "libpocl.so.2"
        self.create(self.enterContext(host), "a", 32)
        self.assertEqual(self.output(run("a", "peek opencl")), "32 4\n")

    def test_cuda_on_the_kernel_mediator(self):
        self.enterContext(kernel.without_the_vms_daemon())
        host = self.cuda_host("kernel")
        self.create(host, "s", CONTEXT_MIB + 16, profile="space-1of4")
        self.assertEqual(
            self.output(run("s", "peek cuda; "
                            "echo /run/vgpu/mps/*/* /dev/vgpu/*; "
                            "nvidia-smi --query-compute-apps=name")),
            f"{CONTEXT_MIB + 16} 2\n/run/vgpu/mps/{fake_cuda.card_uuid(0)}"
            "/control /dev/vgpu/s\nname\n")

    def test_cuda_on_the_userspace_mediator(self):
        host = self.cuda_host("userspace")
        self.create(host, "a", CONTEXT_MIB + 32, "--device", "gpu1")
        self.create(host, "b", 512, "--device", "gpu0")
        self.create(host, "another", 640, "--device", "gpu0")
        self.check_limits("cuda", f"{CONTEXT_MIB + 32} 512 4")

    def test_an_isolated_container_has_no_node_and_keeps_its_limits(self):
        self.enterContext(kernel.without_the_vms_daemon())
        os.mknod(home / "nvidiactl", 0o20666, os.makedev(195, 255))
        host = fake_cuda.steered()
        host.set_devices([dict(fake_cuda.card(0, nodes=[f"{home}/nvidiactl"]),
                               steerable=True), fake_cuda.card(1)])
        host.configure(f"{CDI}{daemon.NO_RESERVE}"
                       "[device gpu1]\nisolated = yes\n", "kernel")
        self.enterContext(host)
        self.create(host, "a", 1024, "--device", "gpu0")
        self.create(host, "gated", 512, "--device", "gpu1")
        python = os.path.realpath(sys.executable)
        tests = suite.TOP / "selftests"
        lent = (python, sysconfig.get_path("stdlib"), suite.TOP)
        own, arch = sysconfig.get_config_vars("LIBDIR", "MULTIARCH")
        self.assertEqual(self.output(run(
            "a", f"{python} -S {tests}/containers/isolated_tenant.py",
            *(f"--volume={path}:{path}:ro" for path in lent),
            f"--volume={own}:/own:ro",
            f"--volume=/usr/lib/{arch}:/host:ro",
            "--env=LD_LIBRARY_PATH=/own:/host", "--cap-add=MKNOD",
            f"--env=PYTHONPATH={tests}/lib:{tests}/libvgpu/nvidia")),
            "a\n")
        refusal = subprocess.run(run(["gated"], "true"), capture_output=True,
                                 text=True, timeout=120)
        self.assertRegex(refusal.stderr, "gated .* not steered .* trusted")

    def test_the_drivers_files_and_our_library_are_in_every_process(self):
        (home / "libnvcuvid.so.1").write_text("decoder\n")
        (home / "icd.json").write_text("vulkan\n")
        host = self.cuda_host(
            "userspace", helpers=[f"{home}/libnvcuvid.so.1"],
            configs={"/etc/vulkan/icd.d/nvidia_icd.json": f"{home}/icd.json"})
        self.create(host, "a", 512)
        roam = "/bin/roam /fake/dev/nvidiactl"
        with subprocess.Popen(
                run("a", f"busybox cat /usr/lib64/libnvcuvid.so.1 "
                    f"/etc/vulkan/icd.d/*; busybox env -i {roam}; echo $?",
                    "-i", "--read-only"), text=True, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE) as box:
            self.assertEqual([box.stdout.readline() for _ in range(3)][:2],
                             ["decoder\n", "vulkan\n"])
            pid, = (pid for pid in processes.everyone()
                    if processes.command_line(pid) == roam.split())
            self.assertIn("/libvgpu-preload.so",
                          Path(f"/proc/{pid}/maps").read_text())
            # NVML has it on the card, though our libcuda has seen nothing.
            (host.home / "use").write_text(f"{pid} 1 1\n")
            self.assertEqual(box.stdout.readline(), "137\n")
            self.assertIn("without the limits of its vGPU",
                          box.communicate(timeout=120)[1])
        ktap.wait_for(lambda: f"a: roam (process {pid})" in host.log(),
                      "the log")
        self.assertEqual(os.listdir(f"{home}/image{COMPAT}"), ["libcuda.so.1"])


if __name__ == "__main__":
    ktap.main()
