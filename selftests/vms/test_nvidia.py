# SPDX-License-Identifier: MIT
"""
NVIDIA's nodes in a guest, whose host has the fake driver. One boot serves all
of these, so they run in the order of their numbers.
"""

import os
import signal
import time
import unittest

import fake_cuda
import kernel
import ktap
import processes
from daemon import MEDIATOR, NO_RESERVE
from guest import Shell
from suite import SELFTESTS

MIB = 1 << 20
CASES = (f"PYTHONPATH={SELFTESTS}/lib:{SELFTESTS}/libvgpu/nvidia python3 -S "
         f"{SELFTESTS}/vms/cases_nvidia.py; echo = $?")


class Guest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if MEDIATOR == "kernel":
            cls.enterClassContext(kernel.without_the_vms_daemon())
        host = fake_cuda.steered()
        host.configure(NO_RESERVE, MEDIATOR)
        cls.host = cls.enterClassContext(host)
        for index, name in enumerate("ab"):
            host.ok("create", "time-1of16", "--name", name, "--device",
                    f"gpu{index}")
        cls.addClassCleanup(host.ok, "destroy", "--force", "a", "b")
        cls.guest = cls.enterClassContext(
            Shell(["guest-run", "--cpus", "2", "a,b", "--"], host.env))
        cls.guest.send(f"echo = go; {CASES}")
        cls.guest.until("= go")

    def step(self, line, answer="0"):
        self.guest.send(line)
        output, got = self.guest.until("= ")
        self.assertEqual(got, answer, output)

    def cases(self, *names):
        for name in names:
            with self.subTest(name):
                self.step(name)

    def show(self, field):
        return self.host.query("show", "a")[field]

    def workers(self):
        return [pid for pid in processes.descendants(self.host.process.pid)
                if "--inside" in processes.command_line(pid)]

    def setUp(self):
        ktap.wait_for(lambda: not self.workers(), "the last test's workers")

    def test_1_root_offers_the_nodes(self):
        self.step("offers_the_nodes")

    def test_2_it_does_what_an_isolated_program_does_on_the_host(self):
        self.cases("runs_work", "hears_events", "follows_pointers", "uses_uvm",
                   "meets_its_quota", "sees_one_card", "oversteps", "forks",
                   "has_another_version")

    def test_2_its_processes_share_memory_and_nothing_else(self):
        self.cases("exports_within_a_process", "passes_a_descriptor",
                   "duplicates_a_siblings_memory", "uses_its_parents_file")

    def test_2_any_user_can_see_the_processes_and_their_memory(self):
        self.step("is_monitored")

    def test_2_monitors_that_share_an_answer_get_no_old_one(self):
        self.step("is_never_told_an_old_figure")

    def test_2_calls_take_any_descriptor_size_and_address(self):
        self.cases("takes_any_descriptor_of_a_file",
                   "sends_more_than_the_rings_hold", "passes_bad_addresses")

    def test_3_pinned_memory_keeps_its_contents(self):
        self.cases("pins_what_another_thread_writes", "pins_again",
                   "pins_nothing_that_is_shared", "unpins")

    def test_3_all_who_pin_a_file_of_events_have_one_window(self):
        self.cases("shares_events", "keeps_events_whoever_ends_first",
                   "pins_events_at_once", "keeps_files_of_events_apart")

    def test_3_events_lose_no_write(self):
        self.cases("pins_no_events_that_have_changed",
                   "loses_no_write_of_another_thread_to_events")

    def test_3_the_windows_of_events_are_bounded_and_come_back(self):
        self.cases("pins_no_huge_file_of_events", "leaks_no_window_of_events",
                   "runs_out_of_windows_of_events")

    def test_3_a_window_is_used_again_only_once_it_is_unmapped(self):
        self.step("gets_zeroes_and_keeps_what_it_maps")

    if MEDIATOR != "kernel":  # a VM has too little memory and speed
        def test_3_pinned_memory_is_bounded_and_comes_back(self):
            self.step("gives_pinned_memory_back")

    def test_4_a_launch_traps_only_after_a_rest(self):
        def is_asleep():
            before = processes.thread_seconds(self.workers(), "vgpu-doorbell")
            time.sleep(0.1)
            return 0 < before == processes.thread_seconds(self.workers(),
                                                          "vgpu-doorbell")

        self.step("launches", "paused")
        ktap.wait_for(is_asleep, "a rest")
        self.step("", "paused")
        before = self.show("traps")
        self.step("", "paused")
        traps = self.show("traps") - before
        ktap.note(f"10,000 launches: {traps} traps")
        self.assertLess(traps, 100)

        self.assertEqual(self.show("memory_used_bytes"), 100 * MIB)
        self.step("", str(signal.SIGKILL.value))
        ktap.wait_for(lambda: not self.show("memory_used_bytes"), "its memory")

    def test_5_a_call_that_waits_can_be_killed(self):
        self.step("is_killed_in_a_call", "paused")
        for number in signal.SIGSTOP, signal.SIGCONT:
            os.kill(self.workers()[-1], number)
            self.step("", "paused" if number == signal.SIGSTOP else "0")

    def test_6_a_lost_worker_and_a_reset_are_errors(self):
        self.step("loses_its_worker", "paused")
        os.kill(self.workers()[-1], signal.SIGKILL)
        self.step("")
        self.step("meets_a_reset")

    def test_6_no_other_file_is_pinned(self):
        """It is late, since the log would drop the refusals that follow it."""
        self.step("pins_no_other_file")

    def test_7_the_nodes_go_with_their_vgpu(self):
        self.step("meets_an_unplug")

    def test_8_the_kernels_log_says_why_a_card_is_refused(self):
        self.step("finds_no_card")
        self.step("")
        log = self.guest.run("/run/busybox dmesg")
        self.assertIn("its card is not steered", log)
        self.assertIn("580.10, and the host's driver is 580.1", log)
        self.assertIn("cannot pin memory that may be shared", log)
        self.assertIn("their file has changed after its first pin", log)
        self.assertIn("their file is larger than 16 MiB", log)
        self.assertIn("the vGPU has no window left", log)
        self.assertIn("their window was lost, as in a reset", log)
        self.assertRegex(log, r"cuda\.shm\.\w+ outlasts its window")

    def test_9_the_driver_unloads_with_no_warning(self):
        self.guest.close()


if __name__ == "__main__":
    ktap.main()
