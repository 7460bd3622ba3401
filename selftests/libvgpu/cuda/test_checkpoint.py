# SPDX-License-Identifier: MIT
"""A whole CUDA process goes to the host and comes back, on the fake driver."""

import contextlib
import ctypes
import os
import random
import select
import struct
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fake_cuda
import inside
import ktap
import libcuda
import nvidia_calls as rm
from daemon import NO_RESERVE, SEED, Daemon
from libcuda import MIB, OUT_OF_MEMORY, Failure, Kernel, Library

HELD = 4 * MIB
HOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
OFF = "checkpoint_cuda = no\n"
WHOLE = fake_cuda.CONTEXT_BYTES + HELD + 4096
NOT_READY, NOT_SUPPORTED, UNKNOWN = 600, 801, 999
MANAGED = 2
CYCLE = ["lock", "checkpoint", "restore", "unlock"]


class Handle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_uint8 * 64)]


class Notebook:
    """Each line of its input is a method to call. It then checks every bit."""

    def __init__(self, check):
        self.check, self.cuda = check, Library().start()
        self.dice = random.Random(f"{SEED} {os.getpid()}")
        self.kernel, self.tensors = Kernel(self.cuda), {}
        self.allocate(HELD)

    def allocate(self, size):
        data = self.dice.randbytes(int(size))
        address = self.cuda.get("cuMemAlloc_v2", len(data))
        self.cuda.cuMemcpyHtoDAsync_v2(address, data, len(data), 0)
        self.tensors[address] = data

    def verify(self):
        for address, data in self.tensors.items():
            seen = ctypes.create_string_buffer(len(data))
            self.cuda.cuMemcpyDtoH_v2(seen, address, len(data))
            self.check.assertTrue(seen.raw == data)
        self.check.assertTrue(self.kernel.is_right())

    def compute(self, steps=100):
        self.kernel.launch(int(steps))

    def churn(self):
        self.allocate(self.dice.randrange(1, MIB))
        self.compute(self.dice.randrange(1, 2000))
        self.verify()
        self.cuda.cuMemFree_v2(self.tensors.popitem()[0])

    def work(self):
        while not select.select([sys.stdin], [], [], 0)[0]:
            self.churn()

    def ask(self):
        """Our library does not see this call."""
        self.cuda.get("cuDeviceGetCount")

    def ask_in_thread(self):
        with ThreadPoolExecutor() as pool:
            pool.submit(self.ask).result()

    def look(self):
        self.cuda.memory()

    def nap(self):
        for _ in range(10):
            time.sleep(0.1)

    def manage(self):
        libcuda.managed(self.cuda, 2 * MIB)

    def manage_a_pool(self):
        self.cuda.get("cuMemPoolCreate", struct.pack("I84x", MANAGED))

    def decode(self):
        rm.Client(handle=rm.FIRST_CLIENT + 1).start(rm.DECODER)

    def export(self):
        self.cuda.cuIpcGetMemHandle(ctypes.byref(Handle()),
                                    next(iter(self.tensors)))

    def open(self):
        self.check.assertEqual(
            self.cuda.get("cuIpcOpenMemHandle_v2", Handle((*range(64),)), 1),
            sum(range(64)) + 1)

    def capture(self):
        def record(stream):
            print("capturing", flush=True)
            input()

        libcuda.captured(self.cuda, record)

    def card(self):
        uuid = ctypes.create_string_buffer(16)
        self.cuda.cuDeviceGetUuid_v2(uuid, 0)
        print(f"gpu{uuid.raw[-1] - 1}")

    def lose(self):
        self.ask()
        with self.check.assertRaises(Failure):
            self.compute()
        sys.exit()


def notebook(check):
    own = Notebook(check)
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        if line == "exit\n":
            return
        name, *arguments = line.split()
        getattr(own, name)(*arguments)
        print(name, flush=True)
    own.verify()


def is_refused(check):
    with check.assertRaises(Failure) as caught:
        Notebook(check)
    check.assertEqual(caught.exception.code, OUT_OF_MEMORY)


def outgrows_the_host(check):
    cuda = Library().start()
    size = HOST_BYTES // int(os.getenv("TOGETHER", "1"))
    for _ in range(1 + (size >> 30)):
        cuda.get("cuMemAlloc_v2", 1 << 30)
    print(os.getpid(), flush=True)
    input()
    cuda.cuCtxSynchronize()


class Checkpoints(inside.OnFakeCards):
    config = NO_RESERVE
    names = "a"
    cards = {"steerable": True}
    switch = ""

    @classmethod
    def daemon(cls):
        host = Daemon([dict(fake_cuda.card(index), name="Fake", driver="580.1",
                            **cls.cards)
                       for index in range(2)], cls.config + cls.switch)
        host.env.update(CUDA_FAKE_DATA="1", CUDA_FAKE_RM="580.1",
                        FAKE_RM_NODE=f"{host.home}/nvidiactl")
        (host.home / "nvidiactl").touch()
        return host

    @classmethod
    def create_vgpus(cls):
        for name in cls.names:
            cls.host.ok("create", "time-1of1", "--name", name, "--device",
                        "gpu0")

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in self.names:
            ktap.wait_for(lambda: not self.used(name), "the last memory")
            self.addCleanup(self.host.ok, "resume", name)

    def show(self, key, name="a"):
        return self.host.query("show", name)[key]

    def resident(self, name="a"):
        return self.show("memory_resident_bytes", name)

    def stays(self, name="a"):
        return self.show("processes", name)[0]["stays_because"]

    def start(self, names, body, **env):
        return super().start(
            names, body, FAKE_CUDA_CHECKPOINTS=str(self.folder),
            FAKE_CUDA_FULL=f"{self.folder}/full",
            FAKE_RM_LOG=f"{self.folder}/orders", **env)

    def begin(self, name="a", body=notebook, **env):
        process = self.start(name, body, **env)
        process.said = ""
        line = self.hear(process)
        if not line.isdigit():
            self.fail(process.said + line + process.stdout.read())
        process.log = self.folder / line
        return process

    def hear(self, process):
        while (line := process.stdout.readline()).startswith("vgpu: "):
            process.said += line
        return line.strip()

    def tell(self, process, line):
        print(line, file=process.stdin, flush=True)

    def do(self, process, line):
        self.tell(process, line)
        self.assertEqual(self.hear(process), line.split()[0], process.said)

    def finish(self, process):
        return process.said + self.end(process)

    def steps(self, process):
        return process.log.read_text().split() if process.log.exists() else []

    @contextlib.contextmanager
    def failing(self, step, code):
        (self.folder / "draft").write_text(str(code))
        (self.folder / "draft").rename(self.folder / step)
        yield
        (self.folder / step).unlink()


class Suspending(Checkpoints):
    def test_all_memory_leaves_and_comes_back_to_the_bit(self):
        process = self.begin()
        for _ in range(3):
            self.do(process, "compute")
            self.host.ok("suspend", "a")
            self.assertEqual((self.resident(), self.used("a")), (0, WHOLE))
            self.host.ok("resume", "a")
            self.assertEqual((self.resident(), self.stays()), (WHOLE, None))
        self.assertEqual(self.steps(process), CYCLE * 3)
        self.assertEqual(self.finish(process), "")

    def test_what_only_the_kernel_saw_stays_charged_and_comes_back(self):
        self.addCleanup(self.host.ok, "set", "a", "--memory",
                        str(self.show("memory_limit_bytes")))
        self.host.ok("set", "a", "--memory", str(quota := 1024 * MIB))
        process = self.begin(CUDA_FAKE_CONTEXT_TAKES=str(quota))
        self.host.ok("suspend", "a")
        self.assertEqual((self.resident(), self.used("a")), (0, quota))
        self.host.ok("resume", "a")
        self.do(process, "churn")
        self.assertEqual((self.resident(), self.used("a")), (quota, quota))
        self.finish(process)

    def test_a_program_at_work_goes_on(self):
        process = self.begin()
        self.tell(process, "work")
        for _ in range(10):
            self.host.ok("suspend", "a")
            self.assertEqual(self.resident(), 0)
            self.host.ok("resume", "a")
        self.assertEqual(self.finish(process), "work\n")

    def test_a_cap_holds_again_after_a_return(self):
        process, orders = self.begin(), self.folder / "orders"
        self.host.ok("suspend", "a")
        self.host.ok("resume", "a")
        self.addCleanup(self.host.ok, "set", "a", "--cap", "none")
        self.host.ok("set", "a", "--cap", "5")
        orders.write_text("")
        self.tell(process, "compute 2000000")
        ktap.wait_for(lambda: orders.read_text().count("stopped 1") > 3,
                      "pauses")

    def test_what_the_driver_cannot_take_stays_and_show_says_why(self):
        for line, why in (("manage", "managed memory"), ("export", "shares"),
                          ("manage_a_pool", "managed"), ("open", "shares"),
                          ("decode", "video")):
            process = self.begin()
            self.do(process, line)
            self.host.ok("suspend", "a")
            self.assertEqual(self.resident(), self.used("a"))
            self.assertRegex(self.host.ok("show", "a"),
                             f"process {process.log.name} stays .*{why}")
            self.host.ok("resume", "a")
            self.finish(process)
            self.assertEqual(self.steps(process), [])
            ktap.wait_for(lambda: not self.used("a"), "its memory")

    def test_an_old_driver_keeps_the_memory(self):
        process = self.begin(FAKE_CUDA_VERSION="12090")
        self.host.ok("suspend", "a")
        self.assertEqual(self.resident(), WHOLE)
        self.assertIn("580 or later", self.stays())
        self.host.ok("resume", "a")
        self.finish(process)

    def test_a_long_kernel_is_stopped_where_it_is(self):
        process = self.begin()
        self.do(process, "compute 100000000")
        self.host.ok("suspend", "a")
        self.assertRegex((self.folder / "orders").read_text(),
                         r"stopped 1\n(turn .*\n)*$")
        self.assertIn("in the middle of a long kernel", self.stays())
        self.host.ok("resume", "a")
        ktap.wait_for(lambda: not self.stays(), "the obstacle to go")

    def test_a_capture_is_left_alone(self):
        process = self.begin()
        self.tell(process, "capture")
        self.assertEqual(self.hear(process), "capturing")
        self.host.ok("suspend", "a")
        self.assertIn("capture", self.stays())
        self.host.ok("resume", "a")
        self.tell(process, "")
        self.finish(process)
        self.assertEqual(self.steps(process), [])

    def test_a_step_that_fails_leaves_it_running_with_its_memory(self):
        for step, code in (("lock", NOT_SUPPORTED), ("checkpoint", UNKNOWN)):
            process = self.begin()
            with self.failing(step, code):
                self.host.ok("suspend", "a")
            self.assertEqual(self.resident(), WHOLE)
            self.assertIn("failed to checkpoint", self.stays())
            self.host.ok("resume", "a")
            self.do(process, "churn")
            self.assertIn(f"CUDA error {code}", self.finish(process))
            ktap.wait_for(lambda: not self.used("a"), "its memory")

    def test_a_full_host_refuses_it_and_loses_nothing(self):
        process = self.begin()
        with self.failing("checkpoint", OUT_OF_MEMORY):
            self.assertIn("nothing is lost",
                          self.host.vgpuctl("suspend", "a").stderr)
        self.assertIn("too little memory", self.stays())
        self.do(process, "churn")
        self.host.ok("suspend", "a")
        self.assertEqual((self.resident(), self.stays()), (0, None))
        self.host.ok("resume", "a")
        self.finish(process)

    def test_a_step_of_the_return_that_fails_is_tried_again(self):
        process = self.begin()
        for step in "restore", "unlock":
            self.host.ok("suspend", "a")
            process.log.write_text("")
            with ThreadPoolExecutor() as pool, self.failing(step, UNKNOWN):
                pool.submit(self.host.ok, "resume", "a")
                ktap.wait_for(lambda: self.steps(process).count(step) > 1,
                              "another try")
            self.do(process, "churn")
        self.finish(process)

    def test_no_restore_is_risked_on_a_full_card(self):
        process = self.begin()
        self.host.ok("suspend", "a")
        with ThreadPoolExecutor() as pool, self.failing("full.device", 1):
            pool.submit(self.host.ok, "resume", "a")
            self.assertIn("will try again", process.stdout.readline())
        self.finish(process)
        self.assertEqual(self.steps(process), CYCLE)

    def test_a_death_in_any_step_gives_all_back(self):
        def cycle():
            self.host.ok("suspend", "a")
            self.host.ok("resume", "a")

        for step in CYCLE:
            process = self.begin()
            with ThreadPoolExecutor() as pool, self.failing(step, 0):
                done = pool.submit(cycle)
                try:
                    ktap.wait_for(lambda: step in self.steps(process), step)
                finally:
                    os.kill(int(process.log.name), 9)
                done.result()
            ktap.wait_for(lambda: not self.used("a"), "its memory")

    def test_a_program_whose_vgpu_is_destroyed_does_not_hang(self):
        process = self.begin()
        self.host.ok("suspend", "a")
        self.host.ok("destroy", "a", "--force")
        self.assertIn("it was destroyed", process.stdout.readline())
        self.tell(process, "lose")
        self.finish(process)
        ktap.wait_for(lambda: not self.host.query("list"), "it to go")
        self.create_vgpus()


class Moving(Checkpoints):
    def check_on(self, process, card):
        self.assertEqual(self.show("device"), card)
        self.tell(process, "card")
        self.assertEqual([self.hear(process), self.hear(process)],
                         [card, "card"])
        self.do(process, "churn")

    def test_it_goes_to_the_other_card_and_back(self):
        process = self.begin(CUDA_FAKE_CONTEXT_TAKES=str(1024 * MIB))
        for card in "gpu1", "gpu0":
            self.host.ok("move", "a", "--device", card)
            self.check_on(process, card)
            self.assertEqual(self.used("a"), 1024 * MIB)
            self.host.ok("suspend", "a")
            self.host.ok("resume", "a")
            self.check_on(process, card)
        self.assertEqual(self.finish(process), "")

    def check_put_back(self, why, **env):
        process = self.begin(**env)
        self.assertIn("it runs on where it was", self.host.vgpuctl(
            "move", "a", "--device", "gpu1").stderr)
        self.check_on(process, "gpu0")
        self.assertIn(why, self.finish(process))

    def test_it_is_put_back_if_the_driver_refuses(self):
        with self.failing("move", 1):
            self.check_put_back("has refused")

    def test_it_is_put_back_if_the_driver_only_pretends(self):
        self.check_put_back("kept it on the old", FAKE_CUDA_IGNORES_PAIRS="1",
                            CUDA_FAKE_CONTEXT_TAKES=str(1024 * MIB))

    def test_one_that_must_stay_is_refused_before_it_is_paused(self):
        process = self.begin()
        self.do(process, "manage")
        self.assertIn("cannot be checkpointed", self.host.vgpuctl(
            "move", "a", "--device", "gpu1").stderr)
        self.assertEqual(self.show("state"), "in-use")


class OnOneCardOnly(Checkpoints):
    config = NO_RESERVE + "[device gpu1]\n"
    switch = OFF

    def test_no_process_moves_to_the_other(self):
        process = self.begin()
        self.assertIn("both devices need checkpoint_cuda", self.host.vgpuctl(
            "move", "a", "--device", "gpu1").stderr)
        self.finish(process)
        self.assertEqual(self.steps(process), [])


class Idle(Checkpoints):
    config = NO_RESERVE + "idle_timeout = 300ms\n"
    cards = {}

    def await_leaving(self, process):
        ktap.wait_for(lambda: self.steps(process)[-1:] == ["checkpoint"] and
                      not self.resident(), "its memory to leave")

    def test_any_call_wakes_it(self):
        process = self.begin()
        for line in "ask", "ask_in_thread", "look", "churn", "compute":
            self.await_leaving(process)
            before = self.steps(process).count("restore")
            self.do(process, line)
            self.assertGreater(self.steps(process).count("restore"), before)
        self.assertEqual(self.finish(process), "")

    def test_nothing_else_does(self):
        process = self.begin()
        self.await_leaving(process)
        before = self.steps(process)
        self.do(process, "nap")
        self.assertEqual((self.steps(process), self.resident()), (before, 0))

    def test_doctor_has_nothing_to_say(self):
        self.assertNotIn("no effect", self.host.vgpuctl("doctor").stdout)

    def test_it_can_exit_while_it_is_away(self):
        process = self.begin()
        self.await_leaving(process)
        self.assertEqual(self.end(process, "exit\n"), "")


class IdleAndSteered(Idle):
    cards = {"steerable": True}


class LargerThanTheHost(Checkpoints):
    config = NO_RESERVE + "idle_timeout = 100ms\npaging_memory = 65536G\n"
    cards = {"memory_bytes": 1 << 46}

    def test_the_driver_is_not_asked(self):
        del self.host.env["CUDA_FAKE_DATA"]
        process = self.begin(body=outgrows_the_host)
        ktap.wait_for(lambda: "too little memory" in (self.stays() or ""),
                      "the refusal")
        self.assertRegex(self.host.vgpuctl("suspend", "a").stderr,
                         "cannot suspend a: .*memory")
        self.assertNotEqual(self.steps(process)[-1:], ["checkpoint"])
        self.assertEqual(self.resident(), self.used("a"))
        self.end(process, "\n")


class TogetherLargerThanTheHost(Checkpoints):
    config = NO_RESERVE + "overcommit = 200%\npaging_memory = 65536G\n"
    cards = {"memory_bytes": HOST_BYTES + 8192 * MIB}
    names = "ab"

    def test_not_all_are_let_go_at_once(self):
        del self.host.env["CUDA_FAKE_DATA"]
        quarters = [self.begin(body=outgrows_the_host, TOGETHER="4")
                    for _ in range(4)]
        self.start("b", outgrows_the_host)
        outputs = [process.stdout for process in quarters]
        ktap.wait_for(lambda: select.select(outputs, [], [], 0)[0],
                      "a refusal")
        told = select.select(outputs, [], [])[0][0]
        self.assertIn("too little memory to spare", told.readline())


def room_for(count, more=""):
    size = count * (fake_cuda.CONTEXT_BYTES + 20 * MIB)
    return (f"[device]\nreserve = {fake_cuda.card(0)['memory_bytes'] - size}\n"
            f"overcommit = 800%\npaging_memory = 8G\n{more}")


class EightWhereThreeFit(Checkpoints):
    config = room_for(3)
    names = "abcdefgh"

    def test_any_order_of_cells_keeps_every_bit(self):
        dice = random.Random(SEED)
        processes = {name: self.begin(name) for name in self.names}
        for _ in range(8):
            lines = {name: dice.choice(["churn", "ask", "look", "compute"])
                     for name in dice.sample(self.names, dice.randint(1, 5))}
            paused = dice.choice(self.names)
            for name, line in lines.items():
                self.tell(processes[name], line)
            self.host.ok("suspend", paused)
            self.assertEqual(self.resident(paused), 0)
            self.host.ok("resume", paused)
            for name, line in lines.items():
                self.assertEqual(self.hear(processes[name]), line)
        self.assertGreaterEqual(sum("restore" in self.steps(process)
                                    for process in processes.values()), 3)
        for process in processes.values():
            self.assertNotIn("memory stays", self.finish(process))


class TwoWhereOneFits(Checkpoints):
    config = room_for(1)
    names = "ab"

    def test_two_at_work_take_turns(self):
        processes = [self.begin(name) for name in self.names]
        for process in processes:
            self.tell(process, "work")
        ktap.wait_for(lambda: all(self.steps(process).count("restore") > 2
                                  for process in processes), "some swaps")
        for process in processes:
            process.stdin.close()
            process.stdin = None
        for process in processes:
            self.finish(process)

    def test_the_second_is_told_why_it_gets_no_memory(self):
        process = self.begin(FAKE_CUDA_VERSION="12060")
        self.assertRegex(
            self.inside("b", is_refused, FAKE_CUDA_VERSION="12060"),
            "within the quota.* overcommitted .*checkpoint_cuda.* 580"
            ".*page_cuda")
        self.finish(process)

    def test_or_that_the_first_cannot_leave(self):
        process = self.begin()
        self.do(process, "manage")
        self.assertRegex(self.inside("b", is_refused),
                         "within the quota.* which processes stay.*"
                         "checkpoint_cuda or page_cuda")
        self.finish(process)

    def test_one_that_is_busy_at_first_is_asked_again(self):
        first = self.begin()
        with ThreadPoolExecutor() as pool, self.failing("lock", NOT_READY):
            second = pool.submit(self.begin, "b")
            ktap.wait_for(self.stays, "a refusal")
            self.do(first, "churn")
        self.finish(second.result())
        self.finish(first)


class Spoilt(Checkpoints):
    config = room_for(1)
    names = "ab"

    def test_a_restore_that_keeps_failing_gives_its_room_back(self):
        first, second = self.begin("a"), self.begin("b")
        with self.failing("restore", UNKNOWN):
            self.tell(first, "ask")
            ktap.wait_for(lambda: "must be ended" in (self.stays() or ""),
                          "it to be given up")
        before = self.steps(first)
        self.do(second, "churn")
        self.host.ok("suspend", "a")
        self.host.ok("resume", "a")
        self.assertEqual((self.resident(), self.steps(first)), (0, before))
        self.assertIn("must be ended", self.host.ok("show", "a"))
        self.finish(second)
        os.kill(int(first.log.name), 9)
        self.assertIn("must be ended", first.communicate()[0])
        ktap.wait_for(lambda: not self.used("a"), "its memory")


class Destroyed(Checkpoints):
    config = room_for(1)
    names = "ab"

    def test_one_that_is_away_takes_no_neighbours_room(self):
        first, second = self.begin("a"), self.begin("b")
        before = self.steps(first)
        self.host.ok("destroy", "a", "--force")
        said = first.communicate("ask\n")[0]
        self.assertIn("ending this process", said)
        self.assertEqual((first.returncode, self.steps(first)), (1, before))
        self.finish(second)
        ktap.wait_for(lambda: self.host.names() == ["b"], "it to go")
        self.host.ok("create", "time-1of1", "--name", "a", "--device", "gpu0")


class Off(Checkpoints):
    config = room_for(1, "idle_timeout = 100ms\n")
    names = "ab"
    switch = OFF

    def test_doctor_says_what_has_no_effect(self):
        said = " ".join(self.host.vgpuctl("doctor").stdout.split())
        self.assertIn("idle_timeout has no effect on CUDA on gpu0", said)
        self.assertIn("gpu0 is overcommitted and does not page CUDA", said)

    def test_the_driver_is_never_asked(self):
        process = self.begin()
        self.assertRegex(self.inside("b", is_refused),
                         "not paged .*checkpoint_cuda.*page_cuda")
        self.host.ok("suspend", "a")
        self.assertIn("checkpoint_cuda = no", self.stays())
        self.host.ok("resume", "a")
        self.finish(process)
        self.assertEqual(self.steps(process), [])


class OffWhereTwoFit(Checkpoints):
    config = room_for(2)
    names = "ab"
    switch = OFF

    def test_what_only_the_kernel_sees_is_refused_with_a_word_too(self):
        process = self.begin()
        takes = str(fake_cuda.CONTEXT_BYTES + 100 * MIB)
        self.assertRegex(
            self.finish(self.begin("b", CUDA_FAKE_CONTEXT_TAKES=takes)),
            "within the quota.*checkpoint_cuda.*page_cuda")
        self.finish(process)


if __name__ == "__main__":
    inside.main()
