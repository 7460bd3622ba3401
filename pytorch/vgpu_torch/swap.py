# SPDX-License-Identifier: MIT
"""Takes the place of operators as a model calls them, with the fastest way."""

import contextlib
import functools
import warnings
from typing import Any, Callable, Iterator, NamedTuple, Optional

import torch  # type: ignore[import]
from torch.utils import _python_dispatch  # type: ignore[import]

from . import driver, measure
from .card import Card
from .driver import Build
from .operators import OURS, PRODUCTS, Unsupported

OWN = "torch"
ROUND_SECONDS = 0.002
# A model's own choice stays unless another is clearly faster.
MARGIN = 0.95
CHOICES_MAX = 4096
Way = Callable[..., Any]


class Choice(NamedTuple):
    operator: str
    shapes: list[tuple[int, ...]]
    way: str
    seconds: dict[str, float]  # of each way that was right
    call: Way


@contextlib.contextmanager
def tensor_floats(allowed: bool) -> Iterator[None]:
    backends = torch.backends.cuda.matmul, torch.backends.cudnn
    before = [backend.allow_tf32 for backend in backends]
    try:
        for backend in backends:
            backend.allow_tf32 = allowed
        yield
    finally:
        for backend, value in zip(backends, before):
            backend.allow_tf32 = value


def builds(card: Card, half: bool, is_product: bool) -> dict[str, Build]:
    if is_product and not card.products:
        return {}
    found = {name: Build(half, False, fused) for name, fused, wanted in (
        ("fused", True, card.fused), ("split", False, card.split)) if wanted}
    if is_product and half and card.packed:
        found["packed"] = Build(True, True, False)
    return found


class Swap(_python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    """It sees whole operators only under torch.inference_mode()."""

    def __init__(self, card: Card, tolerance: float,
                 only_ours: bool = False) -> None:
        super().__init__()
        self.card, self.tolerance, self.only_ours = card, tolerance, only_ours
        self.choices: dict[Any, Choice] = {}

    def ways(self, operator: Any,
             tensors: list[torch.Tensor]) -> dict[str, Way]:
        first = tensors[0]
        found: dict[str, Way] = {}
        if (driver.serves(first) and
                first.dtype in (torch.float32, torch.float16) and
                all(other.dtype in (first.dtype, torch.bool) and
                    other.device == first.device for other in tensors)):
            for name, build in builds(self.card, first.dtype == torch.float16,
                                      operator in PRODUCTS).items():
                found[f"vgpu {name}"] = functools.partial(OURS[operator],
                                                          build)
        return found

    def choose(self, operator: Any, args: Any, kwargs: Any) -> Choice:
        tensors = measure.tensors((args, kwargs))
        ways = {OWN: operator, **self.ways(operator, tensors)}
        # Bad arguments get PyTorch's own error, and never reach our kernels.
        operator(*args, **kwargs)
        due = operator(*measure.cast(args, torch.float32),
                       **measure.cast(kwargs, torch.float32))
        seconds = {}
        for name, way in ways.items():
            call = functools.partial(way, *args, **kwargs)
            try:
                if name == OWN or measure.error(call(), due) <= self.tolerance:
                    seconds[name] = measure.seconds(call, ROUND_SECONDS)
            except Unsupported:
                pass
            except (OSError, RuntimeError) as error:
                warnings.warn(f"vgpu_torch: cannot use '{name}': {error}")
        bias = float("inf") if self.only_ours else MARGIN
        best = min(seconds, key=lambda name: seconds[name] *
                   (bias if name == OWN else 1))
        return Choice(operator.__name__.split(".")[0],
                      [tuple(tensor.shape) for tensor in tensors], best,
                      seconds, ways[best])

    def swaps_any(self) -> bool:
        return any(choice.way != OWN for choice in self.choices.values())

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (),
                           kwargs: Optional[dict[str, Any]] = None) -> Any:
        kwargs = kwargs or {}
        if operator not in OURS:
            return operator(*args, **kwargs)
        key = operator, tuple(kwargs), measure.signature((args, kwargs))
        if key not in self.choices:
            if len(self.choices) >= CHOICES_MAX:
                return operator(*args, **kwargs)
            self.choices[key] = self.choose(operator, args, kwargs)
        return self.choices[key].call(*args, **kwargs)
