# SPDX-License-Identifier: MIT
"""Queues kernels that each wait for a word in memory, and so need no launch.

It prints "ready". Each line of input lets one run, and gets the seconds that
it took. At the end of the input the rest run.
"""

import ctypes
import os
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../lib"))

import libcuda  # noqa: E402

KERNELS, BLOCKS, KERNEL_SECONDS = 3, 264, 0.03
TRIAL_STEPS = 100000
AT_LEAST = 0


def main() -> None:
    cuda = libcuda.Library().start()
    kernel = libcuda.Kernel(cuda, BLOCKS)
    for _ in range(2):
        start = time.monotonic()
        kernel.launch(TRIAL_STEPS)
        cuda.cuStreamSynchronize(0)
    steps = round(TRIAL_STEPS * KERNEL_SECONDS / (time.monotonic() - start))
    address = cuda.get("cuMemAllocHost_v2", 4096)
    allowed, done = (ctypes.c_uint32.from_address(address + at)
                     for at in (0, 64))
    allowed.value = done.value = 0
    try:
        for number in range(1, KERNELS + 1):
            cuda.cuStreamWaitValue32_v2(0, address, number, AT_LEAST)
            kernel.launch(steps)
            cuda.cuStreamWriteValue32_v2(0, address + 64, number, 0)
        print("ready", flush=True)
        for number, _line in zip(range(1, KERNELS + 1), sys.stdin):
            start, allowed.value = time.monotonic(), number
            while done.value < number:
                time.sleep(0.001)
            print(time.monotonic() - start, flush=True)
    finally:
        allowed.value = KERNELS
    if not kernel.is_right():
        sys.exit("gated: wrong result")


if __name__ == "__main__":
    main()
