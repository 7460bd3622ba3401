# SPDX-License-Identifier: MIT
"""What vgpud keeps for an NVIDIA card: links, an MPS daemon and CDI edits."""

import json
import os
import shutil
import signal
import socket
import subprocess
import unittest
from pathlib import Path

import direct
import fake_cuda
import inside
import ktap
import socket_abi as abi
import suite
from daemon import NO_RESERVE, Daemon, mock_device

CARD = fake_cuda.card_uuid(0)


class Case(unittest.TestCase):
    def setUp(self):
        self.host = host = Daemon([], NO_RESERVE)
        program = fake_cuda.install_mps(host.home)
        host.set_devices([
            fake_cuda.card(0, mps_control=program, smi="/opt/nvidia-smi",
                           helpers=["/opt/libnvidia-nvvm.so.4"],
                           plugins=["/opt/gbm/nvidia-drm_gbm.so"],
                           configs={"/etc/vulkan/a.json": "/opt/a.json"},
                           nodes=["/dev/nvidiactl", "/dev/nvidia3"]),
            fake_cuda.card(1), mock_device(2)])
        self.pipes = host.home / "run/mps" / CARD
        self.logs = host.home / "run/mps-logs" / CARD
        self.enterContext(host)

    def space(self, name):
        return self.host.ok("create", "space-1of4", "--name", name)


class Libraries(Case):
    def environment(self, device):
        printed = self.host.ok(
            "run", "--profile", "time-1of4", "--device", device, "--", "env",
            env=dict(self.host.env, LD_LIBRARY_PATH="/mine"))
        return dict(line.partition("=")[::2] for line in printed.splitlines())

    def test_run_puts_ours_first_only_on_such_a_card(self):
        folder = self.host.home / "run/cuda"
        self.assertEqual(self.environment("gpu0")["LD_LIBRARY_PATH"],
                         f"{folder}:/mine")
        self.assertEqual(self.environment("gpu2")["LD_LIBRARY_PATH"], "/mine")
        ours = self.host.home / "lib/vgpu/cuda"
        self.assertEqual({link.name: link.readlink()
                          for link in folder.iterdir()}, {
            "nvidia-smi": ours / "nvidia-smi",
            "libcuda.so": ours / "libcuda.so.1",
            "libcuda.so.1": ours / "libcuda.so.1",
            "libnvidia-ml.so": ours / "libnvidia-ml.so.1",
            "libnvidia-ml.so.1": ours / "libnvidia-ml.so.1",
            "libvgpu-preload.so": ours / "libvgpu-preload.so",
            "libvgpu-vendor-cuda.so.1": fake_cuda.FAKES / "libcuda.so.1",
            "libvgpu-vendor-nvml.so.1": fake_cuda.FAKES / "libnvidia-ml.so.1"})


class OpenCL(unittest.TestCase):
    def test_the_largest_buffer_fits_beside_the_context(self):
        card = fake_cuda.card(0)
        card["capabilities"] += "".join(
            fake_cuda.capability(key, value.to_bytes(8, "little"))
            for key, value in ((0x1000, 4), (0x1010, 3 << 30)))
        host = self.enterContext(Daemon([card]))
        for quota, largest_mib in ("1G", 686.5), ("4G", 3072), ("256M", 64):
            printed = host.ok(
                "run", "--profile", "time-1of4", "--memory", quota, "--",
                *inside.SANITIZE, "clinfo", "--raw", "--prop",
                "CL_DEVICE_MAX_MEM_ALLOC_SIZE")
            self.assertEqual(int(printed.split()[-1]) / 2**20, largest_mib)


class Probe(Case):
    def describe(self, folder, index=0, **env):
        return json.loads(subprocess.check_output(
            [suite.BUILD / "user/selftests/daemon/vgpud/describe-nvidia",
             mock_device(index)["uuid"]],
            env={"LD_LIBRARY_PATH": folder, "PATH": self.host.home, **env}))

    def test_it_finds_the_vendors_files_also_behind_ours(self):
        program = self.host.home / "nvidia-cuda-mps-control"
        program.symlink_to("mps-control")
        for folder in fake_cuda.FAKES, self.host.home / "run/cuda":
            card = self.describe(folder)
            self.assertEqual((card["slices"], card["exclusive"]), (15, True))
            for of_this_host in "nodes", "configs", "helpers", "plugins":
                card["cuda"].pop(of_this_host)
            self.assertEqual(card["cuda"], {
                "library": f"{fake_cuda.FAKES}/libcuda.so.1",
                "nvml": f"{fake_cuda.FAKES}/libnvidia-ml.so.1",
                "mps_control": str(program.resolve())})

    def test_only_a_known_driver_that_traces_switches_is_steered(self):
        for version in "570.86.15", "575.64", "580.178.04", "590.1", "595.45":
            card = self.describe(fake_cuda.FAKES, CUDA_FAKE_RM=version)
            self.assertTrue(card["steerable"])
            self.assertNotIn("unknown_interface", card)
        for env, why in (
                ({}, "cannot open /dev/nvidiactl"),
                ({"CUDA_FAKE_RM": "565.77"}, "driver 565.77 is not of a"),
                ({"CUDA_FAKE_RM": "600.1"}, "(570 to 595)"),
                ({"CUDA_FAKE_RM": "580.1", "CUDA_FAKE_NO_TRACE": "1"},
                 "context switches: NVIDIA's driver gave status 0x1b")):
            card = self.describe(fake_cuda.FAKES, **env)
            self.assertNotIn("steerable", card)
            self.assertIn(why, card["not_steerable"])
            self.assertEqual(why in card.get("unknown_interface", ""),
                             "CUDA_FAKE_NO_TRACE" not in env)

    def test_it_finds_all_of_the_drivers_libraries(self):
        folder = self.host.home / "driver"
        (folder / "gbm").mkdir(parents=True)
        shutil.copy(fake_cuda.FAKES / "libcuda.so.1",
                    folder / "libcuda.so.9.8")
        wanted = ["libnvidia-glcore.so.9.8", "libnvidia-ptxjitcompiler.so.1",
                  "libnvidia-egl-gbm.so.1"]
        links = {"libcuda.so.1": "libcuda.so.9.8",
                 "gbm/nvidia-drm_gbm.so": "../libnvidia-allocator.so.9.8",
                 "libnvidia-opencl.so.1": "libnvidia-opencl.so.9.8",
                 "libnvidia-gone.so.1": "libnvidia-gone.so.9.8"}
        for name in ("libnvcuvid.so.1", "libnvidia-encode.so.1",
                     "libnvoptix.so.1", "libEGL_nvidia.so.0",
                     "libGLX_nvidia.so.0", "libnvidia-allocator.so.1"):
            links[name] = name[:-1] + "9.8"
            wanted += name, links[name]
        for name, target in links.items():
            (folder / name).symlink_to(target)
        for name in (*wanted, "libnvidia-opencl.so.9.8", "libnvidia-ml.so.9.8",
                     "libnvidia-glcore.so.7.6", "libnvrtc.so.12.4",
                     "libother.so.9.8"):
            (folder / name).touch()
        cuda = self.describe(folder)["cuda"]
        self.assertEqual(cuda["library"], f"{folder}/libcuda.so.9.8")
        self.assertCountEqual(
            [path for path in cuda["helpers"] if not path.startswith("/usr")],
            [f"{folder}/{name}" for name in wanted])
        self.assertEqual(cuda["plugins"], [f"{folder}/gbm/nvidia-drm_gbm.so"])

    def test_it_finds_the_loaders_files_but_opencls(self):
        share = self.host.home / "share"
        wanted = {"vulkan/icd.d/nvidia_icd.json": "/etc",
                  "vulkan/implicit_layer.d/nvidia_layers.json": "/etc",
                  "glvnd/egl_vendor.d/10_nvidia.json": "/usr/share",
                  "egl/egl_external_platform.d/15_nvidia_gbm.json":
                      "/usr/share",
                  "nvidia/nvoptix.bin": "/usr/share"}
        for name in (*wanted, "OpenCL/vendors/nvidia.icd",
                     "glvnd/egl_vendor.d/50_mesa.json"):
            (share / name).parent.mkdir(parents=True, exist_ok=True)
            (share / name).touch()
        self.assertEqual(
            self.describe(fake_cuda.FAKES,
                          XDG_DATA_DIRS=share)["cuda"]["configs"],
            {f"{root}/{name}": f"{share}/{name}"
             for name, root in wanted.items()})

    def test_ours_alone_or_another_card_is_no_cuda(self):
        self.assertNotIn("cuda", self.describe(fake_cuda.FAKES, 2))
        self.assertNotIn("cuda",
                         self.describe(self.host.home / "lib/vgpu/cuda"))


class Mps(Case):
    def history(self, word):
        log = self.logs / "control.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line.split() for line in lines if line.startswith(word)]

    def await_history(self, word, count):
        ktap.wait_for(lambda: len(self.history(word)) == count, word)

    def client(self):
        link = self.enterContext(
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        link.connect(f"{self.pipes}/control")
        return link

    def test_it_runs_from_the_first_space_vgpu_to_the_last(self):
        self.host.ok("destroy", self.host.ok("create", "time-1of4"))
        self.assertEqual(self.history(""), [])
        self.space("a")
        self.client().close()
        self.space("b")
        self.host.ok("destroy", "a")
        self.assertEqual([start[2] for start in self.history("start")], [CARD])
        self.assertEqual(self.history("quit"), [])
        self.host.ok("destroy", "b")
        self.await_history("exit", 1)

    def test_a_busy_client_is_waited_for(self):
        self.space("a")
        client = self.client()
        self.host.ok("destroy", "a")
        self.await_history("quit", 1)
        with self.host.connect() as link, link.makefile("rw") as stream:
            print(json.dumps({"version": 1, "command": "create",
                              "profile": "space-1of2"}),
                  file=stream, flush=True)
            self.assertEqual(self.host.names(), [])
            self.assertEqual(self.history("exit"), [])
            client.close()
            self.assertIn("result", json.loads(stream.readline()))
        self.assertEqual(len(self.history("start")), 2)

    def test_it_is_told_to_quit_at_exit_and_never_killed(self):
        self.space("a")
        client = self.client()
        self.assertEqual(self.host.stop(), 0)
        self.assertEqual(len(self.history("quit")), 1)
        client.close()
        self.await_history("exit", 1)

    def test_one_that_dies_is_replaced(self):
        self.space("a")
        os.kill(int(self.history("start")[0][1]), signal.SIGKILL)
        self.await_history("start", 2)
        self.assertIn("MPS daemon of gpu0 has died", self.host.log())

    def test_it_goes_on_serving_across_a_restart(self):
        self.space("a")
        with direct.Client(self.host.query("show", "a")["path"]) as tenant:
            tenant.open()
            for number in signal.SIGTERM, signal.SIGKILL:
                self.host.stop(number)
                self.host.start()
            self.space("b")
        self.assertEqual(self.history("quit"), [])
        (_, pid, _), = self.history("start")
        os.kill(int(pid), signal.SIGKILL)
        self.await_history("start", 2)

    def test_one_that_nobody_uses_is_replaced_at_a_restart(self):
        self.space("a")
        self.host.stop(signal.SIGKILL)
        self.host.start()
        self.await_history("exit", 1)
        self.await_history("start", 2)
        self.space("b")
        self.assertEqual(self.host.names(), ["a", "b"])

    def test_one_that_a_killed_vgpud_told_to_quit_is_replaced(self):
        self.space("a")
        client = self.client()
        self.host.ok("destroy", "a")
        self.await_history("quit", 1)
        self.host.stop(signal.SIGKILL)
        self.host.start()
        client.close()
        self.space("b")
        self.assertEqual(len(self.history("start")), 2)

    def test_a_failed_start_refuses_the_vgpu(self):
        (self.logs / "refuse").touch()
        self.assertRegex(self.host.vgpuctl("create", "space-1of4").stderr,
                         f"daemon of gpu0 ended as it started.*{self.logs}")
        self.assertEqual(self.host.names(), [])
        self.assertIn("already", (self.logs / "output.log").read_text())

    def test_a_card_without_the_program_has_no_space_profiles(self):
        self.assertEqual({profile["device"] for profile in
                          self.host.query("profiles") if profile["slices"]},
                         {"gpu0"})
        self.assertIn("gpu1 has no space profiles", self.host.log())

    def test_space_vgpus_learn_disjoint_slices_and_keep_time_out(self):
        masks = []
        for name in "ab":
            with direct.Client(self.host.query(
                    "show", self.space(name))["path"]) as client:
                masks.append(client.open().activity().slices)
        self.assertEqual([mask.bit_count() for mask in masks], [3, 3])
        self.assertFalse(masks[0] & masks[1])
        self.assertIn("not both", self.host.vgpuctl(
            "create", "time-1of4", "--device", "gpu0").stderr)

    def test_opencl_is_refused_with_the_reason(self):
        self.space("a")
        self.assertRegex(self.host.vgpuctl(
            "run", "a", "--", f"{suite.BUILD}/user/selftests/containers/peek",
            "opencl").stderr,
            "only CUDA can join, and only directly; use a time profile")
        with abi.connect(self.host, "a") as client:
            client.call(abi.OPEN_CHANNEL)
            client.start()
            client.wait("state", abi.NO_WORKER)
        self.assertIn("refusing OpenCL on a", self.host.log())


class Cdi(Case):
    def path(self):
        return self.host.home / "run/cdi/vgpu.io-gpu.json"

    def devices(self):
        spec = json.loads(self.path().read_text())
        self.assertEqual((spec["cdiVersion"], spec["kind"]),
                         ("0.5.0", "vgpu.io/gpu"))
        return {device["name"]: device["containerEdits"]
                for device in spec["devices"]}

    def test_the_spec_follows_the_vgpus(self):
        self.assertFalse(self.path().exists())
        first = self.host.ok("create", "time-1of4", "--name", "a")
        # CDI allows no such name.
        second = self.host.ok("create", "time-1of4", "--name", "b.")
        unnamed = self.host.ok("create", "time-1of4")
        self.assertCountEqual(self.devices(), ["a", first, second, unnamed])
        self.host.ok("destroy", "a")
        self.assertCountEqual(self.devices(), [second, unnamed])
        self.host.stop()
        self.assertEqual(os.listdir(self.path().parent), [])

    def test_each_vgpu_brings_what_its_card_needs(self):
        self.space("a")
        self.host.ok("create", "time-1of4", "--name", "b", "--device", "gpu2")
        devices = self.devices()
        mounts = {name: {mount["containerPath"]: Path(mount["hostPath"])
                         for mount in devices[name]["mounts"]}
                  for name in "ab"}
        self.assertEqual(mounts["b"],
                         {"/run/vgpu/vgpus/b": self.host.home / "run/vgpus/b"})
        self.assertEqual([node["path"]
                          for node in devices["a"]["deviceNodes"]],
                         ["/dev/nvidiactl", "/dev/nvidia3"])
        self.assertLessEqual({
            f"/run/vgpu/mps/{CARD}": self.pipes,
            "/usr/lib/vgpu/vendor/nvidia-smi": Path("/opt/nvidia-smi"),
            "/usr/lib64/libnvidia-nvvm.so.4": Path("/opt/libnvidia-nvvm.so.4"),
            "/usr/lib64/gbm/nvidia-drm_gbm.so":
                Path("/opt/gbm/nvidia-drm_gbm.so"),
            "/etc/vulkan/a.json": Path("/opt/a.json"),
            "/etc/ld.so.preload": self.host.home / "run/ld.so.preload",
            "/usr/lib64/libcuda.so.1":
                self.host.home / "lib/vgpu/cuda/libcuda.so.1",
        }.items(), mounts["a"].items())

    def test_a_driver_that_serves_all_devices_is_listed_once(self):
        self.host.set_devices([fake_cuda.card(0), fake_cuda.card(1)])
        self.host.ok("rescan")
        for name in "ab":
            self.host.ok("create", "time-1of4", "--name", name)
        spec = self.path().read_text()
        for part in '"/usr/lib64/libcuda.so.1"', '"createContainer"':
            self.assertEqual(spec.replace("\\/", "/").count(part), 1)
            self.assertIn(part, json.dumps(json.loads(spec)["containerEdits"]))

    def test_a_failed_write_is_reported_and_tried_again(self):
        self.path().parent.touch()
        self.host.ok("create", "time-1of4", "--name", "a")
        self.assertIn("containers will not find the vGPUs", self.host.log())
        self.path().parent.unlink()
        ktap.wait_for(self.path().exists, "the spec")


if __name__ == "__main__":
    ktap.main()
