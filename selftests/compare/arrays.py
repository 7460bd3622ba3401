# SPDX-License-Identifier: MIT
"""PyOpenCL's arrays, reductions and scans, each checked against NumPy."""

import numpy
import pyopencl  # type: ignore[import]
from numpy.typing import ArrayLike
from pyopencl import algorithm, array, clmath, scan


def check(name: str, ours: ArrayLike, expected: ArrayLike) -> None:
    print("ok" if numpy.allclose(ours, expected, rtol=1e-4) else "wrong", name)


def main() -> None:
    device = pyopencl.get_platforms()[0].get_devices()[0]
    context = pyopencl.Context([device])
    queue = pyopencl.CommandQueue(context)
    random = numpy.random.default_rng(1)
    reals = random.random(300_007, dtype=numpy.float32)
    wholes = random.integers(0, 100, reals.size, dtype=numpy.int32)
    x, n = array.to_device(queue, reals), array.to_device(queue, wholes)

    check("arithmetic", (2 * x + clmath.sqrt(x)).get(),
          2 * reals + numpy.sqrt(reals))
    check("slice", (x[1000:2000] + 1).get(), reals[1000:2000] + 1)
    check("map", x.map_to_host(), reals)
    check("dot", array.dot(x, x).get(), reals.astype(float) @ reals)
    check("sum", array.sum(n).get(), wholes.sum())
    running = scan.InclusiveScanKernel(context, numpy.int32, "a + b", "0")
    check("scan", running(n.copy()).get(), wholes.cumsum())
    kept, count, _ = algorithm.copy_if(n, "ary[i] > 90")
    check("filter", kept.get()[:int(count.get())], wholes[wholes > 90])


if __name__ == "__main__":
    main()
