# SPDX-License-Identifier: MIT
"""The PyTorch workloads of cuda_load.py."""

from typing import Any

import torch  # type: ignore[import]
from cuda_load import Workload

nn = torch.nn
WORDS, WIDTH, LAYERS, HEADS = 50304, 768, 12, 12


def transformer(width: int, layers: int, heads: int) -> Any:
    return nn.Sequential(*(
        nn.TransformerEncoderLayer(width, heads, 4 * width, 0, "gelu",
                                   batch_first=True, norm_first=True,
                                   device="cuda") for _ in range(layers)))


def training(batch: int = 24) -> Workload:
    """A model of GPT-2's size learns one batch."""
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH, device="cuda"),
                          transformer(WIDTH, LAYERS, HEADS),
                          nn.Linear(WIDTH, WORDS, device="cuda"))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    words = torch.randint(WORDS, (batch, 1025), device="cuda")
    losses = []

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(
                model(words[:, :-1]).flatten(0, 1), words[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return step, lambda: bool(losses[-1] < losses[0])


def light_training() -> Workload:
    """On a fast card, the host's work is then much of a step."""
    return training(8)


def small() -> Workload:
    """Each kernel is shorter than its launch."""
    model = transformer(64, 8, 4).requires_grad_(False)
    data = torch.randn(1, 16, 64, device="cuda")
    expected = model(data).sum().item()
    seen = set()
    return (lambda: seen.add(model(data).sum().item()),
            lambda: seen == {expected})


def replay(count: int = 8) -> Workload:
    """Nothing but launches of one graph."""
    model = transformer(WIDTH, 2, HEADS).requires_grad_(False)
    data = torch.randn(4, 512, WIDTH, device="cuda")
    model(data)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(data)

    def step() -> None:
        for _ in range(count):
            graph.replay()
        torch.cuda.synchronize()
    return step, lambda: bool(torch.allclose(result, model(data), atol=1e-4))


def filling() -> Workload:
    """Holds 2 GiB of weights, all of which each result depends on."""
    generator = torch.Generator("cuda").manual_seed(1)
    data, *layers = (torch.randn(4096, 4096, device="cuda",
                                 generator=generator) / 64 for _ in range(33))

    def forward() -> bytes:
        result = data
        for layer in layers:
            result = torch.tanh(result @ layer)
        return bytes(result[0].cpu().numpy().tobytes())

    seen = {forward()}
    return lambda: seen.add(forward()), lambda: len(seen) == 1
