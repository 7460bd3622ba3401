# SPDX-License-Identifier: MIT
"""Our libcuda and the worker on a steered card, by the fake's record.

Each process has a fake card to itself. How tenants share one is for the
simulator, in selftests/kmod/core/test_steer.c.
"""

import os
import select
import signal
import sys
import tempfile
import time
from pathlib import Path

import fake_cuda
import inside
import kernel
import ktap
import libcuda
import processes
from daemon import MEDIATOR, NO_RESERVE
from libcuda import Failure, Library

KERNEL_US = 50000


def ready():
    print("ready", flush=True)


def saturates(check):
    cuda = Library().start()
    work = libcuda.Kernel(cuda)
    ready()
    while not select.select([sys.stdin], [], [], 0)[0]:
        work.launch(KERNEL_US)
        cuda.cuStreamSynchronize(0)


def runs_one_long_kernel(check):
    cuda = Library().start()
    libcuda.Kernel(cuda).launch(3_600_000_000)
    ready()
    input()


def runs_one_short_kernel(check):
    libcuda.Kernel(Library().start()).launch(500_000)
    ready()
    input()


def fails_to_start(check):
    with check.assertRaises(Failure):
        Library().start()
    time.sleep(0.05)


def ends_its_context(check):
    cuda = Library().start()
    ready()
    input()
    cuda.cuDevicePrimaryCtxRelease_v2(0)


def works_once(check):
    cuda = Library().start()
    work = libcuda.Kernel(cuda)
    ready()
    for _ in sys.stdin:
        work.launch(300_000)
        cuda.cuStreamSynchronize(0)
        ready()


def outlives_its_vgpu(check):
    with check.assertRaises(Failure) as failure:
        saturates(check)
    check.assertEqual(failure.exception.code, 46)


def gets_no_context(check):
    with check.assertRaises(Failure) as failure:
        Library().start()
    check.assertEqual(failure.exception.code, 46)


def stays_out_of_mps(check):
    cuda = Library().start()
    check.assertEqual(os.environ["CUDA_MPS_PIPE_DIRECTORY"], "/tmp")
    check.assertEqual(cuda.get("cuFakeMpsFolderExists"), 0)


def is_stopped(orders):
    return [line for line in orders() if "stopped" in line][-1] == "stopped 1"


class Steered(inside.Tenants):
    config = ""

    @classmethod
    def daemon(cls):
        host = fake_cuda.steered()
        del host.env["CUDA_FAKE_DATA"]  # which would compute each long kernel
        host.configure(cls.config + NO_RESERVE, MEDIATOR)
        if MEDIATOR == "kernel":
            cls.enterClassContext(kernel.without_the_vms_daemon())
        return host

    @classmethod
    def create_vgpus(cls):
        super().create_vgpus()
        cls.addClassCleanup(cls.host.vgpuctl, "destroy", "a", "--force")

    def vgpu(self, *options, device="gpu0"):
        uuid = self.host.ok("create", "time-1of16", "--device", device,
                            *options)
        self.addCleanup(self.host.vgpuctl, "destroy", uuid, "--force")
        return uuid

    def job(self, uuid, body, **env):
        """Returns the process, and a function that gives its orders so far."""
        log = Path(self.enterContext(tempfile.NamedTemporaryFile()).name)
        process = self.start(uuid, body, FAKE_RM_LOG=str(log), **env)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process, lambda: log.read_text().splitlines()

    def check_suspension_drains(self, uuid, *others):
        log = Path(self.enterContext(tempfile.NamedTemporaryFile()).name)
        _, orders = self.job(",".join([uuid, *others]), runs_one_short_kernel,
                             FAKE_CUDA_LOG=str(log))
        stops = orders().count("stopped 1")  # attaching tries one
        self.host.ok("suspend", uuid)
        ends_at = float(log.read_text().split()[-2])
        self.assertGreaterEqual(time.monotonic(), ends_at)
        self.assertEqual(orders().count("stopped 1"), stops)


class Direct(Steered):
    def test_devices_and_doctor_say_which_scheduler_serves(self):
        self.assertEqual([(device["scheduler"], device["steering_error"])
                          for device in self.host.query("devices")],
                         [("steered", None), ("gate", "an unknown driver")])
        self.assertRegex(self.host.ok("devices"), r"gpu0 .* steered ")
        said = self.host.vgpuctl("doctor").stdout
        self.assertIn("steers the card's own scheduler on gpu0", said)
        self.assertRegex(said, r"gate shares gpu1.*an unknown driver")
        self.assertRegex(said, r"quotas on gpu1 miss .*an unknown driver")
        self.assertNotIn("quotas on gpu0", said)

    def test_turns_follow_the_weights_and_a_change_of_them(self):
        uuids = [self.vgpu("--weight", weight) for weight in ("300", "100")]
        jobs = [self.job(uuid, saturates)[1] for uuid in uuids]

        def turns():
            return [[line for line in ["turn 0", *orders()]
                     if "turn" in line][-1] for orders in jobs]

        ktap.wait_for(lambda: turns() == ["turn 30000", "turn 10000"], "3:1")
        self.host.ok("set", uuids[0], "--weight", "100")
        ktap.wait_for(lambda: turns() == ["turn 20000"] * 2, "equal turns")

    def test_a_cap_stops_one_long_kernel_again_and_again(self):
        uuid = self.vgpu("--cap", "30")
        _, orders = self.job(uuid, runs_one_long_kernel)
        ktap.wait_for(lambda: orders().count("stopped 1") > 20, "pauses")
        self.assertGreater(self.host.query("show", uuid)["throttled_ns"], 0)

    def test_a_suspension_stops_a_running_kernel_before_it_is_done(self):
        uuid = self.vgpu()
        _, orders = self.job(uuid, runs_one_long_kernel)
        self.host.ok("suspend", uuid)
        self.assertTrue(is_stopped(orders))
        self.host.ok("resume", uuid)
        ktap.wait_for(lambda: not is_stopped(orders), "it to run")

    def test_work_that_another_card_waits_for_ends_before_a_suspension(self):
        self.check_suspension_drains(self.vgpu(), self.vgpu(device="gpu1"))

    def test_a_driver_that_fails_to_start_leaves_the_process_whole(self):
        for _ in range(5):
            self.inside("a", fails_to_start, FAKE_CUDA_INIT_FAILS="1")

    def test_a_tenant_that_is_killed_while_stopped_gives_all_back(self):
        uuid = self.vgpu()
        process, _ = self.job(uuid, runs_one_long_kernel)
        self.host.ok("suspend", uuid)
        process.kill()
        ktap.wait_for(lambda: not self.used(uuid), "its memory")
        self.host.ok("resume", uuid)
        self.end(self.job(uuid, saturates)[0], "\n")

    def test_a_group_runs_again_before_it_is_freed_or_its_process_ends(self):
        for body, last in ((ends_its_context, ["stopped 0", "freed 0"]),
                           (runs_one_long_kernel, ["stopped 0"])):
            uuid = self.vgpu()
            process, orders = self.job(uuid, body)
            self.host.ok("suspend", uuid)
            self.assertTrue(is_stopped(orders))
            self.end(process, "\n")
            self.assertEqual(orders()[-len(last):], last)

    def stop_beside_a_cap(self, pid):
        def stop_in_a_pause():
            os.kill(pid, signal.SIGCONT)
            ktap.wait_for(lambda: is_stopped(orders), "a pause")
            os.kill(pid, signal.SIGSTOP)
            return is_stopped(orders)

        _, orders = self.job(self.vgpu("--cap", "5"), saturates)
        ktap.wait_for(lambda: orders().count("stopped 1") > 3, "pauses")
        self.addCleanup(os.kill, pid, signal.SIGCONT)
        ktap.wait_for(stop_in_a_pause, "a pause that outlasts the signal")
        return orders

    def test_a_stopped_vgpud_leaves_a_cap_as_it_is(self):
        orders = self.stop_beside_a_cap(self.host.process.pid)
        before = orders().count("stopped 0")
        ktap.wait_for(lambda: orders().count("stopped 0") > before + 3,
                      "more pauses, and their ends")

    if MEDIATOR != "kernel":
        def test_a_stopped_mediator_leaves_nobody_stopped(self):
            def runs_on():
                seen.append(orders())
                time.sleep(0.1)
                return seen[-5:] == [seen[-1]] * 5 and not is_stopped(orders)

            orders, seen = self.stop_beside_a_cap(self.host.mediator()), []
            ktap.wait_for(runs_on, "it to run")

    def test_the_end_of_the_channel_lifts_a_suspension(self):
        uuid = self.vgpu()
        process, orders = self.job(uuid, outlives_its_vgpu)
        self.host.ok("suspend", uuid)
        self.host.ok("destroy", uuid, "--force")
        process.wait(60)
        self.assertIn("it was destroyed", self.end(process))
        self.assertFalse(is_stopped(orders))

    def test_device_time_counts_work_and_the_threads_then_sleep(self):
        uuid = self.vgpu()
        process, _ = self.job(uuid, works_once)
        seen = []

        def is_asleep():
            seen.append(processes.thread_seconds([process.pid], "vgpu-"))
            time.sleep(0.1)
            return seen[-6:] == [seen[-1]] * 6

        for rounds in 1, 2:
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            seen.clear()
            ktap.wait_for(is_asleep, "our threads to sleep")
            self.assertAlmostEqual(
                self.host.query("show", uuid)["busy_ns"] / 1e9, 0.3 * rounds,
                delta=0.15)

    def test_a_process_that_cannot_steer_gets_no_context(self):
        for env, why in (
                ({"CUDA_FAKE_NO_TRACE": "1"}, "cannot trace the card's"),
                ({"CUDA_FAKE_NO_GROUP": "1"}, "no channel group of its own")):
            said = self.inside("a", gets_no_context, **env)
            self.assertIn(why, said)
            self.assertIn("scheduler = gate", said)

    def test_a_process_joins_no_mps_server(self):
        self.inside("a", stays_out_of_mps, CUDA_MPS_PIPE_DIRECTORY="/tmp")


class WithPageCuda(Steered):
    config = "[device]\npage_cuda = yes\n"

    @classmethod
    def daemon(cls):
        host = super().daemon()
        host.set_devices([dict(fake_cuda.card(index), steerable=True)
                          for index in range(2)])
        return host

    def test_a_process_that_pages_drains_before_a_suspension(self):
        self.check_suspension_drains(self.vgpu())

    def test_one_with_two_cards_cannot_page_and_stops_at_once(self):
        uuid, other = self.vgpu(), self.vgpu(device="gpu1")
        _, orders = self.job(f"{uuid},{other}", runs_one_long_kernel)
        self.host.ok("suspend", uuid)
        self.assertTrue(is_stopped(orders))


class KeptOnTheGate(Steered):
    config = "[device gpu0]\nscheduler = gate\n"

    def test_no_order_reaches_the_driver(self):
        uuid = self.vgpu("--cap", "30")
        process, orders = self.job(uuid, saturates)
        ktap.wait_for(lambda: self.host.query("show", uuid)["throttled_ns"],
                      "the cap to hold it back")
        self.end(process, "\n")
        self.assertEqual(orders(), [])
        self.assertEqual(self.host.query("devices")[0]["scheduler"], "gate")


if __name__ == "__main__":
    inside.main()
