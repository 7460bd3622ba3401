# SPDX-License-Identifier: MIT
"""Times a model under PyTorch's own settings and vgpu_torch's. Prints JSON.

Once it has compiled, it says so and waits for the end of its input.
"""

import argparse
import copy
import functools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, Callable, Iterator

import torch  # type: ignore[import]

from torch_models import MODELS

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "pytorch"))

import vgpu_torch  # noqa: E402
from vgpu_torch import measure, swap  # noqa: E402

Setting = tuple[str, Callable[[], Any]]
TURNS = 7
TURN_SECONDS = 0.05


def plain(model: Any, args: Any, dtype: Any = torch.float32,
          tf32: bool = False, autocast: bool = False) -> Any:
    """Arguments and results are FP32, as vgpu_torch's are."""
    with (torch.inference_mode(), swap.tensor_floats(tf32),
          torch.autocast("cuda", torch.float16, autocast)):
        return model(*measure.cast(args, dtype)).to(torch.float32, copy=True)


def own_settings(model: Any, args: Any, modes: list[str]) -> Iterator[Setting]:
    run = functools.partial(functools.partial, plain, args=args)
    yield "float32", run(model)
    yield "tf32", run(model, tf32=True)
    yield "autocast", run(model, autocast=True)
    yield "bfloat16", run(copy.deepcopy(model).bfloat16(),
                          dtype=torch.bfloat16)
    half = copy.deepcopy(model).half()
    yield "float16", run(half, dtype=torch.half)
    if any(weight.dim() == 4 for weight in model.parameters()):
        half = copy.deepcopy(half).to(memory_format=torch.channels_last)
        yield "float16, channels last", run(half, dtype=torch.half)
    for mode in modes:
        yield f"float16, compiled for {mode}", run(
            torch.compile(half, mode=mode), dtype=torch.half)


def our_settings(model: Any, args: Any, mode: str) -> Iterator[Setting]:
    for name, options in (("vgpu_torch", {}),
                          ("vgpu_torch, compiled",
                           {"graph": True, "compile": mode}),
                          ("our kernels alone", {"only_ours": True})):
        fast = vgpu_torch.optimize(model, args, **options)  # type: ignore
        print(f"  {name} chose: {fast.setting.name}", file=sys.stderr)
        yield name, functools.partial(fast, *args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--tune", action="store_true",
                        help="also compile for max-autotune, for minutes")
    options = parser.parse_args()
    model, args = MODELS[options.model]("cuda")
    modes = ["default", "reduce-overhead"] + ["max-autotune"] * options.tune
    settings = dict(own_settings(model, args, modes))
    for run in [*settings.values()] * 3:
        run()
    torch.cuda.synchronize()
    print("compiled", flush=True)
    sys.stdin.read()
    settings.update(our_settings(
        model, args,
        "max-autotune-no-cudagraphs" if options.tune else "default"))
    due = plain(copy.deepcopy(model).double(), args, torch.double)
    errors = {name: max(measure.error(run(), due) for _ in range(3))
              for name, run in settings.items()}
    # A card slows as it warms, so they take turns.
    counts = {name: 1 + int(TURN_SECONDS / measure.timed(run, 1))
              for name, run in settings.items()}
    turns = [{name: measure.timed(settings[name], counts[name])
              for name in list(settings)[::-1 if turn % 2 else 1]}
             for turn in range(TURNS)]
    print(json.dumps({name: {
        "ms": 1000 * statistics.median(turn[name] for turn in turns),
        "error": error} for name, error in errors.items()}))


if __name__ == "__main__":
    main()
